package node_test

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/edgecode"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/origin"
	"github.com/foreshore-go/foreshore/internal/testlab/cachetest"
)

// scripted is a site at NAME.example.
type scripted struct {
	name string
	// fetch is the body of its Worker's handler, which starts on line 2. Without one it has no Worker.
	fetch string
	// keys and workerKeys are written as in a file.
	keys, workerKeys string
}

// withScripted replaces the node's site with these, before the same origin.
func withScripted(t *testing.T, sites ...scripted) tweak {
	return configured(func(c *config.Config) {
		dir, text := t.TempDir(), "version: 1\nsites:\n"
		write := func(name, content string) {
			require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
		}
		for _, s := range sites {
			if s.fetch != "" {
				write(s.name+".js", "export default { async fetch(request, env, ctx) { const url = new URL(request.url)\n"+s.fetch+"\n}}")
				s.keys = fmt.Sprintf("worker: {script: %s.js, %s}, %s", s.name, s.workerKeys, s.keys)
			}
			text += fmt.Sprintf("- {name: %s, hosts: [%[1]s.example], origins: [{url: %q}], %s}\n", s.name, c.Sites[0].Origins[0].URL, s.keys)
		}
		write("key", "hunter2\n")
		write("table.json", `{"pail": "3.00", "spade": {"price": 2.5}}`)
		write("edge.yaml", text)
		loaded, err := config.LoadSites(filepath.Join(dir, "edge.yaml"))
		require.NoError(t, err)
		c.Sites, c.Bundle, c.Node.Admin = loaded.Sites, loaded.Bundle, "127.0.0.1:0"
	})
}

func withWorker(t *testing.T, fetch string) tweak {
	return withScripted(t, scripted{name: "shop", fetch: fetch})
}

const passesOn = "return fetch(request)"

// worker describes that of the site "shop".
func (e *edge) worker() *edgecode.WorkerStats {
	for _, s := range e.Status().Sites {
		if s.Name == "shop" {
			return s.Worker
		}
	}
	return nil
}

func (v *visitor) send(method, target string, body io.Reader) *http.Response {
	r := v.request(method, target, body)
	r.Host = "shop.example"
	return v.do(r)
}

func echoBody(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	_, _ = w.Write(body)
}

func TestNoSandboxStartsWithoutAWorker(t *testing.T) {
	t.Parallel()
	e := front(t, says("hello"), withScripted(t, scripted{name: "shop"}))
	assert.Equal(t, "hello", e.visitor("h2").read("/"))
	assert.Nil(t, e.Status().Workers)
	assert.NotContains(t, e.metrics(), "foreshore_worker")
}

func TestAWorkerRunsAfterTheRulesAndBeforeTheCache(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol string) {
		e := front(t, cachetest.NewOrigin(fresh).ServeHTTP, withScripted(t, scripted{
			name:  "shop",
			fetch: `const page = await fetch(request); return new Response(await page.text() + " for " + request.headers.get("x-name"))`,
			keys: `ratelimits: [{id: few, requests: 1, period: 1h, path: /few}], ` +
				`waf: {crs: {mode: block}, rules: [{id: no-admin, expression: 'http.request.uri.path eq "/admin"', action: block}]}`,
		}))
		v := e.visitor(protocol)
		for _, name := range []string{"ana", "bo", "cy"} {
			assert.Equal(t, "response 1 for "+name, v.read("/", "X-Name: "+name))
		}
		var statuses []int
		for _, target := range []string{"/admin", "/?q=%3Cscript%3E", "/few", "/few"} {
			statuses = append(statuses, v.visit(target).StatusCode)
		}
		assert.Equal(t, []int{403, 403, 200, 429}, statuses)
		assert.EqualValues(t, 4, e.worker().Requests)
		e.awaitIdle()
		assert.Contains(t, e.metrics(), `foreshore_cache_requests_total{outcome="hit",site="shop"} 2`)
		assert.Contains(t, e.metrics(), `foreshore_worker_subrequests_total{site="shop"} 4`)
	})
}

