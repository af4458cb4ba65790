package origin

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"
)

const (
	// maxKept is how much of a body is remembered, in case the origin declines the request.
	maxKept = 64 << 10
	// rewindPatience is the wait for a client that is in mid-upload then. One in a conversation may never go on.
	rewindPatience = time.Second
)

// streamBody lends a request's body to net/http, which reads it on a goroutine of its own and
// closes it even if it sent nothing. One that was never read, or is rewound, stays open for another try.
type streamBody struct {
	r        *http.Request
	source   io.ReadCloser
	watchdog *watchdog
	trailer  http.Header
	reading  sync.WaitGroup
	closed   chan struct{}

	// These three are read once reading is done.
	failure *Failure
	ended   bool
	kept    []byte

	mu                sync.Mutex
	wasRead, isClosed bool
	// isSpent says that there will be no other try.
	isSpent, isSourceClosed bool
}

func newStreamBody(r *http.Request, dog *watchdog) *streamBody {
	b := &streamBody{r: r, source: r.Body, watchdog: dog, trailer: http.Header{}, closed: make(chan struct{})}
	for name := range r.Trailer {
		if mayTrail(name) {
			b.trailer[name] = nil
		}
	}
	return b
}

func (b *streamBody) Read(p []byte) (int, error) {
	isOpen, keep := b.beginRead()
	if !isOpen {
		return 0, http.ErrBodyReadAfterClose
	}
	if !keep {
		defer b.reading.Done()
		return b.readSource(p)
	}
	// Close must end this call, but closing the source would lose the rest of the body. So the read goes on by itself.
	var (
		piece []byte
		err   error
		done  = make(chan struct{})
	)
	start, size := len(b.kept), len(p)
	go func() {
		defer b.reading.Done()
		defer close(done)
		var n int
		b.kept = slices.Grow(b.kept, min(size, 4<<10))
		n, err = b.readSource(b.kept[start:min(cap(b.kept), start+size)])
		b.kept = b.kept[:start+n]
		piece = b.kept[start:]
	}()
	select {
	case <-done:
		return copy(p, piece), err
	case <-b.closed:
		return 0, http.ErrBodyReadAfterClose
	}
}

func (b *streamBody) readSource(p []byte) (int, error) {
	b.watchdog.awaitClient()
	defer b.watchdog.feed()
	n, err := b.source.Read(p)
	if err == io.EOF {
		b.ended = true
		for name := range b.trailer {
			b.trailer[name] = b.r.Trailer[name]
		}
	} else if err != nil && !errors.Is(err, http.ErrBodyReadAfterClose) {
		b.failure = explainBody(err)
	}
	return n, err
}

func (b *streamBody) beginRead() (isOpen, keep bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.isClosed {
		return false, false
	}
	if b.isSpent = b.isSpent || len(b.kept) > maxKept; b.isSpent {
		b.kept = nil
	}
	b.wasRead = true
	b.reading.Add(1)
	return true, !b.isSpent
}

func (b *streamBody) Close() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.isClosed {
		b.isClosed = true
		close(b.closed)
	}
	b.closeSourceIfDone()
	return nil
}

// spend gives up on another try. The body may be nil.
func (b *streamBody) spend() {
	if b == nil {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.isSpent = true
	b.closeSourceIfDone()
}

func (b *streamBody) closeSourceIfDone() {
	if b.wasRead && b.isClosed && b.isSpent && !b.isSourceClosed {
		b.isSourceClosed = true
		b.source.Close()
	}
}

// rewind closes a body, which may be nil, and reports whether the request has all of its own to read again.
func (b *streamBody) rewind() bool {
	if b == nil {
		return true
	}
	b.Close()
	timer := time.AfterFunc(rewindPatience, b.spend)
	defer timer.Stop()
	b.reading.Wait()
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.wasRead && !b.isSpent && b.failure == nil {
		var again io.Reader = bytes.NewReader(b.kept)
		if !b.ended {
			again = io.MultiReader(again, b.source)
		}
		b.wasRead, b.r.Body = false, rewoundBody{again, b.source}
	}
	return !b.wasRead
}

type rewoundBody struct {
	io.Reader
	io.Closer
}

// finish closes a body, which may be nil, and waits for its reader. The failure is the client's.
func (b *streamBody) finish() (wasRead bool, _ *Failure) {
	if b == nil {
		return false, nil
	}
	b.spend()
	b.Close()
	b.reading.Wait()
	return b.wasRead, b.failure
}
