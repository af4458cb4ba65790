package workers_test

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/workers"
)

func TestAScriptThatDoesNotLoadSaysWhereAndWhy(t *testing.T) {
	f := newFixture(t, workers.Options{})
	for name, c := range map[string]struct {
		source       string
		line, column int
		message      string
	}{
		"syntax":           {"export default {\n  fetch() { return new Response(;) }\n}", 2, 33, "SyntaxError"},
		"CRLF and a BOM":   {"\ufeffexport default {\r\n  fetch() { return new Response(;) }\r\n}", 2, 33, "SyntaxError"},
		"throws":           {"\n\nthrow new RangeError('no tide')", 3, 21, "RangeError: no tide"},
		"throws a secret":  {"throw 'key tide-table-77'", 0, 0, "key [secret]"},
		"no handler":       {"export default {}", 0, 0, "no fetch handler"},
		"empty":            {"", 0, 0, "no fetch handler"},
		"service worker":   {"addEventListener('fetch', () => {})", 1, 1, "'addEventListener' is not defined"},
		"import":           {"import fs from 'node:fs'", 0, 0, `importing "node:fs" is not supported`},
		"I/O":              {"await fetch('https://shop.example/')", 1, 12, "not at the top level"},
		"never ends":       {"await new Promise(() => {})", 0, 0, "never ended"},
		"endless loop":     {"for (;;);", 0, 0, "CPU time"},
		"memory":           {"new ArrayBuffer(2e8)", 0, 0, "bytes of memory"},
		"another encoding": {"// caf\xe9", 1, 7, "not UTF-8"},
	} {
		_, err := f.Load(t.Context(), workers.Script{File: "shop.js", Source: []byte(c.source), Secrets: map[string]string{"KEY": "tide-table-77"}})
		var problem *workers.ScriptError
		if assert.ErrorAs(t, err, &problem, name) {
			assert.Equal(t, []int{c.line, c.column}, []int{problem.Line, problem.Column}, name)
			assert.Contains(t, problem.Message, c.message, name)
		}
	}
	assert.Zero(t, f.Stats().Loaded)
	assert.Zero(t, f.Stats().Replacements)
}

func TestBadSettingsAreRefusedByName(t *testing.T) {
	f := newFixture(t, workers.Options{})
	for cause, script := range map[string]workers.Script{
		"the limit is 10485760": {Source: make([]byte, workers.MaxScriptBytes+1)},
		"MemoryBytes":           {Limits: workers.Limits{MemoryBytes: 1000}},
		"CPUTime":               {Limits: workers.Limits{CPUTime: -time.Second}},
		"StackDepth":            {Limits: workers.Limits{StackDepth: 1e6}},
		`"A" is in env twice`:   {Variables: map[string]string{"A": ""}, Secrets: map[string]string{"A": ""}},
		`"K" is nil`:            {KV: map[string]workers.KV{"K": nil}},
	} {
		_, err := f.Load(t.Context(), script)
		assert.ErrorContains(t, err, cause)
	}
	_, err := workers.New(workers.Options{Processes: 65})
	assert.ErrorContains(t, err, "Processes")
}

func TestAnExceptionGivesAPlainPageAndALogEntryWithTheStack(t *testing.T) {
	f := newFixture(t, workers.Options{})
	w := f.load(workers.Script{File: "shop.js", Secrets: map[string]string{"KEY": "tide-table-77"}, Source: handling(
		`function price() { throw new Error("<b>\nno " + env.KEY) }
		 price()`)})
	get(w, "/").mustBe(t, 500, "This site's Worker threw an exception.")
	log := f.log.String()
	assert.Contains(t, log, `Error: <b>\nno [secret]`)
	assert.Contains(t, log, "at price (shop.js:2:")
	assert.Equal(t, 1, strings.Count(log, "\n"))
	assert.EqualValues(t, 1, w.Stats().Exceptions)
}

func TestWhatIsNotSupportedThrowsAnErrorThatNamesIt(t *testing.T) {
	f := newFixture(t, workers.Options{})
	for use, name := range map[string]string{
		`caches.default`:                                     "caches",
		`new HTMLRewriter()`:                                 "HTMLRewriter",
		`new FormData()`:                                     "FormData",
		`new WebSocketPair()`:                                "WebSocketPair",
		`WebAssembly.compile()`:                              "WebAssembly",
		`new Intl.NumberFormat()`:                            "Intl",
		`new Date().toLocaleDateString("en-GB")`:             "toLocaleDateString",
		`ctx.props.name`:                                     "ctx.props",
		`request.cf.country`:                                 "request.cf",
		`request.formData()`:                                 "formData",
		`request.blob()`:                                     "blob",
		`fetch(request, { cf: { cacheTtl: 5 } })`:            "cf option",
		`crypto.subtle.encrypt()`:                            "encrypt",
		`crypto.subtle.importKey("raw", 0, "AES-GCM")`:       "AES-GCM",
		`new TextDecoder("shift_jis")`:                       "shift_jis",
		`new Response("x").body.getReader({ mode: "byob" })`: "byob",
		`import("cloudflare:sockets")`:                       "cloudflare:sockets",
		`env.STORE.put("a", "b")`:                            "STORE.put",
	} {
		w := f.load(workers.Script{KV: map[string]workers.KV{"STORE": store{}}, Source: handling(
			`try { await ` + use + ` } catch (error) { return new Response(error.message, { status: 501 }) }`)})
		get(w, "/").mustHave(t, 501, name)
	}
}

