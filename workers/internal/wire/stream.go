package wire

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"runtime"
	"slices"
	"sync"

	"github.com/foreshore-go/foreshore/internal/codec"
)

// A frame is the lengths of the head and of Data, in four bytes each, and then both.
const prefixSize = 8

// Append appends a message's frame.
func Append(frames []byte, m *Message) []byte {
	start := len(frames)
	e := codec.Encoder(append(frames, make([]byte, prefixSize)...))
	m.encodeHead(&e)
	binary.LittleEndian.PutUint32(e[start:], uint32(len(e)-start-prefixSize))
	binary.LittleEndian.PutUint32(e[start+4:], uint32(len(m.Data)))
	return append(e, m.Data...)
}

// Reader reads messages.
type Reader struct {
	from   *bufio.Reader
	limit  int64
	prefix [prefixSize]byte
	head   []byte
}

// NewReader returns a reader that refuses messages of more than limit bytes.
func NewReader(from io.Reader, limit int64) *Reader {
	return &Reader{from: bufio.NewReaderSize(from, 2*MaxChunk), limit: limit}
}

// SkipToGreeting reads past whatever the program printed before it became a sandbox.
func (r *Reader) SkipToGreeting() error {
	for range MaxChunk {
		next, err := r.from.Peek(len(Greeting))
		if err != nil {
			return err
		}
		if string(next) == Greeting {
			_, err = r.from.Discard(len(Greeting))
			return err
		}
		_, _ = r.from.Discard(1) // it was just peeked at
	}
	return fmt.Errorf("no greeting in the first %d bytes", MaxChunk)
}

// Next returns the next message, which the caller may keep.
func (r *Reader) Next() (*Message, error) {
	if _, err := io.ReadFull(r.from, r.prefix[:]); err != nil {
		return nil, err
	}
	headSize, dataSize := int64(binary.LittleEndian.Uint32(r.prefix[:])), int64(binary.LittleEndian.Uint32(r.prefix[4:]))
	if headSize+dataSize > r.limit {
		return nil, fmt.Errorf("a message has %d bytes, and the limit is %d", headSize+dataSize, r.limit)
	}
	r.head = slices.Grow(r.head[:0], int(headSize))[:headSize]
	if _, err := io.ReadFull(r.from, r.head); err != nil {
		return nil, err
	}
	m := &Message{}
	if dataSize > 0 {
		m.Data = make([]byte, dataSize)
		if _, err := io.ReadFull(r.from, m.Data); err != nil {
			return nil, err
		}
	}
	return m, m.decodeHead(r.head)
}

const maxQueued = 1 << 20

// Writer writes messages for many goroutines. Those that arrive during a write share the next one.
// After an error it drops them: the other side's reader is what notices a dead pipe.
type Writer struct {
	to io.Writer

	mu            sync.Mutex
	room          sync.Cond
	queued, spare []byte
	writing       bool
	gathering     bool // a SendSoon is yet to write
}

// NewWriter returns a writer.
func NewWriter(to io.Writer) *Writer {
	w := &Writer{to: to}
	w.room.L = &w.mu
	return w
}

// Send writes or queues a message. It waits while a megabyte is queued.
func (w *Writer) Send(m *Message) {
	w.lockWithRoom()
	w.queued = Append(w.queued, m)
	w.flushAndUnlock()
}

// QueueFrames leaves what Append made for the next write, unless they make it a large one.
func (w *Writer) QueueFrames(frames []byte) {
	w.lockWithRoom()
	if w.queued = append(w.queued, frames...); len(w.queued) > MaxChunk {
		w.flushAndUnlock()
		return
	}
	w.mu.Unlock()
}

// SendSoon is Send for when other goroutines are likely to have messages too: it lets them run first.
func (w *Writer) SendSoon(m *Message) {
	w.lockWithRoom()
	w.queued = Append(w.queued, m)
	if w.gathering {
		w.mu.Unlock()
		return
	}
	w.gathering = true
	w.mu.Unlock()
	runtime.Gosched()
	w.mu.Lock()
	w.gathering = false
	w.flushAndUnlock()
}

// Flush writes what QueueFrames has left.
func (w *Writer) Flush() {
	w.mu.Lock()
	w.flushAndUnlock()
}

func (w *Writer) lockWithRoom() {
	w.mu.Lock()
	for len(w.queued) > maxQueued {
		w.room.Wait()
	}
}

func (w *Writer) flushAndUnlock() {
	defer w.mu.Unlock()
	if w.writing || len(w.queued) == 0 {
		return
	}
	w.writing = true
	w.writeQueued()
	if len(w.queued) == 0 {
		w.writing = false
		return
	}
	// Under steady load the queue never empties, and the caller has work of its own.
	go func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		for len(w.queued) > 0 {
			w.writeQueued()
		}
		w.writing = false
	}()
}

func (w *Writer) writeQueued() {
	batch := w.queued
	w.queued, w.spare = w.spare[:0], nil
	w.room.Broadcast()
	w.mu.Unlock()
	_, _ = w.to.Write(batch)
	w.mu.Lock()
	if cap(batch) <= maxQueued {
		w.spare = batch
	}
}
