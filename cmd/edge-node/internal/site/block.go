package site

import (
	"errors"
	"io"
	"net/http"
	"runtime/debug"
	"sync/atomic"
)

// block is a link of a site's chain that can be switched off, and whose panics are contained.
type block struct {
	name string
	// depth rises towards the origin.
	depth     int
	failsOpen bool
	isOff     atomic.Bool
}

// The depths of the blocks, in the order in which a request meets them.
const (
	floodDepth = iota + 1
	shedDepth
	botsDepth
	wafDepth
	limitDepth
	owaspDepth
	workerDepth
	cacheDepth
	originDepth
)

func unlessOff(isOff *atomic.Bool, with, without http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if isOff.Load() {
			without.ServeHTTP(w, r)
		} else {
			with.ServeHTTP(w, r)
		}
	})
}

// errContained is the panic that a request goes on with once a block's own has been counted.
var errContained = errors.New("a block panicked")

// guard runs handler, which is the block around next. next is nil for the origin.
func (s *Site) guard(b *block, handler, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if b.isOff.Load() {
			next.ServeHTTP(w, r)
			return
		}
		// There is no recorder for a peer's request, or for a fetch that the cache makes by itself.
		rec := recorderUnder(w)
		if rec != nil {
			rec.depth, rec.cached = b.depth, rec.cached || b.name == CacheBlock
		}
		var body *watchedBody
		if b.failsOpen && r.Body != nil && r.Body != http.NoBody && r.ContentLength != 0 {
			body = &watchedBody{ReadCloser: r.Body}
			r.Body = body
		}
		if s.contain(b, handler, w, r) {
			return
		}
		// Going on is right only if the origin would get the whole request, and one that it may act on only once.
		isRepeatable := rec != nil && (rec.depth == b.depth || r.Method == http.MethodGet || r.Method == http.MethodHead)
		if !b.failsOpen || !isRepeatable || rec.status != 0 || body != nil && body.wasRead.Load() {
			panic(errContained)
		}
		rec.startAgain()
		next.ServeHTTP(w, r)
	})
}

// contain reports whether the handler returned.
func (s *Site) contain(b *block, handler http.Handler, w http.ResponseWriter, r *http.Request) (returned bool) {
	defer func() {
		cause := recover()
		if err, _ := cause.(error); errors.Is(err, http.ErrAbortHandler) || errors.Is(err, errContained) {
			panic(cause)
		}
		if cause != nil {
			s.counters.notePanic(b.name)
			if s.warnings.Allow() {
				s.logger.Error("a block panicked", "block", b.name, "cause", cause, "stack", string(debug.Stack()))
			}
		}
	}()
	handler.ServeHTTP(w, r)
	return true
}

type watchedBody struct {
	io.ReadCloser
	wasRead atomic.Bool
}

func (b *watchedBody) Read(p []byte) (int, error) {
	b.wasRead.Store(true)
	return b.ReadCloser.Read(p)
}