func TestAWorkerHasItsVariablesSecretsAndTables(t *testing.T) {
	t.Parallel()
	e := front(t, says(""), withScripted(t,
		scripted{name: "blog", fetch: `return Response.json(Object.keys(env))`},
		scripted{name: "shop", workerKeys: "vars: {COLOUR: teal}, secrets: {KEY: key}, kv: {PRICES: table.json}", fetch: `
			const {keys} = await env.PRICES.list({prefix: "s"})
			return Response.json([env.COLOUR, env.KEY, await env.PRICES.get("pail"), await env.PRICES.get("spade", "json"), await env.PRICES.get("net"), keys])`},
	))
	assert.JSONEq(t, `["teal", "hunter2", "3.00", {"price": 2.5}, null, [{"name": "spade"}]]`, e.visitor("h2").read("/"))
	assert.Equal(t, "[]", text(t, e.visitor("h2").getHost("blog.example")))
}

func TestAnExceptionsPageLeadsToItsStackInTheLog(t *testing.T) {
	t.Parallel()
	var messages lockedBuffer
	e := front(t, says("from the origin"), logTo(&messages), withScripted(t, scripted{name: "shop", workerKeys: "secrets: {KEY: key}", fetch: `
function price() { throw new RangeError("no price for " + env.KEY) }
if (url.pathname === "/pass") ctx.passThroughOnException()
price()`}))
	response := e.visitor("plain").visit("/")
	id := response.Header.Get("X-Request-Id")
	require.NotEmpty(t, id)
	assert.Equal(t, "500 Internal Server Error\nThis site's Worker threw an exception.\nRequest ID: "+id+"\n", text(t, response))
	assert.Regexp(t, `level=ERROR .*worker=shop .*RangeError: no price for .*at price \(shop\.js:3:\d+\).* request_id=`+id, messages.String())
	assert.NotContains(t, messages.String(), "hunter2")
	e.failsWith("worker")
	eventually(t, func() bool { return e.logHas(`"failure":"worker"`) && e.logHas(id) })

	assert.Equal(t, "from the origin", e.visitor("plain").read("/pass"))
	e.awaitIdle()
	assert.EqualValues(t, 2, e.Status().Sites[0].Failures["worker"], "an exception counts though the visitor is served")
	assert.Contains(t, e.metrics(), `foreshore_worker_failures_total{cause="exception",site="shop"} 2`)
}

func TestAWorkersLimitsSpareItsNeighbour(t *testing.T) {
	t.Parallel()
	e := front(t, says("hello"), configured(func(c *config.Config) { c.Node.Workers.Processes = 1 }), withScripted(t,
		scripted{name: "blog", fetch: passesOn},
		scripted{name: "shop", workerKeys: "limits: {cpu_time: 200ms, memory: 8MiB, subrequests: 2}", fetch: `
			if (url.pathname === "/loop") for (;;);
			if (url.pathname === "/memory") for (const all = []; ; ) all.push(new Uint8Array(1 << 20))
			if (url.pathname === "/hang") Array.prototype.reverse.call({length: 2 ** 50})
			try { for (let i = 0; i < 3; i++) await fetch(request) } catch (error) { return new Response(error.message) }`},
	))
	v := e.visitor("h2")
	for _, step := range [][2]string{{"/loop", "CPU time limit"}, {"/memory", "memory limit"}, {"/hang", "CPU time limit"}, {"/", "the limit is 2"}} {
		assert.Contains(t, v.read(step[0]), step[1])
		assert.Equal(t, "hello", text(t, v.getHost("blog.example")))
	}
	assert.True(t, e.worker().Apart)
	assert.EqualValues(t, 1, e.Status().Workers.Replacements)
}

func TestAScriptCannotForgeOrHideAFailure(t *testing.T) {
	t.Parallel()
	e := frontURL(t, "http://127.0.0.1:1", withWorker(t, `
		const page = await fetch(request)
		return url.pathname === "/" ? page : new Response("fine", {headers: {"`+origin.CauseField+`": "flood", "`+edgecode.ReportField+`": "1 flood"}})`))
	response := e.visitor("h2").visit("/covered")
	assert.Equal(t, "fine", text(t, response))
	assert.Empty(t, response.Header.Get(origin.CauseField)+response.Header.Get(edgecode.ReportField))
	assert.Equal(t, http.StatusBadGateway, e.visitor("h2").visit("/").StatusCode)
	e.awaitIdle()
	e.failsWith(origin.Unreachable)
}

