package cache_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/cache"
	"github.com/foreshore-go/foreshore/internal/testlab/cachetest"
)

func TestWhatAPurgeSelects(t *testing.T) {
	stored := []string{
		"http://shop.example/a", "https://shop.example/a", "http://shop.example/a?b", "http://shop.example/ab/%C3%A9",
		"http://shop.example:8080/a", "http://blog.example/a", "http://blog.example/tagged",
	}
	for _, c := range []struct {
		purge cache.Purge
		want  []int
	}{
		{cache.Purge{URLs: []string{"HTTPS://Shop.Example:443/a#top"}}, []int{0, 1}},
		{cache.Purge{URLs: []string{"http://shop.example/ab/é", "http://shop.example:8080/a", "http://shop.example/A"}}, []int{3, 4}},
		{cache.Purge{Prefixes: []string{"http://shop.example/a", "http://shop.example/a?"}}, []int{0, 1, 2, 3}},
		{cache.Purge{Prefixes: []string{"http://shop.example/ab/", "http://blog.example"}}, []int{3, 5, 6}},
		{cache.Purge{Hosts: []string{"SHOP.example"}}, []int{0, 1, 2, 3, 4}},
		{cache.Purge{Tags: []string{"Two", "on"}}, []int{6}},
		{cache.Purge{Tags: []string{"four"}, URLs: []string{"http://shop.example/a?b"}}, []int{2, 6}},
		{cache.Purge{Everything: true}, []int{0, 1, 2, 3, 4, 5, 6}},
	} {
		origin := originOf(func(w http.ResponseWriter, r *http.Request, n int) {
			if r.URL.Path == "/tagged" {
				cachetest.Add(w.Header(), "Cache-Tag: one,TWO", "Surrogate-Key: three four")
			}
			respond(w, n, fresh, "Vary: X-Kind")
		})
		opts := cache.Options{Dir: t.TempDir()}
		before := open(t, opts)
		for _, url := range stored {
			get(before.Handler(origin), url)
			get(before.Handler(origin), url, "X-Kind: other")
		}
		count, err := before.Purge(t.Context(), c.purge)
		require.NoError(t, err)
		assert.Equal(t, 2*len(c.want), count, "%+v", c.purge)
		before.Close()
		h := open(t, opts).Handler(origin)
		for i, url := range stored {
			assert.Equal(t, slices.Contains(c.want, i), !strings.Contains(get(h, url).CacheStatus(), "hit"), "%s after %+v and a restart", url, c.purge)
		}
	}
}

func TestAPurgeFindsTheKeyThatAPolicyGave(t *testing.T) {
	c := open(t, cache.Options{Policy: func(r *http.Request) cache.Policy { return cache.Policy{Target: r.URL.Path, Partition: "any"} }})
	get(c.Handler(cachetest.NewOrigin(fresh)), "/a?utm=1")
	count, err := c.Purge(t.Context(), cache.Purge{URLs: []string{"http://shop.example/a?utm=2"}})
	require.NoError(t, err)
	assert.Equal(t, 1, count)
}

func TestBadPurges(t *testing.T) {
	c := open(t, cache.Options{})
	for want, p := range map[string]cache.Purge{
		"names nothing": {}, `"/a": write a URL`: {URLs: []string{"/a"}}, `"shop.example/a"`: {Prefixes: []string{"shop.example/a"}},
		"needs no *":       {Prefixes: []string{"http://shop.example/*"}},
		`host "*.example"`: {Hosts: []string{"*.example"}}, `tag "a b"`: {Tags: []string{"a b"}}, "10001 items": {Tags: slices.Repeat([]string{"a"}, 10_001)},
	} {
		_, err := c.Purge(t.Context(), p)
		assert.ErrorContains(t, err, want)
	}
}

