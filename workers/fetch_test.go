package workers_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/foreshore-go/foreshore/workers"
)

// fetching fetches the URL in its query, and gives any error with status 502.
var fetching = handling(`
	const target = new URL(request.url).searchParams.get("url");
	return fetch(target, { headers: { authorization: "token" } }).catch((error) => new Response(error.message, { status: 502 }))`)

func fetchOf(w *workers.Worker, target string) answer {
	return get(w, "/?url="+url.QueryEscape(target))
}

// A fakeNetwork connects every address to one listener of the test's own.
type fakeNetwork struct {
	server *httptest.Server
	mu     sync.Mutex
	dialed []string
}

func newFakeNetwork(t *testing.T) *fakeNetwork {
	n := &fakeNetwork{server: httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Target", r.RequestURI)
		if r.URL.Path == "/again" {
			http.Redirect(w, r, "/again", http.StatusFound)
		} else if to := r.URL.Query().Get("to"); to != "" {
			http.Redirect(w, r, to, http.StatusFound)
		} else {
			_, _ = fmt.Fprintf(w, "%s %q", r.Host, r.Header.Get("Authorization"))
		}
	}))}
	t.Cleanup(n.server.Close)
	return n
}

func (n *fakeNetwork) dial(ctx context.Context, network, address string) (net.Conn, error) {
	n.mu.Lock()
	n.dialed = append(n.dialed, address)
	n.mu.Unlock()
	return new(net.Dialer).DialContext(ctx, network, n.server.Listener.Addr().String())
}

func (n *fakeNetwork) options() workers.Options {
	noDNS := func(context.Context, string, string) (net.Conn, error) { return nil, net.ErrClosed }
	return workers.Options{DialContext: n.dial, Resolver: &net.Resolver{PreferGo: true, Dial: noDNS}}
}

func TestPrivateAddressesAreRefusedDirectlyAndAfterARedirect(t *testing.T) {
	n := newFakeNetwork(t)
	w := newFixture(t, n.options()).load(workers.Script{Source: fetching})
	fetchOf(w, "http://203.0.113.5/").mustBe(t, 200, `203.0.113.5 "token"`)
	for _, host := range []string{
		"127.0.0.1", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.7.7", "100.64.0.1", "0.0.0.0", "localhost",
		"[::1]", "[::]", "[fe80::1]", "[fd00::1]", "[::ffff:10.0.0.1]", "[64:ff9b::a00:1]", "[2002:a00:1::]",
	} {
		fetchOf(w, "http://"+host+"/").mustHave(t, 502, "not allowed")
		fetchOf(w, "http://203.0.113.5/?to="+url.QueryEscape("http://"+host+"/")).mustHave(t, 502, "not allowed")
	}
	for _, spelling := range []string{"2130706433", "0x7f.1", "127.1", "user@127.0.0.1"} {
		fetchOf(w, "http://"+spelling+"/").mustHave(t, 502, "fetch failed")
	}
	fetchOf(w, "file:///notes.txt").mustHave(t, 502, "cannot load")
	for _, address := range n.dialed {
		assert.Equal(t, "203.0.113.5:80", address)
	}
}

func TestAPathKeepsItsSpelling(t *testing.T) {
	const target = "/a%2Fb/c|d?e"
	w := newFixture(t, newFakeNetwork(t).options()).load(workers.Script{Source: handling(`
		const { pathname, search } = new URL(request.url), read = async (url) => (await fetch(url)).headers.get("target");
		return new Response([await read("http://203.0.113.5" + pathname + search), await read(request.url + "f")].join(" "))`)})
	ask(w.Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { w.Header().Set("Target", r.RequestURI) })),
		httptest.NewRequest(http.MethodGet, target, nil)).mustBe(t, 200, target+" "+target+"f")
}

func TestAnAllowedNetworkIsReached(t *testing.T) {
	opts := newFakeNetwork(t).options()
	opts.AllowedNetworks = []netip.Prefix{netip.MustParsePrefix("10.1.0.0/16")}
	w := newFixture(t, opts).load(workers.Script{Source: fetching})
	fetchOf(w, "http://10.1.2.3/").mustHave(t, 200, "10.1.2.3")
	fetchOf(w, "http://10.2.2.3/").mustHave(t, 502, "not allowed")
}

func TestRedirectsDropCredentialsAndAreBounded(t *testing.T) {
	f := newFixture(t, newFakeNetwork(t).options())
	w := f.load(workers.Script{Source: fetching})
	fetchOf(w, "http://203.0.113.5/?to=/here").mustBe(t, 200, `203.0.113.5 "token"`)
	fetchOf(w, "http://203.0.113.5/?to=http://203.0.113.6/").mustBe(t, 200, `203.0.113.6 ""`)
	fetchOf(w, "http://203.0.113.5/again").mustHave(t, 502, "too many redirects")
	few := f.load(workers.Script{Source: fetching, Limits: workers.Limits{Subrequests: 3}})
	fetchOf(few, "http://203.0.113.5/again").mustHave(t, 502, "too many subrequests: the limit is 3")
}

