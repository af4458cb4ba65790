package cache_test

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/cache"
	"github.com/foreshore-go/foreshore/internal/testlab/cachetest"
)

// mirror answers with all that it can see of a request, and says that only Accept-Language and X-Tenant matter.
func mirror(w http.ResponseWriter, r *http.Request) {
	cachetest.Add(w.Header(), fresh, "Vary: Accept-Language, X-Tenant")
	body, _ := io.ReadAll(r.Body)
	if r.Header.Get("Connection") == "X-Tenant" {
		r.Header.Del("X-Tenant")
	}
	fmt.Fprintln(w, r.TLS != nil, r.Host, r.URL.RequestURI(), r.Header, string(body))
}

func TestNoRequestChangesWhatAnotherGets(t *testing.T) {
	const page = "/a/b?x=1&y=2"
	visitor := []string{"Accept-Language: de", "X-Tenant: a, b"}
	with := func(fields ...string) *http.Request {
		return cachetest.Request(t.Context(), page, append(fields, visitor...)...)
	}
	at := func(target string) *http.Request { return cachetest.Request(t.Context(), target, visitor...) }
	changed := func(change func(*http.Request)) *http.Request {
		r := with()
		change(r)
		return r
	}
	attempts := []*http.Request{
		at("/a//b?x=1&y=2"), at("/a/%62?x=1&y=2"), at("/a/b?y=2&x=1"), at("/A/b?x=1&y=2"), at("/a/b?x=1&y=2&"), at("/a/c/../b?x=1&y=2"),
		at("https://shop.example" + page), at("http://shop.example:1337" + page), at("http://shop.example." + page),
		at("http://SHOP.example" + page), at("http://shop.example:80" + page),
		with("Connection: X-Tenant"), with("X_Tenant: evil"), with("Forwarded: for=1.2.3.4;host=evil"),
		changed(func(r *http.Request) { r.Header["X-Tenant"] = []string{"a", "b"} }),
		changed(func(r *http.Request) { r.Header.Set("Accept-Language", "DE") }),
		changed(func(r *http.Request) { r.URL.Path = "/rewritten" }),
		changed(func(r *http.Request) { r.Body, r.ContentLength = io.NopCloser(strings.NewReader("x=2")), 3 }),
		changed(func(r *http.Request) { r.Body, r.ContentLength = io.NopCloser(strings.NewReader("x=2")), -1 }),
	}
	for _, name := range []string{
		"X-Forwarded-Host", "X-Forwarded-Proto", "X-Forwarded-Port", "X-Forwarded-Prefix", "X_Forwarded_Host", "X-Host",
		"X-Original-URL", "X-Rewrite-URL", "X-HTTP-Method-Override", "X-HTTP-Method", "X-Method-Override",
	} {
		attempts = append(attempts, with(name+": evil"))
	}
	want := cachetest.Do(http.HandlerFunc(mirror), with()).Body
	for i, attempt := range attempts {
		h := open(t, cache.Options{}).Handler(http.HandlerFunc(mirror))
		require.Equal(t, http.StatusOK, cachetest.Do(h, attempt).Status)
		assert.Equal(t, want, cachetest.Do(h, with()).Body, "attempt %d", i)
	}
}

func TestTheClientsAddressIsNotInTheKeyButATrustedSchemeIs(t *testing.T) {
	h := open(t, cache.Options{TrustedProxies: []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24")}}).Handler(cachetest.NewOrigin(fresh))
	for _, client := range []string{"10.0.0.1", "10.0.0.2"} {
		assert.Equal(t, "response 1", get(h, "/", "X-Forwarded-For: "+client, "Forwarded: for="+client+";proto=https", "X-Forwarded-Proto: https").Body)
	}
	assert.Equal(t, "response 2", get(h, "/").Body)
}

func TestSitesShareNothing(t *testing.T) {
	c, origin := open(t, cache.Options{}), cachetest.NewOrigin(fresh, "Cache-Tag: news")
	handlers := []http.Handler{c.Handler(origin)}
	for _, name := range []string{"a", "b"} {
		site, err := c.NewSite(cache.SiteOptions{Name: name})
		require.NoError(t, err)
		handlers = append(handlers, site.Handler(origin))
	}
	bodies := func() (all []string) {
		for _, h := range handlers {
			all = append(all, get(h, "/").Body)
		}
		return all
	}
	assert.Equal(t, []string{"response 1", "response 2", "response 3"}, bodies())
	_, err := c.Purge(t.Context(), cache.Purge{Site: "a", Tags: []string{"news"}, Hosts: []string{"shop.example"}, Everything: true})
	require.NoError(t, err)
	assert.Equal(t, []string{"response 1", "response 4", "response 3"}, bodies())

	for _, name := range []string{"", "a\nb", strings.Repeat("a", 257)} {
		_, err := c.NewSite(cache.SiteOptions{Name: name})
		assert.ErrorContains(t, err, "site name")
	}
}

func TestHandlersThatUseTheHeaderAsAMap(t *testing.T) {
	cached := open(t, cache.Options{}).Handler(originOf(func(w http.ResponseWriter, r *http.Request, n int) {
		maps.Copy(w.Header(), http.Header{"set-cookie": {"id=1"}, "cache-control": {r.URL.RawQuery}})
		respond(w, n, fresh, "X-Note: a")
	}))
	assert.NotEqual(t, get(cached, "/?private").Body, get(cached, "/?private").Body)
	get(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		cached.ServeHTTP(w, r)
		w.Header()["X-Note"][0] = "mine"
	}), "/?public")
	result := get(cached, "/?public")
	assert.Equal(t, []string{"response 3", "a"}, []string{result.Body, result.Header.Get("X-Note")})
	assert.NotContains(t, fmt.Sprint(result.Header), "id=1")
}
