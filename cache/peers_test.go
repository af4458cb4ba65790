package cache_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/cache"
	"github.com/foreshore-go/foreshore/internal/testlab"
	"github.com/foreshore-go/foreshore/internal/testlab/cachetest"
)

// dataCentre is servers that are named by their index, and talk over loopback.
type dataCentre struct {
	caches   []*cache.Cache
	handlers []http.Handler
	servers  []*httptest.Server
	peers    []cache.Peer
}

func newDataCentre(t *testing.T, size int, origin http.Handler, opts cache.Options) *dataCentre {
	dc := &dataCentre{}
	opts.Secrets = cachetest.Secrets()
	for i := range size {
		if opts.Dir != "" {
			opts.Dir = t.TempDir()
		}
		c := open(t, opts)
		server := serve(t, c.PeerHandler())
		dc.caches, dc.handlers, dc.servers = append(dc.caches, c), append(dc.handlers, c.Handler(origin)), append(dc.servers, server)
		dc.peers = append(dc.peers, cache.Peer{Name: fmt.Sprint(i), URL: server.URL})
	}
	for i, c := range dc.caches {
		require.NoError(t, c.SetPeers(fmt.Sprint(i), dc.peers))
	}
	return dc
}

func (dc *dataCentre) objects() (counts []int64, total int64) {
	for _, c := range dc.caches {
		counts, total = append(counts, c.Stats().Objects), total+c.Stats().Objects
	}
	return counts, total
}

// behind returns a server that owns no key, and asks the one at url.
func behind(t *testing.T, url string, origin http.Handler, opts cache.Options) (*cache.Cache, http.Handler) {
	if opts.Secrets == nil {
		opts.Secrets = cachetest.Secrets()
	}
	c := open(t, opts)
	require.NoError(t, c.SetPeers("entry", []cache.Peer{{Name: "owner", URL: url}}))
	return c, c.Handler(origin)
}

func TestADataCentreHoldsOneCopy(t *testing.T) {
	origin := cachetest.NewOrigin(fresh, "Cache-Tag: all")
	dc := newDataCentre(t, 3, origin, cache.Options{PeerTimeout: patience})
	var urls []string
	for i := range 90 {
		urls = append(urls, fmt.Sprint("http://shop.example/", i))
		for _, h := range dc.handlers {
			result := get(h, urls[i])
			require.Equal(t, fmt.Sprint("response ", i+1), result.Body)
			require.Empty(t, result.Header["Cache-Tag"])
		}
	}
	counts, total := dc.objects()
	assert.EqualValues(t, 90, total)
	assert.Greater(t, slices.Min(counts), int64(15))

	t.Run("and an unsafe request through any server invalidates it", func(t *testing.T) {
		for i, h := range dc.handlers {
			get(h, "PUT /0")
			assert.Equal(t, fmt.Sprint("response ", 92+2*i), get(dc.handlers[(i+1)%3], "/0").Body)
		}
	})
	t.Run("and one bulk purge reaches every peer", func(t *testing.T) {
		for i := len(urls); i < 10_000; i++ {
			urls = append(urls, fmt.Sprint("http://shop.example/", i))
		}
		count, err := dc.caches[0].Purge(t.Context(), cache.Purge{URLs: urls})
		require.NoError(t, err)
		_, total := dc.objects()
		assert.EqualValues(t, []int{90, 0}, []int{count, int(total)})
	})
	t.Run("or names those that it could not", func(t *testing.T) {
		dc.servers[2].Close()
		_, err := dc.caches[0].Purge(t.Context(), cache.Purge{Everything: true})
		failure, ok := errors.AsType[*cache.PurgeError](err)
		require.True(t, ok)
		assert.Equal(t, []string{"2"}, slices.Collect(maps.Keys(failure.Unreached)))
		assert.ErrorContains(t, err, `did not reach server "2" (`)
		assert.ErrorIs(t, err, failure.Unreached["2"])
		assert.ErrorIs(t, &cache.PurgeError{Reserve: context.Canceled}, context.Canceled)
	})
}

func TestTheOwnerGetsTheRequestAsTheFirstServerSawIt(t *testing.T) {
	origin := originOf(func(w http.ResponseWriter, r *http.Request, _ int) {
		fmt.Fprintln(w, r.Host, r.RequestURI, r.URL.EscapedPath(), r.URL.RawQuery, r.TLS != nil, r.RemoteAddr, r.Header)
	})
	owner := newDataCentre(t, 1, origin, cache.Options{})
	_, h := behind(t, owner.peers[0].URL, http.NotFoundHandler(), cache.Options{Policy: func(r *http.Request) cache.Policy {
		return cache.Policy{Lifetime: time.Hour, Partition: r.Header.Get("X-Tenant")}
	}})
	for _, tenant := range []string{"a", "b", "a"} {
		r := cachetest.Request(t.Context(), "https://shop.example/static/a%2Fb?c=%20", "X-Tenant: "+tenant)
		r.RequestURI = r.URL.RequestURI()
		assert.Equal(t, "shop.example /static/a%2Fb?c=%20 a%2Fb c=%20 true 192.0.2.1:1234 map[X-Tenant:["+tenant+"]]\n",
			cachetest.Do(http.StripPrefix("/static/", h), r).Body)
	}
	assert.Equal(t, 2, origin.Calls())
}

