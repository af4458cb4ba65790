package cache

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/foreshore-go/foreshore/cache/internal/object"
	"github.com/foreshore-go/foreshore/cache/internal/rfc"
	"github.com/foreshore-go/foreshore/cache/internal/splice"
	"github.com/foreshore-go/foreshore/cache/internal/store"
)

// receiver is the writer that a fill's response is written to. Like net/http's, it does nothing
// with a head until there is a body, a flush or an end.
type receiver struct {
	fill      *fill
	header    http.Header
	status    int
	pending   http.Header // the header as it was at WriteHeader
	isDecided bool
	declared  int64 // or -1
	written   int64
	leader    http.ResponseWriter // once it has taken over
	err       error
}

func (w *receiver) Header() http.Header { return w.header }

// Unwrap returns nil while the response is not one client's alone.
func (w *receiver) Unwrap() http.ResponseWriter { return w.leader }

func (w *receiver) WriteHeader(status int) {
	switch {
	case w.status != 0:
	case status >= http.StatusOK:
		w.status, w.pending = status, canonical(w.header)
	default:
		select {
		case w.fill.interim <- interim{status, w.header.Clone()}:
		default: // they are only hints
		}
	}
}

// canonical copies a header, in which a handler may have set "set-cookie" directly.
func canonical(h http.Header) http.Header {
	clean := make(http.Header, len(h))
	for name, values := range h {
		if name = http.CanonicalHeaderKey(name); clean[name] != nil {
			values = slices.Concat(clean[name], values)
		}
		clean[name] = values
	}
	return clean
}

func (w *receiver) Write(data []byte) (int, error) {
	f := w.fill
	w.decide(data)
	switch {
	case len(data) == 0:
		return 0, nil
	case w.declared >= 0 && w.written+int64(len(data)) > w.declared:
		if w.status == http.StatusNoContent || w.status == http.StatusNotModified {
			return 0, http.ErrBodyNotAllowed
		}
		w.err = http.ErrContentLength
	}
	if w.err != nil {
		return 0, w.err
	}
	w.written += int64(len(data))
	if w.leader == nil && f.outcome == spooling {
		if f.noteProgress(); f.spool.Append(data) {
			return len(data), nil
		}
		f.overflowed.Store(true)
		w.markUnstorable()
		f.x.cache.fills.remove(f)
		f.spool.End(store.ErrUnavailable)
		if w.awaitLeader(); w.err != nil {
			return 0, w.err
		}
	}
	return w.leader.Write(data)
}

func (w *receiver) Flush() { _ = w.FlushError() }

func (w *receiver) FlushError() error {
	if w.decide(nil); w.leader != nil {
		return splice.Flush(w.leader)
	}
	return w.err
}

func (w *receiver) awaitLeader() {
	select {
	case w.leader = <-w.fill.takeOver:
	case <-w.fill.leaderGone:
		w.err = context.Canceled
		w.fill.cancel()
	}
}

// isWhole reports whether the handler, which has returned, wrote all that it meant to.
func (w *receiver) isWhole() bool {
	if w.fill.outcome == unstorable {
		return true // as good as without a cache
	}
	return w.err == nil && (w.written == w.declared || w.declared < 0 && w.fill.x.r.Context().Err() == nil)
}

// breakOff tells the readers that no more will come.
func (w *receiver) breakOff() {
	f := w.fill
	f.x.cache.fills.shut(f)
	cancelled := f.x.r.Context().Err() != nil
	switch {
	case !w.isDecided:
		if w.isDecided = true; !cancelled {
			f.outcome = crashed
		}
		close(f.decided)
	case f.spool != nil && cancelled:
		f.spool.End(store.ErrUnavailable)
	case f.spool != nil:
		f.spool.End(errBrokenOff)
	}
}

