package workers_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/foreshore-go/foreshore/workers"
)

// holding keeps so many MiB while it runs then.
func holding(name string, mebibytes int, then string) workers.Script {
	return workers.Script{Name: name, Limits: workers.Limits{MemoryBytes: 1 << 30, CPUTime: 5 * time.Minute, WallTime: time.Hour}, Source: handling(fmt.Sprintf(`
		if (request.url.endsWith("/light")) return new Response("light");
		const held = new Uint8Array(%d << 20);
		%s;
		return new Response(String(held.length >> 20))`, mebibytes, then))}
}

func TestTheLargestWorkerAtWorkIsStoppedAtTheCeiling(t *testing.T) {
	for name, then := range map[string]string{"waiting": "await fetch(request)", "computing": "for (;;);"} {
		t.Run(name, func(t *testing.T) {
			f, g := newFixture(t, workers.Options{MemoryBytes: 128 << 20}), newGate()
			large, small := f.load(holding("large", 200, then)), f.load(holding("small", 80, "await fetch(request)"))
			stopped := g.ask(large, "/")
			eventually(t, "a Worker at work is counted", func() bool { return large.Stats().MemoryBytes > 200<<20 })
			spared := g.ask(small, "/")
			(<-stopped).mustHave(t, 503, "short of memory")
			close(g.open)
			(<-spared).mustBe(t, 200, "80")
			assert.Less(t, f.Stats().MemoryBytes, int64(128<<20))

			f.waitForLog("and this one the most")
			get(large, "/light").mustBe(t, 200, "light")
			assert.False(t, large.Stats().Apart)
			assert.Zero(t, f.Stats().Replacements)
		})
	}
}

func TestAWorkerAtWorkEvictsIdleOnesFirst(t *testing.T) {
	f, g := newFixture(t, workers.Options{MemoryBytes: 16 << 20}), newGate()
	idle, busy := f.load(holding("idle", 1, "")), f.load(holding("busy", 100, "await fetch(request)"))
	answered := g.ask(busy, "/")
	eventually(t, "the idle one is evicted", func() bool { return !idle.Loaded() })
	close(g.open)
	(<-answered).mustBe(t, 200, "100")
}

func TestAWorkerThatIsStoppedInsideABuiltinKeepsItsCPUTime(t *testing.T) {
	skipIfShort(t)
	f, g := newFixture(t, workers.Options{MemoryBytes: 128 << 20}), newGate()
	large := f.load(holding("large", 200, "await fetch(request); Array.prototype.reverse.call({ length: 2 ** 50 })"))
	small := f.load(holding("small", 80, "await fetch(request)"))
	filled := newGate() // so that it is not stopped before it has reached the builtin
	stopped := filled.ask(large, "/")
	<-filled.entered
	close(filled.open)
	spared := g.ask(small, "/")
	(<-stopped).mustHave(t, 503, "short of memory")
	assert.Never(t, func() bool { return f.Stats().Replacements > 0 }, 4*time.Second, 50*time.Millisecond)
	close(g.open)
	(<-spared).mustBe(t, 200, "80")
}

func TestMemoryThatIsGivenBackIsHeldAgainstNobody(t *testing.T) {
	skipIfShort(t)
	for name, giveBack := range map[string]func(*testing.T, *workers.Worker){
		"by closing":    func(t *testing.T, w *workers.Worker) { assert.NoError(t, w.Close()) },
		"by the script": func(t *testing.T, w *workers.Worker) { get(w, "/free").mustBe(t, 200, "done") },
	} {
		t.Run(name, func(t *testing.T) {
			f, g := newFixture(t, workers.Options{}), newGate()
			large := f.load(workers.Script{Name: "large", Limits: workers.Limits{MemoryBytes: 1 << 30, CPUTime: time.Minute}, Source: handling(`
				for (let i = 0; i < 2e6; i++); // long enough for the watchdog to look
				globalThis.held = request.url.endsWith("/free") ? null : new Uint8Array(700 << 20);
				return new Response("done")`)})
			busy := f.load(workers.Script{Name: "busy", Limits: workers.Limits{CPUTime: 2 * time.Second}, Source: handling(`await fetch(request); for (;;);`)})
			get(large, "/").mustBe(t, 200, "done")
			computed := g.ask(busy, "/")
			<-g.entered
			close(g.open)
			time.Sleep(300 * time.Millisecond)
			giveBack(t, large)
			(<-computed).mustHave(t, 503, "CPU time limit")
		})
	}
}
