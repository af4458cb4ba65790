package browsertest

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/dashboard"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/node"
	"github.com/foreshore-go/foreshore/internal/testlab"
)

func TestOnlyTheTokenAndTheRightHostOpenIt(t *testing.T) {
	b, l := newTab(t), newLab(t)
	n := l.start(l.describe("edge", onLoopback, plainSite), node.Options{})
	origin := "http://" + n.Listeners().Admin

	b.do(chromedp.Navigate(strings.Replace(link(n), "127.0.0.1", "rebound.example", 1)))
	b.await("body", "^The dashboard does not answer to this host name")

	b.do(chromedp.Navigate(dashboard.Link(n.Listeners().Admin, token+"x")))
	b.await("main", "refused that token")
	assert.NotContains(t, b.eval("document.body.textContent"), "shop")
	assert.Equal(t, "401", b.eval(`fetch("data").then((r) => r.status)`))

	b.do(chromedp.Navigate(origin))
	b.await("#state", "^Locked$")
	b.do(chromedp.KeyEvent(token + kb.Enter)) // the field has the focus
	b.await("#sites", "shop")
	assert.Empty(t, b.text("#login"))

	b.do(chromedp.Reload())
	b.await("#state", "^Live$")
	for _, panel := range []string{"#packets", "#floods", "#firewall", "#crawlers", "#workers", "#buckets", "#dns"} {
		b.await(panel, " Off .{20,70}$")
	}
	b.await("#replication", "Root")

	requests, _ := b.seen()
	logged, err := os.ReadFile(l.path("edge.log"))
	require.NoError(t, err)
	assert.NotContains(t, fmt.Sprint(requests, string(logged)), "0123456789")
}

func TestThePageKeepsToItself(t *testing.T) {
	b, l := newTab(t), newLab(t)
	n := l.start(l.describe("edge", onLoopback, plainSite), node.Options{})
	b.do(chromedp.Navigate(link(n)))
	b.await("#sites", "shop")
	page := "http://" + n.Listeners().Admin + dashboard.Path
	assert.Equal(t, page, b.eval("location.href"), "the token has left the address bar")
	requests, _ := b.seen()
	require.Greater(t, len(requests), 5)
	for _, request := range requests {
		assert.Regexp(t, `^`+page+`([a-z]+\.[a-z]+|data\?after=\d+)?$`, request, "its own origin, with no token and no Referer")
	}
	b.requireQuietConsole()

	// Even a mistake in the page could neither make markup nor reach out.
	var reached atomic.Bool
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached.Store(true) }))
	defer elsewhere.Close()
	assert.Contains(t, b.eval(`(async () => { document.body.innerHTML = "<i></i>" })().catch((e) => e.message)`), "TrustedHTML")
	assert.Equal(t, "refused", b.eval(fmt.Sprintf(`fetch(%q, {mode: "no-cors"}).catch(() => "refused")`, elsewhere.URL)))
	assert.False(t, reached.Load())
}

func TestItSaysWhenTheNodeIsAwayAndCarriesOn(t *testing.T) {
	b, l := newTab(t), newLab(t)
	listeners := fmt.Sprintf(`http: "127.0.0.1:0", admin: "%v", trusted_proxies: [127.0.0.1]`, testlab.LastingAddress(t))
	n := l.start(l.describe("edge", listeners, plainSite), node.Options{})
	b.do(chromedp.Navigate(link(n)))
	l.visit(n, "/", "Firefox")
	b.awaitPeak("#requests", `[0-9.]*[1-9]`)
	b.await("#about", `up ([4-9]|\d\d) s|min`) // so that the next process's samples have numbers that the page has seen

	n.Close()
	b.await("#outage", `does not answer. What you see is from \d\d:\d\d:\d\d`)
	assert.Equal(t, "Unreachable", b.text("#state"))

	n = l.start(l.describe("edge", listeners, plainSite), node.Options{})
	for range 50 {
		l.visit(n, "/", "Firefox")
	}
	b.await("#state", "^Live$")
	assert.Empty(t, b.text("#outage"))
	b.awaitPeak("#requests", `([3-9]|\d\d)`)
}
