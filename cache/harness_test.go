package cache_test

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/foreshore-go/foreshore/cache"
	"github.com/foreshore-go/foreshore/internal/testlab/cachetest"
)

const (
	fresh    = "Cache-Control: max-age=600"
	patience = 30 * time.Second
)

var (
	get     = cachetest.Get
	respond = cachetest.Respond
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func open(t *testing.T, opts cache.Options) *cache.Cache {
	c, err := cache.New(opts)
	require.NoError(t, err)
	t.Cleanup(func() { c.Close() })
	return c
}

func always(p cache.Policy) func(*http.Request) cache.Policy {
	return func(*http.Request) cache.Policy { return p }
}

func originOf(serve func(w http.ResponseWriter, r *http.Request, n int)) *cachetest.Origin {
	return &cachetest.Origin{Serve: serve}
}

// inBubble runs a subtest on a clock of its own.
func inBubble(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

func serve(t *testing.T, h http.Handler) *httptest.Server {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return server
}

// proxyTo is the proxy that a user would put behind the cache.
func proxyTo(t *testing.T, origin http.Handler) http.Handler {
	server := serve(t, origin)
	address, err := url.Parse(server.URL)
	require.NoError(t, err)
	proxy := httputil.NewSingleHostReverseProxy(address)
	proxy.Transport = server.Client().Transport
	return proxy
}

func eventually(t *testing.T, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, patience, time.Millisecond)
}