func TestFetchesRunSideBySideAndOutlastTheRequestAndAShutdown(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol string) {
		var together sync.WaitGroup
		together.Add(4)
		proceed, late := make(chan struct{}), make(chan *http.Request, 1)
		e := front(t, func(w http.ResponseWriter, r *http.Request) {
			switch r.URL.Path {
			case "/wait":
				select {
				case <-proceed:
				case <-r.Context().Done():
				}
			case "/late":
				late <- r
			default:
				together.Done()
				together.Wait()
				fmt.Fprint(w, r.URL.Path)
			}
		}, patientShutdown, withScripted(t, scripted{name: "shop", keys: "waf: {crs: {mode: block}}, balance: {cookie: pin}", fetch: `
			ctx.waitUntil(fetch(url + "wait").then(() => fetch(url + "late", {headers: {"x-forwarded-for": "192.0.2.1"}})))
			return new Response((await Promise.all([1, 2, 3, 4].map(async (i) => (await fetch(url + "" + i)).text()))).join(""))`}))
		assert.Equal(t, "/1/2/3/4", e.visitor(protocol).read("/", "CDN-Loop: elsewhere"))
		stopped := e.beginShutdown()
		select {
		case <-stopped:
			require.Fail(t, "the node did not wait for the script")
		case <-time.After(3 * brief):
		}
		close(proceed)
		r := receive(t, late)
		assert.Equal(t, "127.0.0.1", r.Header.Get("X-Forwarded-For"))
		assert.Contains(t, strings.Join(r.Header["Cdn-Loop"], ","), "elsewhere", "a script cannot hide a loop")
		receive(t, stopped)
	})
}

func TestAFetchToAnotherSitePassesItsRulesAsAStranger(t *testing.T) {
	t.Parallel()
	e := front(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Header.Get("X-Forwarded-For")) }, withScripted(t,
		scripted{name: "shop", fetch: `return fetch("https://blog.example" + url.pathname)`},
		scripted{
			name:  "blog",
			fetch: `return url.pathname === "/round" ? fetch("https://shop.example/round") : fetch(request)`,
			keys:  `waf: {rules: [{id: staff, expression: 'http.request.uri.path eq "/admin" and not ip.src in {127.0.0.0/8}', action: block}]}`,
		},
	))
	v := e.visitor("h2")
	from, err := netip.ParseAddr(v.read("/"))
	require.NoError(t, err)
	assert.True(t, netip.MustParsePrefix("240.0.0.0/4").Contains(from), from)
	assert.Equal(t, http.StatusForbidden, v.visit("/admin").StatusCode)
	direct := v.request(http.MethodGet, "/admin", nil)
	direct.Host = "blog.example"
	assert.Equal(t, http.StatusOK, v.do(direct).StatusCode, "the visitor's own address would have got in")
	assert.Equal(t, http.StatusLoopDetected, v.visit("/round").StatusCode)
}

func TestAFetchReachesLoopbackOnlyWhereItIsAllowed(t *testing.T) {
	t.Parallel()
	fetch := fmt.Sprintf(`return fetch(%q).catch((error) => new Response(error.message))`, startOrigin(t, says("inside")))
	allowing := configured(func(c *config.Config) { c.Node.Workers.AllowedNetworks = loopback })
	assert.Equal(t, "inside", front(t, says(""), withWorker(t, fetch), allowing).visitor("plain").read("/"))
	assert.Contains(t, front(t, says(""), withWorker(t, fetch)).visitor("plain").read("/"), "fetch failed")
}

func TestTheOriginOfASiteForAnyHostGetsNoFetchMeantForOthers(t *testing.T) {
	t.Parallel()
	e := front(t, says("hello"), withSite(t, "worker: {script: w.js}", map[string]string{
		"w.js": `export default {fetch: (request) => fetch(request.url.endsWith("/") ? request : "https://bank.invalid/")}`,
	}))
	assert.Equal(t, "hello", e.visitor("h2").read("/"))
	assert.Contains(t, e.visitor("h2").read("/pay"), "This site takes any host")
}

