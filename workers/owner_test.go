package workers_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"
	"time"

	"github.com/foreshore-go/foreshore/workers"
)

type visitorKey struct{}

// A crowd is visitors who all wait for one promise, as in a script that keeps a lookup in a global.
type crowd struct {
	*fixture
	gate    *gate
	handler http.Handler
}

// newCrowd takes the rest of the handler, after lookup() has been defined and the visitor logged.
func newCrowd(t *testing.T, limits workers.Limits, body string) *crowd {
	c := &crowd{fixture: newFixture(t, workers.Options{}), gate: newGate()}
	w := c.load(workers.Script{Limits: limits, Source: append([]byte("let shared;\n"), handling(`
		const lookup = () => fetch("http://shop.example/shared").then((r) => r.text());
		console.log("waiting", request.url + ".");`+body)...)})
	c.handler = w.Handler(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/shared" {
			c.gate.ServeHTTP(rw, r)
			return
		}
		_, _ = io.WriteString(rw, r.URL.Path+" as "+r.Context().Value(visitorKey{}).(string))
	}))
	return c
}

func (c *crowd) join(ctx context.Context, visitor string) <-chan answer {
	result := make(chan answer, 1)
	r := httptest.NewRequestWithContext(context.WithValue(ctx, visitorKey{}, visitor), http.MethodGet, "http://shop.example/"+visitor, nil)
	go func() { result <- ask(c.handler, r) }()
	c.waitForLog("waiting http://shop.example/" + visitor + ".")
	return result
}

func TestEachRequestGoesOnAsItselfWhoeverWakesIt(t *testing.T) {
	for name, wait := range map[string]string{
		"await":     `await (shared ??= lookup()); return fetch(request.url)`,
		"then":      `return (shared ??= lookup()).then(() => fetch(request.url))`,
		"all":       `await Promise.all([shared ??= lookup()]); return fetch(request.url)`,
		"catch":     `try { await (shared ??= lookup().then(() => { throw 1 })) } catch { return fetch(request.url) }`,
		"subclass":  `await (shared ??= (class extends Promise {}).resolve(lookup())); return fetch(request.url)`,
		"polyfill":  `Promise.prototype.constructor = Promise; await (shared ??= lookup()); return fetch(request.url)`,
		"generator": `for await (const _ of (async function* () { await (shared ??= lookup()); yield })()) return fetch(request.url)`,
	} {
		t.Run(name, func(t *testing.T) {
			c := newCrowd(t, workers.Limits{}, wait)
			leaving, leave := context.WithCancel(t.Context())
			first, gone := c.join(t.Context(), "first"), c.join(leaving, "gone")
			leave()
			<-gone
			last := c.join(t.Context(), "last")
			close(c.gate.open)
			(<-first).mustBe(t, 200, "/first as first")
			(<-last).mustBe(t, 200, "/last as last")
		})
	}
}

func TestACallbackCannotFetchAnotherVisitorsRequest(t *testing.T) {
	c := newCrowd(t, workers.Limits{}, `
		if (!shared) { shared = []; lookup().then(() => shared.reverse().forEach((wake) => wake())) }
		return { then(answer) { shared.push(() => answer(fetch(request).catch((error) => new Response(error.message)))) } }`)
	first, second := c.join(t.Context(), "first"), c.join(t.Context(), "second")
	close(c.gate.open)
	(<-first).mustBe(t, 200, "/first as first")
	(<-second).mustHave(t, 200, "on behalf of a different request")
}

func TestRequestsThatWakeTogetherEachPayForThemselves(t *testing.T) {
	c := newCrowd(t, workers.Limits{CPUTime: 200 * time.Millisecond}, `
		await (shared ??= lookup());
		for (let i = 0; i < 1e5; i++);
		return new Response("done")`)
	var all []<-chan answer
	for i := range 200 {
		all = append(all, c.join(t.Context(), strconv.Itoa(i)))
	}
	close(c.gate.open)
	for _, result := range all {
		(<-result).mustBe(t, 200, "done")
	}
}

func TestALoopThatRetriesEndsWithItsRequest(t *testing.T) {
	w := newFixture(t, workers.Options{}).load(workers.Script{Source: append([]byte("let served = 0;\n"), handling(`
		(async () => { for (;;) await fetch(request).catch(() => {}) })();
		return new Response(String(++served))`)...)})
	get(w, "/").mustBe(t, 200, "1")
	get(w, "/").mustBe(t, 200, "2")
}
