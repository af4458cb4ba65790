package site

import (
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/bots"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/origin"
	"github.com/foreshore-go/foreshore/ratelimit"
)

// reloader returns a function that serves another version of one site.
func reloader(t *testing.T) (*Router, func(config.Site) *Site) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/broken" {
			w.WriteHeader(http.StatusInternalServerError)
		}
	}))
	t.Cleanup(server.Close)
	pool := origin.NewPool(origin.PoolOptions{})
	t.Cleanup(pool.Close)
	table, err := ratelimit.NewTable(ratelimit.TableOptions{MemoryBytes: 64 << 10})
	require.NoError(t, err)
	rt, err := NewRouter(Options{Pool: pool, Logger: slog.New(slog.DiscardHandler), RateLimits: func() (*ratelimit.Table, error) { return table, nil }})
	require.NoError(t, err)
	return rt, func(c config.Site) *Site {
		c.Hosts, c.Cache.Off = []string{config.AnyHost}, true
		c.Origins = []config.Origin{{URL: &url.URL{Scheme: "http", Host: server.Listener.Addr().String()}}}
		s, err := rt.Build(c)
		require.NoError(t, err)
		swapIn(t, rt, s)
		return s
	}
}

func statusOf(rt *Router) int {
	w := httptest.NewRecorder()
	rt.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", nil))
	return w.Code
}

func TestARefusalIsNoFailureAndSitesCountApart(t *testing.T) {
	rt, reload := reloader(t)
	limits := []config.RateLimit{{ID: "all", Options: ratelimit.Options{Requests: 1, Period: time.Hour}}}
	for _, name := range []string{"shop", "blog"} {
		s := reload(config.Site{Name: name, RateLimits: limits})
		assert.Equal(t, []int{200, 429, 429}, []int{statusOf(rt), statusOf(rt), statusOf(rt)})
		assert.Equal(t, Health{Requests: 3}, s.Health())
	}
}

func TestAFloodRuleDoesNotHideAFailingOrigin(t *testing.T) {
	rt, reload := reloader(t)
	s, failures := reload(config.Site{Name: "shop"}), uint64(0)
	for refusals, start := 0, time.Now(); refusals < 100; {
		require.Less(t, time.Since(start), 30*time.Second, "no rule was made")
		w := httptest.NewRecorder()
		if rt.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/broken", nil)); w.Code == http.StatusTooManyRequests {
			refusals++
		} else {
			failures++
		}
	}
	assert.Equal(t, Health{Requests: failures, Failed: failures, WasFailing: true}, s.Health())
}

func TestALimitThatPanicsIsPassedOver(t *testing.T) {
	rt, reload := reloader(t)
	s := reload(config.Site{Name: "shop", RateLimits: []config.RateLimit{{Options: ratelimit.Options{Requests: 1, Key: func(*http.Request) string { panic("a bug") }}}}})
	assert.Equal(t, http.StatusOK, statusOf(rt))
	assert.Equal(t, map[string]uint64{RateLimitBlock: 1}, s.stats().Panics)
}

func TestAFeatureFileThatThisNodeCannotReadLeavesTheLastOne(t *testing.T) {
	rt, reload := reloader(t)
	good, err := bots.NewFeatures(55, nil)
	require.NoError(t, err)
	bad := config.Bots{Fault: errors.New("it is of a later release")}
	for i, c := range []struct {
		bots   config.Bots
		scored uint64 // so far
	}{{bad, 0}, {config.Bots{Features: good}, 1}, {bad, 2}, {bad, 3}, {config.Bots{}, 3}} {
		c.bots.Directory = config.KnownCrawlers()
		s := reload(config.Site{Name: "shop", Bots: &c.bots})
		assert.Equal(t, http.StatusOK, statusOf(rt))
		assert.Equal(t, [10]uint64{5: c.scored}, s.stats().Bots.Scores, "version %d", i)
	}
}
