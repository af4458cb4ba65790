package wire

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/foreshore-go/foreshore/cache/internal/frame"
	"github.com/foreshore-go/foreshore/cache/internal/splice"
	"github.com/foreshore-go/foreshore/internal/codec"
	"github.com/foreshore-go/foreshore/internal/peerauth"
)

// Call is an authenticated request that awaits its reply.
type Call struct {
	*Request
	ctx context.Context
	out http.ResponseWriter
	key peerauth.Key
}

// Accept reads a request. If that is not authentic, it refuses it and returns nil.
func (e Endpoint) Accept(w http.ResponseWriter, r *http.Request) *Call {
	payload, key := e.Endpoint.Accept(w, r)
	if key == nil {
		return nil
	}
	request, err := decode(r.Context(), payload)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return nil
	}
	return &Call{request, r.Context(), w, key}
}

// Reply frames what answer writes. Meanwhile it sends signs of life, by which the caller tells a
// slow origin from a slow peer.
func (c *Call) Reply(answer func(http.ResponseWriter)) {
	w := &replyWriter{Call: c, header: http.Header{}, interval: max(c.Patience/4, 10*time.Millisecond)}
	w.mu.Lock()
	w.pulse = time.AfterFunc(w.interval, w.beat)
	w.mu.Unlock()
	kind, trailers := byte(frame.Abort), codec.Encoder(nil)
	defer func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.ended = true
		w.pulse.Stop()
		_ = frame.Write(c.out, kind, trailers)                     // the caller notices if it is missing
		if p := recover(); p != nil && p != http.ErrAbortHandler { //nolint:errorlint // as net/http compares it
			_ = splice.Flush(c.out)
			panic(p)
		}
	}()
	answer(w)
	w.WriteHeader(http.StatusOK)
	kind = frame.End
	trailers.Header(splice.Trailers(w.header))
}

type replyWriter struct {
	*Call
	header   http.Header
	begun    bool
	interval time.Duration

	mu    sync.Mutex // guards out and the rest
	pulse *time.Timer
	ended bool
}

func (w *replyWriter) beat() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.ended && frame.Write(w.out, frame.Alive, nil) == nil && splice.Flush(w.out) == nil {
		w.pulse.Reset(w.interval)
	}
}

func (w *replyWriter) Header() http.Header { return w.header }

func (w *replyWriter) WriteHeader(status int) {
	if w.begun {
		return
	}
	if w.ctx.Err() != nil {
		// What follows is an error that this server's own stopping caused. Without a head, the caller tries another.
		w.begun = true
		return
	}
	w.begun = status >= http.StatusOK
	e := make(codec.Encoder, 0, 512)
	e.Int(int64(status))
	e.Header(w.header)
	w.mu.Lock()
	defer w.mu.Unlock()
	if frame.Write(w.out, frame.Head, w.key.Sign(e)) == nil && !w.begun {
		_ = splice.Flush(w.out) // an error shows in the next write
	}
}

func (w *replyWriter) Write(data []byte) (int, error) {
	w.WriteHeader(http.StatusOK)
	w.mu.Lock()
	defer w.mu.Unlock()
	return frame.DataWriter{Out: w.out}.Write(data)
}

func (w *replyWriter) Flush() { _ = w.FlushError() }

func (w *replyWriter) FlushError() error {
	w.WriteHeader(http.StatusOK)
	w.mu.Lock()
	defer w.mu.Unlock()
	return splice.Flush(w.out)
}