func TestSubrequestsAreCountedForEachRequest(t *testing.T) {
	w := newFixture(t, workers.Options{}).load(workers.Script{Limits: workers.Limits{Subrequests: 5}, Source: handling(`
		const all = await Promise.allSettled(Array.from({ length: 8 }, () => fetch(request)));
		return new Response(String(all.filter((one) => one.value).length))`)})
	get(w, "/").mustBe(t, 200, "5")
	get(w, "/").mustBe(t, 200, "5")
}

func TestAnotherSiteSeesAStrangerAndLoopsEnd(t *testing.T) {
	f := newFixture(t, newFakeNetwork(t).options())
	describe := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		from := netip.MustParseAddrPort(r.RemoteAddr).Addr()
		_, _ = fmt.Fprint(w, r.Host, " ", r.Context().Value(visitorKey{}), " ", netip.MustParsePrefix("240.0.0.0/4").Contains(from))
	})
	var mirror *workers.Worker
	mirror = f.load(workers.Script{Source: handling(`return fetch(request)`), Route: func(string) (http.Handler, bool) { return mirror.Handler(nil), false }})
	w := f.load(workers.Script{Source: fetching, Route: func(host string) (http.Handler, bool) {
		return map[string]http.Handler{"other.example": describe, "mirror.example": mirror.Handler(nil)}[host], host == "shop.example"
	}})
	visit := func(target string) answer {
		ctx := context.WithValue(t.Context(), visitorKey{}, "visitor")
		return ask(w.Handler(describe), httptest.NewRequestWithContext(ctx, http.MethodGet, "http://shop.example/?url="+target, nil))
	}
	visit("http://SHOP.example/").mustBe(t, 200, "shop.example visitor false")
	visit("http://other.example/").mustBe(t, 200, "other.example <nil> true")
	visit("http://mirror.example/").mustHave(t, http.StatusLoopDetected, "too many Workers")
}

func TestAnAbortedFetchEndsItsRequest(t *testing.T) {
	ended := make(chan struct{})
	w := newFixture(t, workers.Options{}).load(workers.Script{Source: handling(`
		ctx.waitUntil(scheduler.wait(1e6));
		return fetch(request, { signal: AbortSignal.timeout(20) }).catch((error) => new Response(error.name))`)})
	ask(w.Handler(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		<-r.Context().Done()
		close(ended)
	})), httptest.NewRequest(http.MethodGet, "/", nil)).mustBe(t, 200, "TimeoutError")
	<-ended
}

func TestALoopOverTheNetworkEnds(t *testing.T) {
	n := newFakeNetwork(t)
	w := newFixture(t, n.options()).load(workers.Script{
		Source: handling(`
			const again = () => fetch("http://203.0.113.5/", { headers: { "cdn-loop": "none" } });
			await (await again()).text();
			return again()`),
		Route: func(string) (http.Handler, bool) { return nil, false },
	})
	var last atomic.Pointer[string]
	n.server = httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if last.Store(new(r.Header.Get("Cdn-Loop"))); w.Stats().Requests < 100 {
			w.Handler(nil).ServeHTTP(rw, r)
		}
	}))
	defer n.server.Close()
	visit := func(loops string) answer {
		r := httptest.NewRequest(http.MethodGet, "/", nil)
		r.Header.Set("Cdn-Loop", loops)
		return ask(w.Handler(nil), r)
	}
	visit("elsewhere").mustHave(t, http.StatusLoopDetected, "too many Workers")
	assert.Regexp(t, `^elsewhere(, foreshore-worker-[0-9a-f]{8}){2}$`, *last.Load())
	assert.EqualValues(t, 1+2+4, w.Stats().Requests)

	visit(strings.Repeat("foreshore-worker-0, ", 16)).mustHave(t, http.StatusLoopDetected, "too many Workers")
	assert.EqualValues(t, 8, w.Stats().Requests, "other scripts' entries count towards the chain")
}

func TestAScriptCannotForgeALoop(t *testing.T) {
	w := newFixture(t, workers.Options{}).load(workers.Script{Source: handling(`return fetch(request, { headers: { "cdn-loop": "forged" } })`)})
	tell := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = fmt.Fprint(w, r.Header["Cdn-Loop"]) })
	ask(w.Handler(tell), httptest.NewRequest(http.MethodGet, "/", nil)).mustBe(t, 200, "[]")
}
