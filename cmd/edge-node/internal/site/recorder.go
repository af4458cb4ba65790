package site

import (
	"bufio"
	"errors"
	"maps"
	"net"
	"net/http"
	"time"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/bots"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/origin"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/upstream"
)

// recorder notes what a request was answered with.
type recorder struct {
	http.ResponseWriter
	start     time.Time
	status    int
	bytes     int64
	cause     origin.Cause
	requestID string // of a request that failed
	rule      string // that is the cause
	simulated string // a flood rule or a limit that it matched, and was let through by
	bot       bots.Assessment
	cached    bool // it went through the cache, which wrote the end of Cache-Status
	outcome   cacheOutcome
	visit     *visit // nil unless it reached a Worker
	depth     int    // of the last block that the request entered
	hadPanic  bool
	returned  bool // the chain did not panic
}

func (r *recorder) Unwrap() http.ResponseWriter { return r.ResponseWriter }

func (r *recorder) WriteHeader(status int) {
	if r.status == 0 && status >= http.StatusOK {
		r.noteHead(status)
		r.status = status
	}
	r.ResponseWriter.WriteHeader(status)
}

func (r *recorder) noteHead(status int) {
	h := r.Header()
	if r.visit != nil {
		r.visit.conclude(r, status)
	}
	if cause := h[origin.CauseField]; len(cause) > 0 {
		r.cause, r.requestID = origin.Cause(cause[0]), h.Get(requestIDField)
		delete(h, origin.CauseField)
	}
	delete(h, upstream.ServedByField) // a stored response can outlast the site's cookie
	if !r.cached {
		return
	}
	if r.outcome = outcomeOf(h["Cache-Status"]); r.outcome == cancelled {
		r.outcome = miss
		refuse(r, origin.ClientGone)
	}
}

func (r *recorder) Write(data []byte) (int, error) {
	if r.status == 0 {
		r.status = http.StatusOK
	}
	n, err := r.ResponseWriter.Write(data)
	if r.bytes += int64(n); err != nil && r.cause == "" && !errors.Is(err, http.ErrBodyNotAllowed) {
		r.cause = origin.ClientGone
	}
	return n, err
}

func (r *recorder) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffered, err := http.NewResponseController(r.ResponseWriter).Hijack()
	if err == nil {
		r.status = http.StatusSwitchingProtocols
	}
	return conn, buffered, err
}

// startAgain drops the fields that a block had set when it panicked.
func (r *recorder) startAgain() {
	maps.DeleteFunc(r.Header(), func(name string, _ []string) bool { return name != "Alt-Svc" })
	r.cached, r.visit, r.hadPanic = false, nil, true
}

// answerPanic gives a block's panic an error page if there is still time. It returns what to go on panicking with.
func (r *recorder) answerPanic(panicValue any) any {
	if panicValue != errContained { //nolint:errorlint // it is never wrapped
		return panicValue
	}
	if panicValue = http.ErrAbortHandler; r.status == 0 {
		r.startAgain()
		refuse(r, panicked)
		panicValue, r.returned = nil, true
	}
	r.cause, r.hadPanic = panicked, true
	return panicValue
}

// settle gives a status to a request that ended without one, and a cause to one that panicked.
func (r *recorder) settle(request *http.Request, panicValue any) {
	switch err, _ := panicValue.(error); {
	case r.returned || r.cause != "":
	case !errors.Is(err, http.ErrAbortHandler):
		r.cause = panicked
	case request.Context().Err() != nil:
		r.cause = origin.ClientGone
	default: // the cache has passed on that a body broke off
		r.cause = origin.BadResponse
	}
	switch {
	case r.status != 0:
	case r.returned:
		r.status = http.StatusOK
	case r.cause == origin.ClientGone:
		r.status = statusClientGone
	default:
		r.status = http.StatusInternalServerError
	}
}

// recorderUnder looks through any writers that wrap a recorder. It returns nil if there is none.
func recorderUnder(w http.ResponseWriter) *recorder {
	switch w := w.(type) {
	case *recorder:
		return w
	case interface{ Unwrap() http.ResponseWriter }:
		return recorderUnder(w.Unwrap())
	}
	return nil
}

func noteFailure(w http.ResponseWriter, cause origin.Cause) (requestID string) {
	requestID = newRequestID()
	if rec := recorderUnder(w); rec != nil {
		rec.cause, rec.requestID = cause, requestID
	}
	return requestID
}