func TestAnotherKindOfHandlerIsNamedInAWarning(t *testing.T) {
	f := newFixture(t, workers.Options{})
	f.load(workers.Script{Source: []byte(`export default { fetch() {}, scheduled() {} }`)})
	f.waitForLog("the scheduled handler is not supported")
}

func TestAScriptThatCanNeverRespondFailsAtOnce(t *testing.T) {
	f := newFixture(t, workers.Options{})
	for _, body := range []string{`await new Promise(() => {})`, `return "text"`, ``} {
		w := f.load(workers.Script{Limits: workers.Limits{WallTime: time.Hour}, Source: handling(body)})
		get(w, "/").mustHave(t, 500, "no usable response")
	}
}

func TestWallTimeEndsAScriptThatWaits(t *testing.T) {
	f := newFixture(t, workers.Options{})
	w := f.load(workers.Script{Limits: workers.Limits{WallTime: 50 * time.Millisecond}, Source: handling(`await scheduler.wait(1e9)`)})
	get(w, "/").mustHave(t, 504, "in time")
}

func TestPassThroughOnExceptionGivesTheRequestToTheNextHandler(t *testing.T) {
	f := newFixture(t, workers.Options{})
	w := f.load(workers.Script{Limits: workers.Limits{CPUTime: 50 * time.Millisecond}, Source: handling(`
		ctx.passThroughOnException();
		while (request.url.endsWith("/loop"));
		throw new Error("broken")`)})
	get(w, "/page").mustBe(t, 200, "origin /page")
	assert.Contains(t, f.log.String(), "Error: broken")
	// Or a visitor who can make a guard slow could walk past it.
	get(w, "/loop").mustHave(t, 503, "CPU time")
}

func TestWaitUntilOutlastsTheResponse(t *testing.T) {
	f, g := newFixture(t, workers.Options{}), newGate()
	w := f.load(workers.Script{Source: handling(`
		ctx.waitUntil(fetch("http://shop.example/late").then((r) => r.text()).then((text) => console.log("got %s", text, { n: [1] })));
		ctx.waitUntil(Promise.reject(new Error("spilt")));
		Promise.reject(new Error("stray"));
		setTimeout(() => console.log("too late"), 1e6);
		return new Response("early")`)})
	(<-g.ask(w, "/")).mustBe(t, 200, "early")
	assert.Equal(t, "/late", <-g.entered)
	close(g.open)
	f.waitForLog("got origin /late { n: [ 1 ] }")
	assert.Contains(t, f.log.String(), "Uncaught (in waitUntil) Error: spilt")
	assert.Contains(t, f.log.String(), "Uncaught (in promise) Error: stray")
}

func TestNoByteInAHeaderCanForgeAnother(t *testing.T) {
	w := newFixture(t, workers.Options{}).load(workers.Script{Source: handling(`return Response.json([...request.headers])`)})
	r := httptest.NewRequest(http.MethodGet, "/", nil)
	r.Header["A"] = []string{"1\x80", "2\nb\n3", "4\xe2"}
	ask(w.Handler(nil), r).mustBe(t, 200, `[["a","1`+"\ufffd, 2 b 3, 4\ufffd"+`"],["host","example.com"]]`)
}

func TestConsoleOutputIsBounded(t *testing.T) {
	f := newFixture(t, workers.Options{})
	w := f.load(workers.Script{Source: handling(`console.log("x".repeat(1e6)); for (let i = 0; i < 1000; i++) console.log(i); return new Response()`)})
	get(w, "/").mustBe(t, 200, "")
	assert.Equal(t, 257, strings.Count(f.log.String(), "\n"))
	assert.Contains(t, f.log.String(), "further lines are dropped")
	assert.Less(t, len(f.log.String()), 64<<10)
}