func TestAPurgeBeatsAFetchInFlight(t *testing.T) {
	for name, p := range map[string]cache.Purge{
		"URL": {URLs: []string{"http://shop.example/"}}, "prefix": {Prefixes: []string{"http://shop.example/"}},
		"host": {Hosts: []string{"shop.example"}}, "tag": {Tags: []string{"news"}}, "another tag": {Tags: []string{"other"}},
	} {
		for _, at := range []time.Duration{time.Second / 2, 3 * time.Second / 2} { // before the head, and in the body
			inBubble(t, fmt.Sprint(name, " at ", at), func(t *testing.T) {
				c := open(t, cache.Options{})
				h := c.Handler(originOf(func(w http.ResponseWriter, _ *http.Request, n int) {
					pause := time.Second / time.Duration(n*n*n*n) // so that the first fetch is the last to end
					time.Sleep(pause)
					respond(w, n, fresh, "Cache-Tag: news")
					time.Sleep(pause)
				}))
				first := cachetest.Start(t.Context(), h, "/")
				time.Sleep(at)
				_, err := c.Purge(t.Context(), p)
				require.NoError(t, err)
				want := map[bool]string{true: "response 1", false: "response 2"}[name == "another tag"]
				assert.Equal(t, want, get(h, "/").Body, "a request that comes after the purge")
				assert.Equal(t, "response 1", first().Body)
				synctest.Wait()
				assert.Equal(t, want, get(h, "/").Body, "what is stored")
			})
		}
	}
}

// TestNoRequestSeesWhatWasPurgedBeforeIt runs readers against purges on real servers, with keys that are hot and that expire.
func TestNoRequestSeesWhatWasPurgedBeforeIt(t *testing.T) {
	var version, purged atomic.Int64
	dc := newDataCentre(t, 3, originOf(func(w http.ResponseWriter, r *http.Request, _ int) {
		current := version.Load()
		cachetest.Add(w.Header(), "Cache-Control: max-age=1, stale-while-revalidate=60", "Cache-Tag: all")
		fmt.Fprintf(w, "%d ", current)
		_, _ = io.WriteString(w, cachetest.Body(r.URL.Path, 70_000))
	}), cache.Options{Dir: "each its own", PeerTimeout: patience})
	var (
		readers sync.WaitGroup
		done    atomic.Bool
	)
	for i := range 6 {
		readers.Go(func() {
			for n := 0; !done.Load(); n++ {
				least, path := purged.Load(), fmt.Sprint("/", n%3)
				var seen int64
				number, rest, _ := strings.Cut(get(dc.handlers[i%3], path).Body, " ")
				_, err := fmt.Sscan(number, &seen)
				if !assert.NoError(t, err) || !assert.GreaterOrEqual(t, seen, least) || !assert.True(t, rest == cachetest.Body(path, 70_000)) {
					return
				}
			}
		})
	}
	for i := range 150 {
		current := version.Add(1)
		_, err := dc.caches[i%3].Purge(t.Context(), []cache.Purge{
			{Tags: []string{"all"}}, {Everything: true}, {URLs: []string{"http://shop.example/0", "http://shop.example/1", "http://shop.example/2"}},
		}[i/3%3])
		assert.NoError(t, err)
		purged.Store(current)
	}
	done.Store(true)
	readers.Wait()
}

func TestAPurgeBeatsA304ThatChangesTheTags(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := open(t, cache.Options{})
		h := c.Handler(originOf(func(w http.ResponseWriter, r *http.Request, n int) {
			if r.Header.Get("If-None-Match") != "" {
				time.Sleep(time.Second)
				w.Header().Set("Cache-Tag", "other")
				w.WriteHeader(http.StatusNotModified)
			}
			respond(w, n, fresh, `ETag: "1"`, "Cache-Tag: news")
		}))
		get(h, "/")
		defer cachetest.Start(t.Context(), h, "/", "Cache-Control: no-cache")()
		synctest.Wait()
		_, err := c.Purge(t.Context(), cache.Purge{Tags: []string{"news"}})
		require.NoError(t, err)
		assert.Equal(t, "response 3", get(h, "/").Body)
	})
}

func TestAPurgeFailsForAsLongAsAFileStays(t *testing.T) {
	opts := cache.Options{Dir: t.TempDir()}
	c := open(t, opts)
	get(c.Handler(cachetest.NewOrigin(fresh)), "/")
	_, err := cache.New(opts)
	assert.ErrorContains(t, err, "it is in use")
	c.Close()
	_, err = c.Purge(t.Context(), cache.Purge{Everything: true})
	assert.ErrorContains(t, err, "closed")

	c = open(t, opts)
	paths, _ := files(t, opts.Dir)
	require.NoError(t, errors.Join(os.Remove(paths[0]), os.MkdirAll(paths[0]+"/in the way", 0o700)))
	for range 2 {
		_, err = c.Purge(t.Context(), cache.Purge{Everything: true})
		assert.ErrorContains(t, err, "did not reach")
	}
	require.NoError(t, os.Remove(paths[0]+"/in the way"))
	_, err = c.Purge(t.Context(), cache.Purge{Everything: true})
	assert.NoError(t, err)
}
