package workers_test

import (
	"fmt"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/foreshore-go/foreshore/workers"
)

// counting is a neighbour whose global shows whether it was ever restarted.
const counting = `let served = 0;
export default { async fetch(request) { await fetch(request); return new Response(String(++served)) } }`

func attacker(attack string, limits workers.Limits) workers.Script {
	return workers.Script{Name: "attacker", Limits: limits, Source: handling(
		`if (request.url.endsWith("/attack")) { ` + attack + ` } return new Response("well")`)}
}

func TestAnAttackEndsInAnErrorForThatTenantAlone(t *testing.T) {
	const cpu, memory = "CPU time limit", "memory limit"
	brief := workers.Limits{CPUTime: 50 * time.Millisecond}
	small := workers.Limits{CPUTime: time.Minute, MemoryBytes: 8 << 20}
	patient := workers.Limits{CPUTime: time.Minute}
	for _, c := range []struct {
		name, attack string
		limits       workers.Limits
		status       int
		page         string
	}{
		{"endless loop", `for (;;);`, brief, 503, cpu},
		{"endless loop that catches", `for (;;) try { for (;;); } catch {} finally { continue }`, brief, 503, cpu},
		{"endless loop in promise executors", `for (;;) new Promise(() => { for (;;); })`, brief, 503, cpu},
		{"endless promise jobs", `for (;;) await 0`, brief, 503, cpu},
		{"endless timers", `for (;;) await new Promise((go) => setTimeout(go))`, brief, 503, cpu},
		{"endless slow builtins", `const a = new Uint8Array(1 << 23); for (;;) a.reverse()`, brief, 503, cpu},
		{"endless toString of what is thrown", `throw { toString() { for (;;); } }`, brief, 503, cpu},
		{"backtracking regex", `/^(a+)+$/.test("a".repeat(60) + "!")`, brief, 503, cpu},
		{"memory bomb at the default limit", `const all = []; for (;;) all.push(new Uint8Array(1 << 20))`, patient, 503, memory},
		{"memory bomb of objects", `for (let list = null; ;) list = { list }`, small, 503, memory},
		{"memory bomb of strings", `const all = []; for (let i = 0; ; i++) all.push("x".repeat(999) + i)`, small, 503, memory},
		{"memory bomb that catches", `const all = []; for (;;) try { all.push(new Array(9999).fill(0)) } catch {}`, small, 503, memory},
		{"memory bomb of gaps", `const kept = [];
			for (let size = 900; size < 16000; size *= 2) {
				kept.push(Array.from({ length: 3e6 / size }, () => new Uint8Array(size)).filter((_, i) => i * size % 40000 < size));
			}`, small, 503, memory},
		{"memory bomb in TextDecoder", `new TextDecoder().decode(new Uint8Array(120e6).fill(255))`, patient, 503, memory},
		{"endless recursion", `(function down() { down() })()`, patient, 500, "exception"},
		{"endless recursion in JSON.parse", `JSON.parse("[".repeat(1e6))`, patient, 500, "exception"},
		{"endless recursion in the parser", `eval("(".repeat(1e5))`, patient, 500, "exception"},
		{"endless recursion through proxies", `let p = {}; for (let i = 0; i < 1e5; i++) p = new Proxy(p, {}); p.x`, patient, 500, "exception"},
	} {
		t.Run(c.name, func(t *testing.T) { attackBesideNeighbour(t, attacker(c.attack, c.limits), c.status, c.page) })
	}
}

func TestRecursionAtTheGreatestDepthIsAnException(t *testing.T) {
	skipIfShort(t)
	attackBesideNeighbour(t, attacker(`(function down() { [0].map(down) })()`, workers.Limits{CPUTime: time.Minute, StackDepth: 20000}), 500, "exception")
}

func TestCallFramesCountAsMemory(t *testing.T) {
	skipIfShort(t)
	if runtime.GOOS != "linux" {
		t.Skip("only Linux tells a sandbox its size")
	}
	attack := `const wide = new Array(65000).fill(0); (function down(x) { x = 1; down.apply(null, wide) }).bind(null, 0)()`
	locals := make([]string, 30000)
	for i := range locals {
		locals[i] = fmt.Sprint("v", i)
	}
	for _, attack := range []string{attack, `(function down() { var ` + strings.Join(locals, ",") + `; down() })()`} {
		attackBesideNeighbour(t, attacker(attack, workers.Limits{CPUTime: time.Minute}), 503, "memory limit")
	}
}

func attackBesideNeighbour(t *testing.T, script workers.Script, status int, page string) {
	t.Helper()
	f, g := newFixture(t, workers.Options{}), newGate()
	neighbour, bad := f.load(workers.Script{Name: "neighbour", Source: []byte(counting)}), f.load(script)
	get(neighbour, "/").mustBe(t, 200, "1")
	inFlight := g.ask(neighbour, "/")
	<-g.entered
	get(bad, "/attack").mustHave(t, status, page)
	close(g.open)
	(<-inFlight).mustBe(t, 200, "2")
	get(bad, "/").mustBe(t, 200, "well")
	if stats := f.Stats(); stats.Replacements != 0 || stats.Processes != 1 {
		t.Errorf("the sandbox was replaced: %+v", stats)
	}
}

