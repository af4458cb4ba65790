package edgecode

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
)

// lentBody is a visitor's body in the hands of goroutines that may outlast the request, after which the
// server allows no Read.
type lentBody struct {
	from    io.ReadCloser // whose Close interrupts a Read
	reading sync.Mutex
	isBack  bool
}

func (b *lentBody) Read(p []byte) (int, error) {
	b.reading.Lock()
	defer b.reading.Unlock()
	if b.isBack {
		return 0, http.ErrBodyReadAfterClose
	}
	return b.from.Read(p)
}

func (b *lentBody) Close() error { return b.from.Close() }

// takeBack returns once no Read is in progress, and lets none start.
func (b *lentBody) takeBack() {
	if !b.reading.TryLock() {
		_ = b.from.Close() // it never fails under package server
		b.reading.Lock()
	}
	defer b.reading.Unlock()
	b.isBack = true
}

// fetchBody is the body of a script's fetch, with a Close that interrupts a Read as that of package server does.
// Without it an origin's early answer would wait for a visitor who has paused.
type fetchBody struct {
	from  io.ReadCloser
	start sync.Once
	out   *io.PipeReader
	in    *io.PipeWriter
}

// receiving hands a script's fetches to a part of the node.
func receiving(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, isVisitors := r.Body.(*lentBody); r.ContentLength != 0 && !isVisitors {
			body := &fetchBody{from: r.Body}
			body.out, body.in = io.Pipe()
			defer body.Close()
			r.Body = body
		}
		next.ServeHTTP(w, r)
	})
}

func (b *fetchBody) Read(p []byte) (int, error) {
	b.start.Do(func() {
		go func() {
			_, err := io.Copy(b.in, b.from) // it ends with the visitor's request at the latest
			_ = b.in.CloseWithError(err)    // it never fails
		}()
	})
	return b.out.Read(p)
}

func (b *fetchBody) Close() error {
	b.start.Do(func() {})
	return b.in.CloseWithError(http.ErrBodyReadAfterClose)
}

// heldBody gives nothing of a request until its home has taken it. So a home that is down, slow or unwilling
// has surely not run it, and its body is still whole.
type heldBody struct {
	visitors lentBody
	content  io.Reader
	decide   sync.Once
	decided  chan struct{}
	released atomic.Bool
	broke    atomic.Bool // by the visitor's fault
}

func newHeldBody(r *http.Request) *heldBody {
	b := &heldBody{visitors: lentBody{from: http.NoBody}, decided: make(chan struct{})}
	if r.ContentLength != 0 {
		b.visitors.from = r.Body
	}
	b.content = io.MultiReader(bytes.NewReader(encodeHead(r)), &b.visitors)
	return b
}

func (b *heldBody) release() {
	b.decide.Do(func() {
		b.released.Store(true)
		close(b.decided)
	})
}

// withdraw reports whether it came before release.
func (b *heldBody) withdraw() bool {
	b.decide.Do(func() { close(b.decided) })
	return !b.released.Load()
}

func (b *heldBody) Read(p []byte) (int, error) {
	if <-b.decided; !b.released.Load() {
		return 0, http.ErrBodyReadAfterClose
	}
	n, err := b.content.Read(p)
	if err != nil && err != io.EOF && !errors.Is(err, http.ErrBodyReadAfterClose) {
		b.broke.Store(true)
	}
	return n, err
}

// Close interrupts a Read.
func (b *heldBody) Close() error {
	b.takeBack()
	return nil
}

// takeBack returns once the transport can no longer touch the visitor's request.
func (b *heldBody) takeBack() {
	b.withdraw()
	b.visitors.takeBack()
}