func TestAHotObjectIsAlsoKeptLocally(t *testing.T) {
	origin := cachetest.NewOrigin(fresh, `ETag: "1"`)
	owner := newDataCentre(t, 1, origin, cache.Options{})
	entry, h := behind(t, owner.peers[0].URL, origin, cache.Options{PeerTimeout: patience})
	for range 2000 {
		require.Equal(t, "response 1", get(h, "/").Body)
	}
	assert.Less(t, entry.Stats().PeerRequests, uint64(500))
	assert.EqualValues(t, 1, entry.Stats().Objects)

	get(h, "POST /")
	assert.Equal(t, "response 3", get(h, "/").Body, "a visitor sees its own change at once")
	_, err := owner.caches[0].Purge(t.Context(), cache.Purge{Everything: true})
	require.NoError(t, err)
	eventually(t, func() bool { get(h, "/"); return origin.Calls() == 4 }) // and the owner is asked again within a second
}

func TestABadPeerCostsAMissAndNeverAnError(t *testing.T) {
	body := cachetest.Body("page", 300_000)
	origin := originOf(func(w http.ResponseWriter, _ *http.Request, _ int) {
		cachetest.Add(w.Header(), fresh)
		_, _ = io.WriteString(w, body)
	})
	// tampering replays a good peer's answer, after a change.
	tampering := func(change func(w http.ResponseWriter, r *http.Request, answer []byte)) string {
		good := newDataCentre(t, 1, origin, cache.Options{}).caches[0].PeerHandler()
		return serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			answer := httptest.NewRecorder()
			good.ServeHTTP(answer, r)
			change(w, r, answer.Body.Bytes())
		})).URL
	}
	stranger := open(t, cache.Options{Secrets: [][]byte{[]byte("another cluster's secret")}})
	stranger.Handler(origin)
	for name, url := range map[string]string{
		"dead": "http://" + testlab.LastingAddress(t).String(), "not a cache": serve(t, cachetest.NewOrigin()).URL, "of another cluster": serve(t, stranger.PeerHandler()).URL,
		"silent":            tampering(func(_ http.ResponseWriter, r *http.Request, _ []byte) { <-r.Context().Done() }),
		"dying in the body": tampering(func(w http.ResponseWriter, _ *http.Request, answer []byte) { _, _ = w.Write(answer[:200_000]) }),
		"stalling in the body": tampering(func(w http.ResponseWriter, r *http.Request, answer []byte) {
			_, _ = w.Write(answer[:200_000])
			<-r.Context().Done()
		}),
		"flipping a bit": tampering(func(w http.ResponseWriter, _ *http.Request, answer []byte) {
			answer[200_000]++
			_, _ = w.Write(answer)
		}),
	} {
		c, h := behind(t, url, origin, cache.Options{PeerTimeout: 200 * time.Millisecond})
		for range 3 {
			result := get(h, "/")
			assert.True(t, result.Status == http.StatusOK && result.Body == body && !result.Aborted, name)
		}
		assert.EqualValues(t, 1, c.Stats().PeerFailures, "%s: it is then left alone", name)
		assert.EqualValues(t, 2, c.Stats().Hits, name)
	}
}

func TestAPeerThatWaitsForASlowOriginIsNotSlow(t *testing.T) {
	const timeout = 3 * time.Second // long beside a stall of the machine
	t.Parallel()
	origin := originOf(func(w http.ResponseWriter, _ *http.Request, n int) {
		time.Sleep(2 * timeout)
		respond(w, n, fresh)
	})
	c, h := behind(t, newDataCentre(t, 1, origin, cache.Options{}).peers[0].URL, origin, cache.Options{PeerTimeout: timeout})
	assert.Equal(t, "response 1", get(h, "/").Body)
	assert.Zero(t, c.Stats().PeerFailures)
}