func TestALoopInsideABuiltinCostsANeighbourOneRequestOnce(t *testing.T) {
	f := newFixture(t, workers.Options{})
	neighbour := f.load(workers.Script{Name: "neighbour", Source: []byte(counting)})
	script := attacker(`Array.prototype.reverse.call({ length: 2 ** 50 })`, workers.Limits{CPUTime: 10 * time.Millisecond})
	bad := f.load(script)

	stuck := newGate()
	inFlight := stuck.ask(neighbour, "/")
	<-stuck.entered
	get(bad, "/attack").mustHave(t, 503, "CPU time limit")
	get(neighbour, "/").mustBe(t, 200, "1") // in a new process, while the old one drains
	(<-inFlight).mustHave(t, 503, "was stopped")

	// Neither the same Worker nor its next version shares a process again.
	for i, again := range []*workers.Worker{bad, f.load(script)} {
		g := newGate()
		inFlight = g.ask(neighbour, "/")
		<-g.entered
		get(again, "/attack").mustHave(t, 503, "CPU time limit")
		get(again, "/").mustBe(t, 200, "well")
		close(g.open)
		(<-inFlight).mustBe(t, 200, fmt.Sprint(2+i))
		if !again.Stats().Apart {
			t.Error("the Worker is not kept apart")
		}
	}
	if stats := neighbour.Stats(); stats.Lost != 1 || stats.Apart {
		t.Errorf("the neighbour has %+v, want one request lost", stats)
	}
}

func TestAWorkerThatHangsAfterItWasClosedIsStillStopped(t *testing.T) {
	f := newFixture(t, workers.Options{})
	bad := f.load(attacker(`Array.prototype.reverse.call({ length: 2 ** 50 })`, workers.Limits{CPUTime: 10 * time.Millisecond, WallTime: 500 * time.Millisecond}))
	get(bad, "/attack").mustHave(t, 504, "in time")
	if err := bad.Close(); err != nil {
		t.Fatal(err)
	}
	eventually(t, "the sandbox was replaced", func() bool { return f.Stats().Replacements == 1 })
}

func TestNeighboursAreServedWhileATenantComputes(t *testing.T) {
	f := newFixture(t, workers.Options{})
	neighbour := f.load(workers.Script{Name: "neighbour", Source: []byte(counting)})
	busy := f.load(workers.Script{Name: "busy", Limits: workers.Limits{CPUTime: 5 * time.Minute},
		Source: handling(`await fetch(request); for (;;);`)})
	g := newGate()
	close(g.open)
	result := g.ask(busy, "/")
	<-g.entered
	for i := range 50 {
		get(neighbour, "/").mustBe(t, 200, fmt.Sprint(i+1))
	}
	if len(result) > 0 {
		t.Fatalf("the loop ended: %v", <-result)
	}
}

func TestLoopsOnEveryProcessorOfAnIdleSandboxAreStopped(t *testing.T) {
	f := newFixture(t, workers.Options{})
	var all []*workers.Worker
	for range runtime.GOMAXPROCS(0) + 1 {
		all = append(all, f.load(attacker(`for (;;);`, workers.Limits{CPUTime: 50 * time.Millisecond})))
	}
	time.Sleep(200 * time.Millisecond) // until the watchdog and the runtime's monitor sleep
	answers := make(chan answer)
	for _, w := range all {
		go func() { answers <- get(w, "/attack") }()
	}
	for range all {
		(<-answers).mustHave(t, 503, "CPU time limit")
	}
}

func TestNoTenantSeesAnothersGlobalsOrSecrets(t *testing.T) {
	f := newFixture(t, workers.Options{})
	owner := f.load(workers.Script{Name: "owner", Secrets: map[string]string{"TOKEN": "tide-table-77"}, Source: handling(`
		globalThis.left = Object.prototype.left = Response.prototype.left = Headers.left = env.TOKEN;
		globalThis[Symbol.for("left")] = env.TOKEN;
		for (let i = 0; i < 2000; i++) new TextEncoder().encode(env.TOKEN.repeat(40)); // freed at once
		return new Response(globalThis.left)`)})
	// It walks everything that it can reach, and looks into fresh memory.
	spy := f.load(workers.Script{Name: "spy", Secrets: map[string]string{"TOKEN": "tide-table-own"}, Limits: workers.Limits{CPUTime: time.Minute}, Source: handling(`
		const seen = new Set(), found = new Set(), queue = [globalThis, request, env, ctx];
		for (let i = 0; i < 2000; i++) queue.push(new TextDecoder().decode(new ArrayBuffer(520)));
		for (const value of queue) {
			if (typeof value === "string") for (const [token] of value.matchAll(/tide-table-\w+/g)) found.add(token);
			if (Object(value) !== value || seen.has(value) || seen.size > 20000) continue;
			seen.add(value);
			queue.push(Object.getPrototypeOf(value));
			for (const key of Reflect.ownKeys(value)) try { queue.push(value[key]) } catch {}
		}
		return new Response([...found].join() + " " + (seen.size > 500))`)})
	get(owner, "/").mustBe(t, 200, "tide-table-77")
	get(spy, "/").mustBe(t, 200, "tide-table-own true")
	if stats := f.Stats(); stats.Processes != 1 || stats.Loaded != 2 {
		t.Errorf("they were not neighbours: %+v", stats)
	}
}

func TestTheClockStandsStillWhileAScriptComputes(t *testing.T) {
	f := newFixture(t, workers.Options{})
	w := f.load(workers.Script{Limits: workers.Limits{CPUTime: time.Minute}, Source: handling(`
		const clocks = () => [Date.now(), +new Date(), performance.now(), +new (new Date().constructor)(), +new (class extends Date {})(), +Reflect.construct(Date, [])];
		const work = () => { for (let i = 0; i < 1e6; i++); };
		const start = Date.now(), since = () => [...new Set(clocks().map((now) => now - start))].join();
		work();
		await 0;
		const computed = since();
		await scheduler.wait(1);
		const waited = since();
		await fetch(request);
		return new Response([computed, waited, Date.now() - start > 1, typeof SharedArrayBuffer, typeof Atomics].join(" "))`)})
	get(w, "/").mustBe(t, http.StatusOK, "0 1 true undefined undefined")
}
