package site

import (
	"context"
	"fmt"
	"net/http"
	"sync"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/edgecode"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/origin"
)

// visit is a request that has reached a Worker. The script's fetches run side by side, and may outlast the
// request, so they report here and never touch its recorder.
type visit struct {
	host string
	// isForwarded says that another node runs the Worker, and reports in a field.
	isForwarded bool

	mu        sync.Mutex
	outcome   cacheOutcome // the costliest of the fetches'
	cause     origin.Cause
	requestID string // of the error page that goes with cause
	ownID     string
	hasFailed bool // the script gave no response
}

type visitKey struct{}

// visitOf returns nil unless the request is a Worker's, or has reached one.
func visitOf(ctx context.Context) *visit {
	v, _ := ctx.Value(visitKey{}).(*visit)
	return v
}

// id is what the Worker's error page and its log entries have in common.
func (v *visit) id() string {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.ownID == "" {
		v.ownID = newRequestID()
	}
	return v.ownID
}

func (v *visit) note(outcome cacheOutcome, cause origin.Cause, requestID string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.outcome = max(v.outcome, outcome); cause != "" {
		v.cause, v.requestID = cause, requestID
	}
}

func (v *visit) noteFailure() {
	v.id()
	v.mu.Lock()
	defer v.mu.Unlock()
	v.hasFailed = true
}

// conclude fills in the recorder as the response begins. A script writes what fields it likes, so none is believed.
func (v *visit) conclude(rec *recorder, status int) {
	h := rec.Header()
	if v.isForwarded {
		var outcome cacheOutcome
		_, _ = fmt.Sscan(h.Get(edgecode.ReportField), &outcome, &rec.cause, &rec.requestID) // there may be no cause
		v.note(min(max(outcome, notCached), bypass), "", "")
	}
	delete(h, origin.CauseField)
	delete(h, edgecode.ReportField)
	v.mu.Lock()
	defer v.mu.Unlock()
	// A fetch's failure is the request's only if the script passes its page on.
	if v.cause != "" && h.Get(requestIDField) == v.requestID {
		rec.cause, rec.requestID = v.cause, v.requestID
	}
	if v.hasFailed {
		rec.cause, rec.requestID = workerFailed, v.ownID
	}
	// A script that fails after a hit must not pass for one, which the health of a version may leave out.
	if status < http.StatusInternalServerError || v.outcome > stale {
		rec.outcome = v.outcome
	}
}

// headWatcher goes under a recorder, and is told when that has read the response's head.
type headWatcher struct {
	http.ResponseWriter
	onHead func()
}

func (w headWatcher) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w headWatcher) WriteHeader(status int) {
	if status >= http.StatusOK {
		w.onHead()
	}
	w.ResponseWriter.WriteHeader(status)
}

// serveAside runs a part of a chain under a recorder of its own, which no log and no counter sees.
func serveAside(handler http.Handler, w http.ResponseWriter, r *http.Request, onHead func(*recorder)) {
	rec := new(recorder)
	rec.ResponseWriter = headWatcher{w, func() { onHead(rec) }}
	defer func() {
		if panicValue := rec.answerPanic(recover()); panicValue != nil {
			panic(panicValue)
		}
	}()
	handler.ServeHTTP(rec, r)
}
