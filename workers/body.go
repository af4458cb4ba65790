package workers

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"sync"

	"github.com/foreshore-go/foreshore/workers/internal/coding"
	"github.com/foreshore-go/foreshore/workers/internal/wire"
)

// A body is on its way to a script, from one, or past one.
type body struct {
	reader  io.ReadCloser
	length  int64              // negative if not known
	coding  coding.Coding      // what reader's bytes are in
	trailer func() http.Header // valid at the end; may be nil
	inline  []byte             // all of it, if it came with its message
	tunnel  io.ReadWriteCloser // after 101
	// announced is the visitor's trailer, which net/http fills in at the end of the body.
	announced http.Header

	// Guarded by exchange.mu.
	read, reading, taken bool

	decoded io.ReadCloser
}

// close does not wait, as closing can mean reading.
func (b *body) close() {
	if b.inline == nil {
		go b.reader.Close()
	}
}

var (
	errBodyGone = errors.New("the body has been used, or belongs to a request that has ended")
	chunks      = sync.Pool{New: func() any { return new([wire.MaxChunk]byte) }}
)

// hold keeps a body until the script reads it or passes it on, and returns its ID.
func (x *exchange) hold(b *body) int64 {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.visitorGone && !x.scriptRunning {
		b.close()
		return wire.NoBody
	}
	if x.bodies == nil {
		x.bodies = map[int64]*body{}
	}
	x.lastBody++
	x.bodies[x.lastBody] = b
	return x.lastBody
}

// take returns the body that a Respond or a Fetch names, or nil.
func (x *exchange) take(m *wire.Message) (*body, error) {
	switch {
	case m.Body == wire.NoBody:
		return nil, nil
	case m.Body == wire.Inline:
		return inlineBody(m.Data), nil
	case m.Body < wire.Inline:
		return x.openStream(m)
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	b := x.bodies[m.Body]
	if b == nil || b.read || b.taken {
		return nil, errBodyGone
	}
	b.taken = true
	return b, nil
}

func inlineBody(data []byte) *body {
	if data == nil {
		data = []byte{}
	}
	return &body{reader: io.NopCloser(bytes.NewReader(data)), length: int64(len(data)), inline: data}
}

func (x *exchange) discard(id int64) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if b := x.bodies[id]; b != nil && !b.taken {
		delete(x.bodies, id)
		b.close()
		if b.decoded != nil {
			go b.decoded.Close()
		}
	}
}

func (x *exchange) prepareRead(m *wire.Message) (operation, error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	b := x.bodies[m.Body]
	if b == nil || b.taken || b.reading {
		return nil, errBodyGone
	}
	b.read, b.reading = true, true
	return func(ctx context.Context) (*wire.Message, error) {
		chunk := chunks.Get().(*[wire.MaxChunk]byte)
		defer chunks.Put(chunk)
		n, err := x.readDecoded(ctx, b, chunk[:])
		x.mu.Lock()
		b.reading = false
		x.mu.Unlock()
		reply := &wire.Message{Data: chunk[:n]}
		if err != nil {
			x.discard(m.Body)
			if !errors.Is(err, io.EOF) {
				return nil, errors.New("the body broke off: " + err.Error())
			}
			reply.Number = 1
		}
		x.reply(m, reply)
		return nil, nil
	}, nil
}

func (x *exchange) readDecoded(ctx context.Context, b *body, into []byte) (n int, err error) {
	x.mu.Lock()
	if b.decoded == nil {
		b.decoded = x.worker.windows.Decode(ctx, b.coding, b.reader)
	}
	x.mu.Unlock()
	for n == 0 && err == nil {
		n, err = b.decoded.Read(into)
	}
	return n, err
}