// decide settles the fill's outcome, given the start of the body.
func (w *receiver) decide(start []byte) {
	if w.isDecided {
		return
	}
	w.WriteHeader(http.StatusOK)
	f, h := w.fill, w.pending
	if _, typed := h["Content-Type"]; !typed && w.status != http.StatusNotModified {
		// Guessed once, as net/http would, and not from each range that is served.
		if h["Content-Type"] = nil; len(start) > 0 && len(h["Content-Encoding"]) == 0 {
			h["Content-Type"] = []string{http.DetectContentType(start)}
		}
	}
	if w.declared = rfc.ContentLength(h); w.status == http.StatusNoContent || w.status == http.StatusNotModified {
		w.declared = 0
	}
	f.status, f.header = w.status, h
	f.noteProgress()
	switch {
	case f.x.r.Context().Err() != nil:
		w.err = context.Canceled
	case w.status == http.StatusNotModified && f.stale != nil:
		f.outcome = w.confirm()
	default:
		f.outcome = w.admit()
	}
	if f.outcome != spooling {
		f.x.cache.fills.remove(f)
	}
	w.isDecided = true
	close(f.decided)
	if f.outcome == unstorable {
		w.awaitLeader()
	}
}

// describe makes a head from a header that it may change. It reports whether that may be stored.
func (w *receiver) describe(status int, h http.Header) (*object.Head, bool) {
	f := w.fill
	response := rfc.Response{Status: status, Header: h, Requested: f.began, Received: time.Now()}
	freshness, storable := rfc.Assess(f.asked, response, f.x.terms.Overrides)
	if !storable && f.stale == nil {
		return nil, false
	}
	rfc.RemoveUnstorable(h)
	if f.firstHand = rfc.TakePersonal(h); len(h["Age"]) > 0 {
		f.firstHand["Age"] = h["Age"]
	}
	if len(h["Date"]) == 0 {
		h["Date"] = []string{response.Received.UTC().Format(http.TimeFormat)}
	}
	if storable {
		if head, ok := object.NewHead(f.key(), f.x.partition, f.asked, response, freshness); ok {
			return head, true
		}
	}
	freshness.Received = response.Received
	return &object.Head{Status: status, Freshness: freshness, Fields: object.FieldsOf(h), Validators: rfc.ValidatorsOf(h)}, false
}

func (w *receiver) admit() outcome {
	f, c := w.fill, w.fill.x.cache
	if rfc.IsError(w.status) && f.stale != nil && f.stale.Head.CoversError(time.Now(), &f.x.wish) {
		return unstorable // even if it could be stored: the stale response is worth more
	}
	head, storable := w.describe(w.status, maps.Clone(w.pending))
	if storable {
		f.spool = c.store.NewSpool(w.declared)
	}
	if f.spool == nil {
		w.markUnstorable()
		return unstorable
	}
	f.head, f.shareable = head, c.fills.describe(f, head)
	return spooling
}

// markUnstorable spares later requests a wait, unless the response says nothing about the resource.
func (w *receiver) markUnstorable() {
	f, c := w.fill, w.fill.x.cache
	if w.status >= http.StatusInternalServerError || w.status == http.StatusTooManyRequests {
		return
	}
	x := f.x
	x.r = &http.Request{Header: f.asked}
	// Any other error may be the request's own fault, which must not cost the others their response.
	superseded := w.status < http.StatusBadRequest || w.status == http.StatusNotFound || w.status == http.StatusGone
	if c.unstorable.Set(x.markKey(), time.Now()); f.stale != nil && superseded && !f.isAuthorised() {
		c.store.Remove(f.stale)
	}
}

// confirm applies a 304 to the stale response.
func (w *receiver) confirm() outcome {
	f, c := w.fill, w.fill.x.cache
	if !f.stale.Head.ConfirmedBy(w.pending) {
		c.store.Remove(f.stale)
		return void
	}
	h := f.stale.Head.Header()
	rfc.Update(h, w.pending)
	head, storable := w.describe(f.stale.Head.Status, h)
	if f.head = head; !storable {
		w.markUnstorable()
	} else if f.shareable = c.fills.describe(f, head); f.shareable {
		f.unlessPurged(func() { c.store.Freshen(f.stale, head) })
	}
	return confirmed
}