func TestASecretIsNotLoggedEvenWhereALineIsCut(t *testing.T) {
	f := newFixture(t, workers.Options{})
	w := f.load(workers.Script{Secrets: map[string]string{"KEY": "tide-table\n\"<77>\""}, Source: handling(
		`const line = "x".repeat(8180) + env.KEY; console.log(line); console.log(JSON.stringify(env)); throw line`)})
	get(w, "/").mustHave(t, 500, "exception")
	assert.Equal(t, 2, strings.Count(f.log.String(), "x…"))
	assert.NotContains(t, f.log.String(), "tide")
}

func TestAVisitorsURLCannotUseUpAnHonestScriptsTime(t *testing.T) {
	skipIfShort(t)
	w := newFixture(t, workers.Options{}).load(workers.Script{Source: handling(`
		const text = await request.text(), url = new URL("https://shop.example/");
		for (const use of [() => new URL(text), () => new URL(text, url), ...["pathname", "host", "username", "search", "hash"].map((part) => () => { url[part] = text })]) {
			try { use() } catch {}
		}
		return new Response("parsed")`), Limits: workers.Limits{CPUTime: 5 * time.Second}})
	for _, start := range []string{"http://a/|", "http://", "ht\ttp:", "//", "x:", "http://a/?", "http://a/#", "http://[", "http://a:"} {
		for _, unit := range []string{"/a", "a@", "a", "é.", "1"} {
			text := start + strings.Repeat(unit, 120_000/len(unit)) + "@b/"
			ask(w.Handler(nil), httptest.NewRequest(http.MethodPost, "/", strings.NewReader(text))).mustBe(t, 200, "parsed")
		}
	}
}

func TestGarbageInCyclesDoesNotCountAgainstTheMemoryLimit(t *testing.T) {
	f := newFixture(t, workers.Options{})
	w := f.load(workers.Script{Limits: workers.Limits{MemoryBytes: 8 << 20, CPUTime: time.Minute}, Source: handling(`
		const live = new Uint8Array(6 << 20);
		for (let i = 0; i < 2e5; i++) { const knot = {}; knot.self = knot }
		for (let i = 0; i < 5e4; i++) { new Promise(() => {}).then(() => {}); await 0 }
		return new Response(String(live.length))`)})
	get(w, "/").mustBe(t, 200, "6291456")
}

func TestRequestsLeaveNothingBehindInTheHeap(t *testing.T) {
	skipIfShort(t)
	f := newFixture(t, workers.Options{})
	w := f.load(workers.Script{KV: map[string]workers.KV{"STORE": store{"a": "1"}}, Source: handling(`
		setTimeout(() => {}, 1e6);
		env.STORE.get("left unanswered");
		await crypto.subtle.digest("SHA-256", new TextEncoder().encode(new URL(request.url).href + await env.STORE.get("a")));
		return new Response((await fetch(request)).body.pipeThrough(new TransformStream()))`)})
	serve := func() int64 {
		for range 600 {
			get(w, "/").mustBe(t, 200, "origin /")
		}
		return w.Stats().MemoryBytes
	}
	before := serve()
	serve()
	serve()
	assert.Less(t, serve()-before, int64(256<<10))
	assert.EqualValues(t, 1, w.Stats().ColdStarts)
}

type store map[string]string

func (s store) Get(_ context.Context, key string) ([]byte, bool, error) {
	if key == "broken" {
		return nil, false, errors.New("disk /dev/secret failed")
	}
	value, found := s[key]
	return []byte(value), found, nil
}

func (s store) List(_ context.Context, prefix, after string, limit int) ([]string, error) {
	keys := slices.DeleteFunc(slices.Sorted(maps.Keys(s)), func(key string) bool { return !strings.HasPrefix(key, prefix) || key <= after })
	return keys[:min(limit, len(keys))], nil
}

func TestAKVBindingIsReadAndListed(t *testing.T) {
	f := newFixture(t, workers.Options{})
	kv := store{"zone/a": `{"days":2}`, "zone/é": "", "zone/z": "z", "large": string(bytes.Repeat([]byte("x"), 1<<20))}
	w := f.load(workers.Script{KV: map[string]workers.KV{"STORE": kv}, Source: handling(`
		const { STORE } = env, first = await STORE.list({ prefix: "zone/", limit: 2 }), rest = await STORE.list({ prefix: "zone/", cursor: first.cursor });
		return Response.json([
			await STORE.get("zone/a", "json"), await STORE.get("zone/é"), await STORE.get("none"), (await STORE.get("large", { type: "arrayBuffer" })).byteLength,
			first.keys, first.list_complete, rest.keys, rest.list_complete, await STORE.get("broken").catch((error) => error.message),
		])`)})
	got := get(w, "/")
	require.Equal(t, 200, got.status)
	assert.JSONEq(t, `[{"days":2}, "", null, 1048576, [{"name":"zone/a"},{"name":"zone/z"}], false, [{"name":"zone/é"}], true, "the KV store could not be read"]`, got.body)
}