func TestServersThatDisagreeCannotLoop(t *testing.T) {
	var (
		dc       *dataCentre
		regional atomic.Bool
	)
	origin := cachetest.NewOrigin(fresh)
	// Each thinks that the other owns every key, and that both are its parents.
	dc = newDataCentre(t, 2, origin, cache.Options{PeerTimeout: patience, CollapseTimeout: time.Hour, Parents: func(string, string) []cache.Parent {
		return []cache.Parent{{URL: dc.peers[0].URL, Regional: regional.Load()}, {URL: dc.peers[1].URL}}
	}})
	require.NoError(t, errors.Join(dc.caches[0].SetPeers("0", dc.peers[1:]), dc.caches[1].SetPeers("1", dc.peers[:1])))
	for i := range 20 {
		regional.Store(i%2 == 0)
		path := fmt.Sprint("/", i)
		first, second := cachetest.Start(t.Context(), dc.handlers[0], path), cachetest.Start(t.Context(), dc.handlers[1], path)
		require.Equal(t, []int{http.StatusOK, http.StatusOK}, []int{first().Status, second().Status})
	}
	assert.LessOrEqual(t, dc.caches[0].Stats().PeerRequests+dc.caches[1].Stats().PeerRequests, uint64(40*5))
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestPeerRequestsAreAuthenticated(t *testing.T) {
	origin := cachetest.NewOrigin("Cache-Control: no-store")
	owner := open(t, cache.Options{Secrets: [][]byte{[]byte("the new secret, not yet in use"), cachetest.Secrets()[0]}})
	owner.Handler(origin)
	var message []byte
	_, h := behind(t, "http://owner", http.NotFoundHandler(), cache.Options{Transport: roundTripFunc(func(r *http.Request) (*http.Response, error) {
		message, _ = io.ReadAll(r.Body)
		return nil, errors.New("recorded")
	})})
	get(h, "/")
	post := func(to *cache.Cache, body []byte) int {
		return cachetest.Do(to.PeerHandler(), httptest.NewRequest(http.MethodPost, "/foreshore/cache", bytes.NewReader(body))).Status
	}
	for i := range message {
		forged := slices.Clone(message)
		forged[i] ^= 1
		require.Equal(t, http.StatusForbidden, post(owner, forged))
		require.Equal(t, http.StatusForbidden, post(owner, message[:i]))
	}
	assert.Equal(t, http.StatusForbidden, post(open(t, cache.Options{}), message), "a cache without secrets")
	assert.Equal(t, http.StatusBadRequest, post(owner, make([]byte, 3<<20)))
	assert.Equal(t, http.StatusMethodNotAllowed, get(owner.PeerHandler(), "http://origin.example/").Status)
	assert.Zero(t, origin.Calls())
	assert.Equal(t, http.StatusOK, post(owner, message))
	assert.Equal(t, 1, origin.Calls())
}

func TestAPeerAnswersOnlyForASiteWithOneHandler(t *testing.T) {
	says := func(text string) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, text) })
	}
	owner := newDataCentre(t, 1, says("another site"), cache.Options{})
	entry, _ := behind(t, owner.peers[0].URL, says("unused"), cache.Options{})
	shop := func(c *cache.Cache) *cache.Site {
		site, err := c.NewSite(cache.SiteOptions{Name: "shop"})
		require.NoError(t, err)
		return site
	}
	h := shop(entry).Handler(says("here"))
	assert.Equal(t, "here", get(h, "/").Body)
	first, second := shop(owner.caches[0]), shop(owner.caches[0])
	first.Handler(says("first"))
	assert.Equal(t, "first", get(h, "/").Body)
	second.Handler(says("second"))
	first.Close()
	assert.Equal(t, "second", get(h, "/").Body)
	second.Handler(says("ambiguous"))
	assert.Equal(t, "here", get(h, "/").Body)
	assert.Zero(t, entry.Stats().PeerFailures)
}

func TestBadOptions(t *testing.T) {
	for want, opts := range map[string]cache.Options{
		"MemoryBytes is 5": {MemoryBytes: 5}, "Dir is not": {DiskBytes: 1 << 30}, "negative": {PeerTimeout: -1}, `"a b"`: {Name: "a b"},
		"at least 16": {Secrets: [][]byte{[]byte("short")}}, "limit is 8": {Secrets: slices.Repeat(cachetest.Secrets(), 9)},
		"no Secrets": {Parents: func(string, string) []cache.Parent { return nil }}, "opening its directory": {Dir: "doc.go"},
	} {
		_, err := cache.New(opts)
		assert.ErrorContains(t, err, want)
	}
	peer := cache.Peer{Name: "b", URL: "http://b"}
	assert.ErrorContains(t, open(t, cache.Options{}).SetPeers("a", []cache.Peer{peer}), "need Options.Secrets")
	c := open(t, cache.Options{Secrets: cachetest.Secrets()})
	assert.ErrorContains(t, c.SetPeers("a", []cache.Peer{peer, peer}), "listed twice")
	assert.ErrorContains(t, c.SetPeers("a", []cache.Peer{{Name: "b", URL: strings.TrimPrefix(peer.URL, "http://")}}), "no http or https URL")
}

func TestAnOwnerThatMissedAnInvalidationIsToldLater(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		origin, down := cachetest.NewOrigin(fresh), atomic.Bool{}
		owner := open(t, cache.Options{Secrets: cachetest.Secrets()})
		atOwner := owner.Handler(origin)
		_, h := behind(t, "http://owner", origin, cache.Options{Transport: roundTripFunc(func(r *http.Request) (*http.Response, error) {
			if down.Load() {
				return nil, errors.New("down")
			}
			answer := httptest.NewRecorder()
			owner.PeerHandler().ServeHTTP(answer, r)
			return answer.Result(), nil
		})})
		get(h, "/")
		down.Store(true)
		get(h, "PUT /")
		assert.Equal(t, "response 3", get(h, "/").Body)
		time.Sleep(20 * time.Second)
		down.Store(false)
		time.Sleep(7 * time.Second)
		assert.Equal(t, "response 4", get(atOwner, "/").Body)
		down.Store(true)
		assert.Equal(t, "response 5", get(h, "/").Body, "what stood in during the first outage is not trusted in the second")
	})
}
