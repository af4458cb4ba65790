// Package cachetest has what the tests of caches share: an origin that counts, and terse requests.
package cachetest

import (
	"context"
	"encoding/binary"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
)

// Secrets lets caches talk to each other.
func Secrets() [][]byte { return [][]byte{[]byte("a secret that only tests know")} }

// Origin counts the requests that it gives to Serve.
type Origin struct {
	// Serve is told which request this is, from 1.
	Serve func(w http.ResponseWriter, r *http.Request, n int)
	calls atomic.Int64
}

// NewOrigin answers "response N" with the given "Name: value" fields.
func NewOrigin(fields ...string) *Origin {
	return &Origin{Serve: func(w http.ResponseWriter, _ *http.Request, n int) { Respond(w, n, fields...) }}
}

// Respond answers "response N".
func Respond(w http.ResponseWriter, n int, fields ...string) {
	Add(w.Header(), fields...)
	fmt.Fprintf(w, "response %d", n)
}

func (o *Origin) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	o.Serve(w, r, int(o.calls.Add(1)))
}

// Calls returns the number of requests so far.
func (o *Origin) Calls() int { return int(o.calls.Load()) }

// Add adds "Name: value" fields.
func Add(h http.Header, fields ...string) {
	for _, field := range fields {
		name, value, _ := strings.Cut(field, ":")
		h.Add(name, strings.TrimSpace(value))
	}
}

// Request takes a target, which may start with a method or be a whole URL. The host is shop.example by default.
func Request(ctx context.Context, target string, fields ...string) *http.Request {
	method := http.MethodGet
	if first, rest, ok := strings.Cut(target, " "); ok {
		method, target = first, rest
	}
	r := httptest.NewRequestWithContext(ctx, method, target, nil)
	if target[0] == '/' {
		r.Host = "shop.example"
	}
	Add(r.Header, fields...)
	return r
}

// Result is a response as a client saw it.
type Result struct {
	Status int
	Header http.Header
	Body   string
	// Aborted says that the handler broke it off.
	Aborted bool
}

// CacheStatus returns that field.
func (r Result) CacheStatus() string { return r.Header.Get("Cache-Status") }

// Do sends a request straight to a handler.
func Do(h http.Handler, r *http.Request) (result Result) {
	w := httptest.NewRecorder()
	defer func() {
		p := recover()
		if p != nil && p != http.ErrAbortHandler { //nolint:errorlint // as net/http compares it
			panic(p)
		}
		response := w.Result()
		defer response.Body.Close()
		result = Result{w.Code, response.Header, w.Body.String(), p != nil}
	}()
	h.ServeHTTP(w, r)
	return result
}

// Get is Do for what Request makes.
func Get(h http.Handler, target string, fields ...string) Result {
	return Do(h, Request(context.Background(), target, fields...))
}

// Start is Get on a goroutine of its own. The returned function waits for the result.
func Start(ctx context.Context, h http.Handler, target string, fields ...string) func() Result {
	var (
		result Result
		done   sync.WaitGroup
	)
	done.Go(func() { result = Do(h, Request(ctx, target, fields...)) })
	return func() Result {
		done.Wait()
		return result
	}
}

// Body returns bytes that depend on the seed and on their place, so that no mix-up goes unseen.
func Body(seed string, size int) string {
	body := make([]byte, 0, size+len(seed)+1024)
	for len(body) < size {
		body = binary.AppendUvarint(append(body, seed...), uint64(len(body)))
		body = append(body, strings.Repeat(".", 250)...)
	}
	return string(body[:size])
}
