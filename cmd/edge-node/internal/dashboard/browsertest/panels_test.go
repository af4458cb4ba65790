package browsertest

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/control"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/node"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/plane"
	"github.com/foreshore-go/foreshore/internal/testlab"
	"github.com/foreshore-go/foreshore/internal/webtraffic"
)

const markup = `<img/src=x/onerror=alert(1)>`

// requireOnlyText fails if markup has become an element.
func (b *tab) requireOnlyText() {
	b.t.Helper()
	require.Equal(b.t, "0", b.eval(`document.querySelectorAll("main img").length`))
	b.requireQuietConsole()
}

func TestPanelsShowWhatVisitorsDid(t *testing.T) {
	b, l := newTab(t), newLab(t)
	l.write("zone", "@ SOA ns hostmaster 77 2h 1h 2w 5m\n@ NS ns.test.\n")
	n := l.start(l.describe("edge", onLoopback+`, dns: "127.0.0.1:0"`, `zones: [{name: shop.example, file: zone}]
sites:
  - {name: shop, hosts: ["*"], ORIGIN, bots: {}, waf: {crs: {mode: block}, rules: [{id: no-img, expression: 'http.request.uri.path contains "img"', action: block}]}}
`), node.Options{})
	for range 4 {
		require.Equal(t, http.StatusOK, l.visit(n, "/", "GPTBot/1.2"))
	}
	require.Equal(t, http.StatusForbidden, l.visit(n, "/"+markup+"?password=hunter2", "Agent "+markup+"\u202e"))
	require.Equal(t, http.StatusForbidden, l.visit(n, "/search?q="+url.QueryEscape("<script>alert(1)</script>"), "Firefox"))
	_, err := dns.ExchangeContext(t.Context(), new(dns.Msg).SetQuestion("none.shop.example.", dns.TypeMX), n.Listeners().DNS)
	require.NoError(t, err)

	b.do(chromedp.Navigate(link(n)))
	b.await("#sites", `shop 6 75\.0%`)
	b.await("#firewall", `2 requests blocked`)
	b.await("#firewall tr:nth-child(2)", regexp.QuoteMeta("203.0.113.9 to shop blocked GET /"+markup+" Agent "+markup+"%E2%80%AE no-img"))
	b.await("#firewall tbody tr", `blocked GET /search Firefox 941100 .*ARGS:q: <script>alert\(1\)</script> · also .*949110$`)
	assert.NotContains(t, b.text("body"), "hunter2")
	b.await("#crawlers", "GPTBot training 0 4 0")
	b.await("#dns", `MX 100% .*NXDOMAIN 100% .*shop\.example \d+ \d`)
	b.requireOnlyText()

	t.Log("the charts have what happened before the page was opened")
	b.awaitPeak("#dns", `[0-9.]*[1-9]`) // the last of the traffic
	b.do(chromedp.Click("#pause"))
	b.await("#state", "^Paused$")
	for chart, want := range map[string]string{"requests": `4xx [0-9.]*[1-9]`, "cache": `hit [0-9.]*[1-9]`, "latency": `p99 [0-9.]+ m?s`, "dns": `queries [0-9.]*[1-9]`} {
		b.eval(fmt.Sprintf(`document.querySelector("#%s [role=slider]").focus()`, chart))
		b.do(chromedp.KeyEvent(kb.Home))
		readings, wanted := "", regexp.MustCompile(`(?m)^\d\d:\d\d:\d\d: .*`+want)
		for presses := 0; presses < 30 && !wanted.MatchString(readings); presses++ {
			readings += b.eval("document.activeElement.ariaValueText") + "\n"
			b.do(chromedp.KeyEvent(kb.ArrowRight))
		}
		assert.Regexp(t, wanted, readings)
	}

	t.Log("it fits a telephone, and follows the system into the dark")
	b.do(chromedp.EmulateViewport(340, 700))
	assert.Equal(t, "0", b.eval("document.documentElement.scrollWidth - document.documentElement.clientWidth"))
	light := b.eval("getComputedStyle(document.body).backgroundColor")
	_, err = chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: "dark"}}})
	require.NoError(t, err)
	assert.NotEqual(t, light, b.eval("getComputedStyle(document.body).backgroundColor"))

	t.Log("percentiles are interpolated in their buckets")
	assert.Equal(t, "0.625,3,5,NaN", b.eval(`import("./history.js").then(({quantile}) =>
		[quantile(0.5, [8, 2, 0], [1, 5]), quantile(0.9, [8, 2, 0], [1, 5]), quantile(0.99, [0, 0, 1], [1, 5]), quantile(0.5, [0, 0, 0], [1, 5])])`))
	b.requireQuietConsole()
}

