// Package inproc calls a handler as a client would call a server, with a streamed response.
package inproc

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"runtime/debug"
	"strconv"
	"strings"
	"sync"
)

// bufferSize is how much of a handler's small writes go out together. Each piece costs a script a turn.
const bufferSize = 4096

var errAborted = errors.New("the handler gave up")

// RoundTrip returns when the handler has decided its status. Closing the body, or the end of ctx,
// cancels the handler's request. The body of a 101 response is an io.ReadWriteCloser.
func RoundTrip(ctx context.Context, handler http.Handler, r *http.Request, log *slog.Logger) (*http.Response, error) {
	ctx, cancel := context.WithCancel(ctx)
	w := &writer{header: http.Header{}, head: r.Method == http.MethodHead, ctx: ctx, cancel: cancel, ready: make(chan struct{})}
	w.from, w.to = io.Pipe()
	context.AfterFunc(ctx, func() { _ = w.to.CloseWithError(ctx.Err()) })
	go w.serve(handler, r.WithContext(ctx), log)
	select {
	case <-w.ready:
		return w.response, w.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

type writer struct {
	header   http.Header
	head     bool
	ctx      context.Context
	cancel   context.CancelFunc
	from     *io.PipeReader
	to       *io.PipeWriter
	status   int
	written  int64
	hijacked bool

	sent      http.Header // as it was at WriteHeader
	announced []string    // trailers
	committed bool
	buffered  []byte

	once     sync.Once
	ready    chan struct{}
	response *http.Response
	err      error
}

func (w *writer) serve(handler http.Handler, r *http.Request, log *slog.Logger) {
	requestBody := r.Body
	defer requestBody.Close()
	defer func() {
		if cause := recover(); cause != nil {
			if err, _ := cause.(error); !errors.Is(err, http.ErrAbortHandler) {
				log.Error("a handler panicked on a Worker's subrequest", "panic", fmt.Sprint(cause), "stack", string(debug.Stack()))
			}
			w.publish(nil, errAborted)
			_ = w.to.CloseWithError(errAborted)
		}
	}()
	handler.ServeHTTP(w, r)
	if !w.hijacked {
		w.finish()
	}
}

func (w *writer) publish(response *http.Response, err error) {
	w.once.Do(func() {
		w.response, w.err = response, err
		close(w.ready)
	})
}

func (w *writer) Header() http.Header { return w.header }

func (w *writer) WriteHeader(status int) {
	if w.status != 0 || w.hijacked || status < 200 && status != http.StatusSwitchingProtocols {
		return
	}
	w.status, w.sent = status, w.header.Clone()
	for name := range strings.SplitSeq(strings.Join(w.sent["Trailer"], ","), ",") {
		w.announced = append(w.announced, http.CanonicalHeaderKey(strings.TrimSpace(name)))
	}
}

// commit publishes the head. As net/http does, it waits for the first bytes to guess a type from.
func (w *writer) commit(first []byte) {
	if w.committed {
		return
	}
	w.committed = true
	w.WriteHeader(http.StatusOK)
	response := w.newResponse() //nolint:bodyclose // RoundTrip's caller does
	if _, given := response.Header["Content-Type"]; !given && len(first) > 0 && response.Header.Get("Content-Encoding") == "" {
		response.Header.Set("Content-Type", http.DetectContentType(first))
	}
	if length, err := strconv.ParseUint(response.Header.Get("Content-Length"), 10, 63); err == nil {
		response.ContentLength = int64(length)
	}
	response.Body = &body{w.from, w.cancel}
	w.publish(response, nil)
}

func (w *writer) newResponse() *http.Response {
	return &http.Response{
		StatusCode: w.status, Status: strconv.Itoa(w.status) + " " + http.StatusText(w.status),
		Header: w.sent, ContentLength: -1, Trailer: http.Header{},
	}
}

func (w *writer) Write(p []byte) (int, error) {
	if w.hijacked {
		return 0, http.ErrHijacked
	}
	w.WriteHeader(http.StatusOK)
	if len(w.buffered)+len(p) <= bufferSize {
		w.buffered = append(w.buffered, p...)
		return len(p), w.ctx.Err()
	}
	if len(w.buffered) > 0 {
		if err := w.FlushError(); err != nil {
			return 0, err
		}
		return w.Write(p)
	}
	return w.send(p)
}

func (w *writer) send(p []byte) (int, error) {
	w.commit(p)
	if w.head || len(p) == 0 {
		return len(p), nil
	}
	if w.written += int64(len(p)); w.response.ContentLength >= 0 && w.written > w.response.ContentLength {
		return 0, http.ErrContentLength
	}
	return w.to.Write(p)
}

func (w *writer) Flush() { _ = w.FlushError() }

// FlushError is for http.ResponseController.
func (w *writer) FlushError() error {
	if w.hijacked {
		return http.ErrHijacked
	}
	_, err := w.send(w.buffered)
	w.buffered = w.buffered[:0]
	return err
}

// EnableFullDuplex is for http.ResponseController. The two bodies never depend on each other here.
func (w *writer) EnableFullDuplex() error { return nil }

func (w *writer) finish() {
	w.WriteHeader(http.StatusOK)
	if !w.committed && len(w.buffered) > 0 && w.sent["Content-Length"] == nil && w.sent["Trailer"] == nil {
		w.sent.Set("Content-Length", strconv.Itoa(len(w.buffered)))
	}
	w.Flush()
	if !w.head && w.response.ContentLength >= 0 && w.written != w.response.ContentLength {
		_ = w.to.CloseWithError(io.ErrUnexpectedEOF)
		return
	}
	for _, name := range w.announced {
		if values := w.header[name]; values != nil {
			w.response.Trailer[name] = values
		}
	}
	for name, values := range w.header {
		if name, ok := strings.CutPrefix(name, http.TrailerPrefix); ok {
			w.response.Trailer[name] = values
		}
	}
	_ = w.to.Close()
}

// Hijack serves both habits: writing the 101 before it, and writing it on the connection after.
func (w *writer) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	if w.committed || w.hijacked || len(w.buffered) > 0 {
		return nil, nil, errors.New("the response has begun")
	}
	w.hijacked = true
	theirs, ours := net.Pipe()
	context.AfterFunc(w.ctx, func() { _ = ours.Close() })
	rest := bufio.NewReader(ours)
	if w.status == http.StatusSwitchingProtocols {
		response := w.newResponse() //nolint:bodyclose // RoundTrip's caller does
		response.Body = &tunnel{body{rest, w.cancel}, ours}
		w.publish(response, nil)
	} else {
		go func() {
			response, err := http.ReadResponse(rest, nil) //nolint:bodyclose // RoundTrip's caller does
			if err == nil && response.StatusCode == http.StatusSwitchingProtocols {
				response.Body = &tunnel{body{rest, w.cancel}, ours}
			} else if err == nil {
				response.Body = &body{response.Body, w.cancel}
			}
			w.publish(response, err)
		}()
	}
	return theirs, bufio.NewReadWriter(bufio.NewReader(theirs), bufio.NewWriter(theirs)), nil
}

type body struct {
	io.Reader
	cancel context.CancelFunc
}

func (b *body) Close() error {
	b.cancel()
	return nil
}

type tunnel struct {
	body
	io.Writer
}
