package workers

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/foreshore-go/foreshore/workers/internal/wire"
)

// Handler answers requests with the script. Its fetches to its own host go to next, as does the
// request itself if the script throws after ctx.passThroughOnException, unless some of its body has
// been used by then. A nil next answers 404.
//
// Those fetches are new requests with the visitor's address and the values of its context. Several
// may run at once, and one under ctx.waitUntil may outlast the visitor's request.
//
// An exception gives 500, a limit or a lost sandbox 503, and WallTime 504. A failure in the middle
// of a body panics with [http.ErrAbortHandler], so that the visitor does not take half for whole.
func (w *Worker) Handler(next http.Handler) http.Handler {
	if next == nil {
		next = http.NotFoundHandler()
	}
	return http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) { w.serve(rw, r, next) })
}

func (w *Worker) serve(rw http.ResponseWriter, r *http.Request, next http.Handler) {
	w.counters.requests.Add(1)
	deadline := time.NewTimer(w.script.Limits.WallTime)
	defer deadline.Stop()
	x := newExchange(w, r, next)
	defer x.visitorLeft()

	result := x.await(r, deadline.C)
	switch f := result.failure; {
	case result.response != nil:
		x.deliver(rw, r, result.response)
	case f == nil:
		rw.WriteHeader(http.StatusServiceUnavailable) // to nobody, unless it was a deadline that ended the context
	case f.cause == wire.ExceptionToPass && x.upload.reclaim():
		w.report(f, &x.visit)
		next.ServeHTTP(rw, r)
	default:
		w.report(f, &x.visit)
		x.upload.abandon(rw, r)
		status, message := f.page()
		w.script.ErrorPage(rw, r, status, message)
	}
}

// await hands the request to the script. Its outcome is empty if the visitor left first.
func (x *exchange) await(r *http.Request, deadline <-chan time.Time) outcome {
	w := x.worker
	request, f := x.requestMessage(r)
	if f != nil {
		return outcome{failure: f}
	}
	in, err := w.runtime.acquire(w)
	if err != nil {
		f, _ = errors.AsType[*failure](err)
		return outcome{failure: cmp.Or(f, &failure{cause: wire.Lost, detail: err.Error()})}
	}
	select {
	case <-in.ready:
		if f = in.failure; f == nil {
			f = x.start(in, request)
		}
	case <-deadline:
		f = x.outOfTime("load")
	case <-r.Context().Done():
		w.runtime.release(in, 0)
		return outcome{}
	}
	if f != nil {
		w.runtime.release(in, 0)
		return outcome{failure: f}
	}
	select {
	case result := <-x.outcome:
		return result
	case <-deadline:
		x.cancelScript(x.outOfTime("respond"))
		return <-x.outcome
	case <-r.Context().Done():
		return outcome{}
	}
}

func (x *exchange) outOfTime(to string) *failure {
	return &failure{cause: wire.OutOfTime, detail: fmt.Sprintf("the script took more than %v to %s", x.worker.script.Limits.WallTime, to)}
}

func (x *exchange) requestMessage(r *http.Request) (*wire.Message, *failure) {
	if err := x.checkLoop(); err != nil {
		return nil, &failure{cause: wire.Loop, detail: err.Error()}
	}
	m := &wire.Message{Kind: wire.Request, Texts: []string{r.Method, x.visit.url}, Data: fieldLines(r)}
	if wire.TextsSize(m.Texts)+len(m.Data) > wire.MaxTexts/2 { // which leaves the script room to add some
		return nil, &failure{cause: wire.TooLarge, detail: "the request's URL and headers are too large"}
	}
	if r.Body != nil && r.Body != http.NoBody && r.ContentLength != 0 && r.Method != http.MethodGet && r.Method != http.MethodHead {
		x.upload = &upload{from: r.Body}
		m.Body = x.hold(&body{reader: x.upload, length: r.ContentLength, announced: r.Trailer})
	}
	return m, nil
}
