package cache

import (
	"context"
	"net/http"

	"github.com/foreshore-go/foreshore/cache/internal/object"
	"github.com/foreshore-go/foreshore/cache/internal/rfc"
	"github.com/foreshore-go/foreshore/cache/internal/splice"
	"github.com/foreshore-go/foreshore/cache/internal/store"
)

// sendUnstorable gives the leader what it would have got without a cache, from a response that
// was asked for without its conditions and range.
func (x *exchange) sendUnstorable(w *splice.Writer, f *fill, m miss) error {
	head := object.Head{Status: f.status, Validators: rfc.ValidatorsOf(f.header)}
	if head.LastModified == "" {
		head.Date = "" // only a cache goes by that
	}
	p := x.partOf(&head, rfc.ContentLength(f.header))
	if p.offset > maxRangeLead {
		return store.ErrUnavailable
	}
	h := w.Header()
	for name, values := range f.header {
		if belongs(name, p.status, f.status) {
			h[name] = values
		}
	}
	if p.describeRange(h); p.status != f.status && p.status != http.StatusNotModified {
		h["Content-Length"] = []string{itoa(p.length)}
	}
	x.stamp(h, "; fwd="+m.reason)
	switch w.WriteHeader(p.status); {
	case p.status == f.status && x.r.Method != http.MethodHead:
		x.takeOver(w, f)
	case x.wantsBody(p):
		part := &window{ResponseWriter: w, skip: p.offset, left: p.length}
		if x.lend(part, f); part.left > 0 {
			return errBrokenOff
		}
	}
	return nil
}

// takeOver has the fill write the rest of the response straight to the leader.
func (x *exchange) takeOver(w http.ResponseWriter, f *fill) {
	if x.lend(w, f); f.panicValue != nil {
		panic(f.panicValue)
	}
	splice.Merge(w.Header(), f.trailers)
}

func (x *exchange) lend(w http.ResponseWriter, f *fill) {
	defer context.AfterFunc(x.r.Context(), f.cancel)()
	f.takeOver <- w
	<-f.ended
}

// window lets a range of a body through, and fails on what follows it.
type window struct {
	http.ResponseWriter
	skip, left int64
}

func (w *window) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *window) Write(data []byte) (int, error) {
	if w.left == 0 {
		return 0, context.Canceled
	}
	skipped := min(w.skip, int64(len(data)))
	w.skip -= skipped
	n, err := w.ResponseWriter.Write(data[skipped:min(skipped+w.left, int64(len(data)))])
	if w.left -= int64(n); err != nil {
		return 0, err
	}
	if w.left == 0 {
		err = splice.Flush(w.ResponseWriter) // the origin may take its time to notice
	}
	return len(data), err
}