func TestTheWorkersPanelCountsRunsAndExceptions(t *testing.T) {
	b, l := newTab(t), newLab(t)
	l.write("worker.js", `export default {fetch(request) { if (request.url.endsWith("/throw")) throw new Error("oh"); return fetch(request) }}`)
	n := l.start(l.describe("edge", onLoopback, `sites: [{name: shop, hosts: ["*"], ORIGIN, worker: {script: worker.js}}]`), node.Options{})
	for _, target := range []string{"/", "/", "/throw"} {
		l.visit(n, target, "Firefox")
	}
	b.do(chromedp.Navigate(link(n)))
	b.await("#workers", `confined 1 loaded, in [0-9.]+ [kKM]i?B .*sandboxes: 1, 0 replaced.* shop loaded 3 0 1 0 0 1 [0-9.]+ \S?s`)
	b.requireQuietConsole()
}

// meanwhile repeats an act until stop is called or the test ends.
func meanwhile(t *testing.T, act func(context.Context)) (stop func()) {
	ctx, cancel := context.WithTimeout(t.Context(), 3*patience)
	var acting sync.WaitGroup
	acting.Go(func() {
		for ctx.Err() == nil {
			act(ctx)
		}
	})
	stop = func() {
		cancel()
		acting.Wait()
	}
	t.Cleanup(stop)
	return stop
}

func TestAnHTTPFloodsRuleIsShownWithItsCollateral(t *testing.T) {
	b, l := newTab(t), newLab(t)
	testlab.TakeTurn(t)
	n := l.start(l.describe("edge", onLoopback, `sites: [{name: shop, hosts: ["*"], ORIGIN, floods: {min_rate: 100, hold: 2s}}]`), node.Options{})
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}
	t.Cleanup(client.CloseIdleConnections)
	send := func(source webtraffic.Source, rate int) func() {
		return meanwhile(t, func(ctx context.Context) {
			webtraffic.Load{Client: client, URL: "http://" + n.Listeners().HTTP, Source: source, Rate: rate, For: time.Second}.Run(ctx)
		})
	}
	send(webtraffic.Visitors(1), 150)
	b.do(chromedp.Navigate(link(n)))
	b.await("#floods", "None in force")
	require.Eventually(t, func() bool { return n.Status().Sites[0].Floods.NormalRate > 0 }, patience, 50*time.Millisecond)

	// All that tells this flood from the visitors is its agent.
	lookAlikes := webtraffic.Visitors(2)
	stop := send(func() webtraffic.Request {
		r := lookAlikes()
		r.Header.Set("User-Agent", markup)
		return r
	}, 800)
	b.await("#floods tbody", `in force HTTP shop .*`+regexp.QuoteMeta(markup)+`.* block 0\.00% of normal traffic [1-9]`)
	b.requireOnlyText()
	stop()
	b.await("#floods", `None in force .* ended \d+ s ago HTTP shop`)
}

func TestAReplicaShowsItsLagAndTheRootsStages(t *testing.T) {
	b, l := newTab(t), newLab(t)
	const (
		inCluster = onLoopback + `, root: one, stage: %s, cluster: {secret_file: secret, peers: {listen: "127.0.0.1:0"}, gossip: {listen: "127.0.0.1:0"%s}}`
		stages    = "rollout: {skip_traffic: true, stages: [{name: first, stage: canary, soak: 1h}, {name: everyone}]}\n"
	)
	root := l.start(l.describe("one", fmt.Sprintf(inCluster, "default", ""), stages+plainSite), node.Options{})
	replica := l.start(l.describe("two", fmt.Sprintf(inCluster, "canary", fmt.Sprintf(", join: [%q]", root.Status().Cluster.Gossip)), ""), node.Options{})
	b.do(chromedp.Navigate(link(replica)))
	b.await("#replication", `\d m?s behind the root.* Root one Position \S+ Nodes 2, of which 0 behind`)
	b.await("#rollout", `No rollout is in progress.* two \(this\) default · stage canary stable`)

	c, err := config.LoadSites(l.describe("next", onLoopback, stages+`sites: [{name: shop, hosts: ["*"], ORIGIN}]`))
	require.NoError(t, err)
	change, err := control.ChangeTo(t.Context(), l.path("one"), c.Bundle)
	require.NoError(t, err)
	meanwhile(t, func(ctx context.Context) {
		request := plane.Apply{Change: change, Intent: plane.Intent{Author: "ana", Message: markup}}
		_ = control.Command(ctx, l.path("one"), plane.ApplyPath, request, func(string) {}) // it soaks for longer than the test
		<-ctx.Done()
	})
	b.await("#rollout", `v2-\w+ is on 1 of 2 nodes: `+regexp.QuoteMeta(markup)+` first soaking, .* left everyone to come .* canary candidate .* in progress`)
	b.requireOnlyText()

	root.Close()
	b.await("#rollout", "the root, one, cannot be reached")
	b.await("#problems", "No changes arrive")
	b.await("#replication", `([2-9]|\d\d)(\.\d)? s behind the root.*not connected`)
	assert.Equal(t, "Live", b.text("#state"))
}
