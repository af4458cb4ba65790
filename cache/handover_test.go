package cache_test

import (
	"fmt"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/cache"
	"github.com/foreshore-go/foreshore/internal/testlab/cachetest"
)

func TestAReleasedCacheServesFromMemoryAndLeavesTheFilesAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		opts, origin := cache.Options{Dir: t.TempDir()}, cachetest.NewOrigin(fresh)
		old := open(t, opts)
		h := old.Handler(origin)
		kept, purged, dropped := get(h, "/kept").Body, get(h, "/purged").Body, get(h, "/dropped").Body
		synctest.Wait()
		require.NoError(t, old.Release())

		assert.Equal(t, kept, get(h, "/kept").Body)
		assert.Equal(t, get(h, "/new").Body, get(h, "/new").Body)
		_, err := old.PurgeHere(t.Context(), cache.Purge{URLs: []string{"http://shop.example/dropped"}})
		assert.ErrorContains(t, err, "released")
		synctest.Wait()
		paths, _ := files(t, opts.Dir)
		assert.Len(t, paths, 3)

		successor := open(t, opts)
		assert.Equal(t, dropped, get(successor.Handler(origin), "/dropped").Body)
		_, err = successor.Purge(t.Context(), cache.Purge{URLs: []string{"http://shop.example/purged"}})
		require.NoError(t, err)
		assert.ErrorContains(t, old.Reclaim(), "in use")
		require.NoError(t, successor.Close())

		require.NoError(t, old.Reclaim())
		assert.Equal(t, kept, get(h, "/kept").Body)
		assert.NotEqual(t, purged, get(h, "/purged").Body, "the successor's purge stands")
		synctest.Wait()
		paths, _ = files(t, opts.Dir)
		assert.Len(t, paths, 3)
		assert.Zero(t, old.Stats().DiskErrors)
	})
}

func TestAHeldDiskServesNothingUntilItIsLetGo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		opts, origin := cache.Options{Dir: t.TempDir(), HoldDisk: true}, cachetest.NewOrigin(fresh)
		first := open(t, opts)
		early, late := get(first.Handler(origin), "/early").Body, get(first.Handler(origin), "/late").Body
		synctest.Wait()
		require.NoError(t, first.Close())

		second := open(t, opts)
		h := second.Handler(origin)
		refetched := get(h, "/early").Body
		assert.NotEqual(t, early, refetched)
		assert.Equal(t, refetched, get(h, "/early").Body)
		second.ServeDisk()
		assert.Equal(t, []string{refetched, late}, []string{get(h, "/early").Body, get(h, "/late").Body})
	})
}

func TestAPrivateSiteNeitherAsksNorAnswersPeers(t *testing.T) {
	dc := newDataCentre(t, 2, http.NotFoundHandler(), cache.Options{PeerTimeout: patience})
	build := func(server int, says string, private bool) (*cache.Site, http.Handler) {
		site, err := dc.caches[server].NewSite(cache.SiteOptions{Name: "shop", Private: private})
		require.NoError(t, err)
		return site, site.Handler(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			cachetest.Add(w.Header(), fresh)
			fmt.Fprint(w, says)
		}))
	}
	answers := func(h http.Handler, prefix string) map[string]bool {
		seen := map[string]bool{}
		for i := range 30 {
			seen[get(h, fmt.Sprint(prefix, i)).Body] = true
		}
		return seen
	}
	_, control := build(0, "control", false)
	build(1, "old", false)
	site, trial := build(1, "trial", true)
	assert.Equal(t, map[string]bool{"control": true, "old": true}, answers(control, "/built/"))

	site.SetPrivate(true)
	assert.Equal(t, map[string]bool{"control": true}, answers(control, "/private/"))
	assert.Equal(t, map[string]bool{"trial": true}, answers(trial, "/private/"))

	site.SetPrivate(false)
	assert.Equal(t, map[string]bool{"control": true, "trial": true}, answers(control, "/shared/"))
}

func TestAPrivateSiteStoresNothingInTheReserve(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reserve := new(slowReserve)
		site, err := open(t, cache.Options{Reserve: reserve}).NewSite(cache.SiteOptions{Name: "shop"})
		require.NoError(t, err)
		h := site.Handler(cachetest.NewOrigin(fresh))
		for _, private := range []bool{true, false} {
			site.SetPrivate(private)
			get(h, fmt.Sprint("/", private))
			time.Sleep(2 * time.Minute)
			assert.Equal(t, !private, reserve.holds.Load())
		}
	})
}
