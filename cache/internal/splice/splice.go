// Package splice lets a second source finish a response that the first broke off.
//
// The second source starts from the beginning. What the client already has is compared with it,
// by checksum, and dropped. So the client gets exactly the second source's body, or an error.
package splice

import (
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/foreshore-go/foreshore/cache/internal/rfc"
	"github.com/foreshore-go/foreshore/internal/codec"
)

// ErrDiffers reports that the second source's response is not the one that was begun.
var ErrDiffers = errors.New("the response changed while it was being resumed")

// Writer holds a head back until there is a body, a flush or an end.
type Writer struct {
	out    http.ResponseWriter
	header http.Header
	head   summary // the current source's; zero until WriteHeader
	sent   summary // the client's; zero until it has one
	length int64   // of the body that the client has
	sum    uint32
	skip   int64 // what the current source has yet to repeat
	repeat uint32
	err    error

	pending http.Header // the header as it was at WriteHeader
}

type summary struct {
	status                               int
	length                               int64
	etag, lastModified, encoding, ranged string
}

// New returns a writer to out.
func New(out http.ResponseWriter) *Writer { return &Writer{out: out, header: http.Header{}} }

// Restart prepares for another source.
func (w *Writer) Restart() {
	w.header, w.head, w.skip, w.repeat = http.Header{}, summary{}, w.length, 0
}

// Begun reports whether the client has been sent a final status.
func (w *Writer) Begun() bool { return w.sent.status != 0 }

// Length returns how much of the body the client has.
func (w *Writer) Length() int64 { return w.length }

// Resumable reports whether another source could finish the response. Events do not come twice.
func (w *Writer) Resumable() bool {
	return !w.Begun() || w.err == nil && !rfc.IsEventStream(rfc.First(w.pending, "Content-Type"))
}

// Unwrap serves http.ResponseController.
func (w *Writer) Unwrap() http.ResponseWriter { return w.out }

// Header implements http.ResponseWriter.
func (w *Writer) Header() http.Header { return w.header }

// WriteHeader implements http.ResponseWriter.
func (w *Writer) WriteHeader(status int) {
	h := w.header
	switch {
	case w.head.status != 0:
	case status >= http.StatusOK:
		w.pending = maps.Clone(h)
		w.head = summary{status, rfc.ContentLength(h), rfc.First(h, "Etag"), rfc.First(h, "Last-Modified"),
			rfc.First(h, "Content-Encoding"), rfc.First(h, "Content-Range")}
		if w.sent.status != 0 && !w.head.continues(w.sent) {
			w.err = ErrDiffers
		}
	case w.sent.status == 0:
		Interim(w.out, status, h)
	}
}

// continues allows for a length and a Last-Modified that only a cache supplied.
func (s summary) continues(sent summary) bool {
	if s.length < 0 || sent.length < 0 {
		s.length = sent.length
	}
	if s.lastModified == "" || sent.lastModified == "" {
		s.lastModified = sent.lastModified
	}
	return s == sent
}

func (w *Writer) begin() {
	w.WriteHeader(http.StatusOK)
	if w.sent.status == 0 {
		w.sent = w.head
		Merge(w.out.Header(), w.pending)
		w.out.WriteHeader(w.sent.status)
	}
}

func (w *Writer) Write(data []byte) (int, error) {
	w.begin()
	repeated := int(min(w.skip, int64(len(data))))
	if repeated > 0 && w.err == nil {
		w.repeat = codec.Checksum(w.repeat, data[:repeated])
		if w.skip -= int64(repeated); w.skip == 0 && w.repeat != w.sum {
			w.err = ErrDiffers
		}
	}
	if w.err != nil {
		return 0, w.err
	}
	rest := data[repeated:]
	if len(rest) == 0 {
		return repeated, nil
	}
	n, err := w.out.Write(rest)
	if !errors.Is(err, http.ErrBodyNotAllowed) {
		w.err = err
	}
	w.length, w.sum = w.length+int64(n), codec.Checksum(w.sum, rest[:n])
	return repeated + n, err
}

// Flush implements http.Flusher.
func (w *Writer) Flush() { _ = w.FlushError() }

// FlushError serves http.ResponseController.
func (w *Writer) FlushError() error {
	if w.begin(); w.err == nil {
		w.err = Flush(w.out)
	}
	return w.err
}

// Finish ends the response after its last source. It panics with http.ErrAbortHandler if the
// client's body is not that source's.
func (w *Writer) Finish() {
	w.begin()
	if errors.Is(w.err, ErrDiffers) || w.skip > 0 {
		w.Abort()
	}
	SendTrailers(w.out, Trailers(w.header))
}

// Abort panics with http.ErrAbortHandler, so that the client sees that its body is cut off.
func (w *Writer) Abort() {
	if w.Begun() {
		_ = Flush(w.out) // or it would take this for no answer at all, and retry
	}
	panic(http.ErrAbortHandler)
}

// Flush flushes w if it can be flushed.
func Flush(w http.ResponseWriter) error {
	if err := http.NewResponseController(w).Flush(); !errors.Is(err, http.ErrNotSupported) {
		return err
	}
	return nil
}

// Merge copies fields over those that outer middleware has set.
func Merge(to, from http.Header) {
	for name, values := range from {
		Set(to, name, values)
	}
}

// Set replaces a field, or extends it if losing the earlier lines would do harm.
func Set(h http.Header, name string, values []string) {
	if (name == "Vary" || name == "Set-Cookie" || name == "Link") && len(h[name]) > 0 {
		values = slices.Concat(h[name], values)
	}
	h[name] = values
}

// Interim sends a 1xx response, and leaves w's header as it was.
func Interim(w http.ResponseWriter, status int, fields http.Header) {
	h := w.Header()
	before := maps.Clone(h)
	Merge(h, fields)
	w.WriteHeader(status)
	clear(h)
	maps.Copy(h, before)
}

// Trailers returns the trailers in a finished handler's header, under http.TrailerPrefix, or nil.
func Trailers(h http.Header) (trailers http.Header) {
	add := func(name string, values []string) {
		if trailers == nil {
			trailers = http.Header{}
		}
		trailers[name] = values
	}
	for name := range rfc.Items(h["Trailer"]) {
		if values := h.Values(name); len(values) > 0 {
			add(http.TrailerPrefix+http.CanonicalHeaderKey(name), values)
		}
	}
	for name, values := range h {
		if strings.HasPrefix(name, http.TrailerPrefix) {
			add(name, values)
		}
	}
	return trailers
}

// SendTrailers sets what Trailers returned.
func SendTrailers(w http.ResponseWriter, trailers http.Header) {
	if len(trailers) > 0 {
		_ = Flush(w) // or a short body would be given a length, which leaves no place for them
		maps.Copy(w.Header(), trailers)
	}
}