func TestBodiesAndStreamsPassThroughAWorker(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol string) {
		ticker, lines := events()
		v := front(t, func(w http.ResponseWriter, r *http.Request) {
			switch {
			case r.Header.Get("Upgrade") != "":
				echoWebSocket(w, r)
			case r.URL.Path == "/events":
				ticker(w, r)
			case r.URL.Path == "/early":
				_ = http.NewResponseController(w).EnableFullDuplex()
				w.Header().Set("Connection", "close")
				http.Error(w, "no more", http.StatusRequestEntityTooLarge)
			default:
				echoBody(w, r)
			}
		}, withSite(t, "worker: {script: w.js, limits: {memory: 4MiB}}", map[string]string{"w.js": `export default {fetch: (request) => fetch(request)}`}),
		).visitor(protocol)

		large := cachetest.Body("upload", 6<<20)
		assert.True(t, large == text(t, v.send(http.MethodPost, "/", strings.NewReader(large))), "a body larger than the Worker's memory")
		stalled, feed := stream(t)
		defer time.AfterFunc(patience, func() { _ = feed.CloseWithError(os.ErrDeadlineExceeded) }).Stop()
		go fmt.Fprint(feed, "the start")
		assert.Equal(t, "no more\n", text(t, v.send(http.MethodPost, "/early", stalled)))

		in := bufio.NewReader(v.visit("/events").Body)
		lines <- "tick"
		expectLine(t, in, "tick")
		close(lines)
		if protocol == "plain" || protocol == "h1" {
			out, in := v.webSocket()
			fmt.Fprintln(out, "hello")
			expectLine(t, in, "hello")
		}
	})
}

func TestAHandshakeLoadsTheWorkerThatItNames(t *testing.T) {
	t.Parallel()
	// Any two are over the budget, so each evicts the other.
	const heavy = `globalThis.kept = new Uint8Array(10 << 20); return new Response("")`
	e := front(t, says(""), withScripted(t, scripted{name: "blog", fetch: heavy}, scripted{name: "shop", fetch: heavy}),
		configured(func(c *config.Config) { c.Node.Workers.MemoryBudget = 16 << 20 }))
	plain := e.visitor("plain")
	for name, shakeHands := range map[string]func(*tls.Config){
		"TCP": func(security *tls.Config) {
			require.NoError(t, tls.Client(dial(t, e.Listeners().HTTPS), security).HandshakeContext(deadline(t)))
		},
		"QUIC": func(security *tls.Config) {
			security.NextProtos = []string{http3.NextProtoH3}
			conn, err := quic.DialAddr(deadline(t), e.Listeners().HTTPS, security, nil)
			require.NoError(t, err)
			require.NoError(t, conn.CloseWithError(0, ""))
		},
	} {
		plain.read("/")
		eventually(t, func() bool { return plain.getHost("blog.example").StatusCode == http.StatusOK && !e.worker().Loaded })
		before := e.worker()
		shakeHands(insecure("blog.example"))
		assert.False(t, e.worker().Loaded, name)
		shakeHands(insecure("shop.example"))
		assert.Equal(t, before.ColdStarts+1, e.worker().ColdStarts, name)
		assert.Equal(t, before.Requests, e.worker().Requests, name)
	}
}

func TestAScriptCannotFloodTheLog(t *testing.T) {
	t.Parallel()
	var messages lockedBuffer
	e := front(t, says(""), logTo(&messages), withWorker(t, `for (let i = 0; i < 50; i++) console.log("one\ntwo"); if (url.search) throw new Error("at last"); return new Response("")`))
	for range 10 {
		e.visitor("plain").read("/")
	}
	e.visitor("plain").read("/?throw")
	assert.Positive(t, e.Status().Workers.Unlogged)
	assert.Contains(t, messages.String(), `text="one\ntwo"`)
	assert.Contains(t, messages.String(), "at last", "its chatter does not crowd out its errors")
}
