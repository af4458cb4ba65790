package store

import (
	"context"
	"errors"
	"io"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/foreshore-go/foreshore/cache/internal/object"
)

// Spool takes in a body from one writer while any number of readers follow at their own pace.
// It starts in memory, and moves to the disk when it outgrows that.
type Spool struct {
	store    *Store
	declared int64 // or -1

	// These are the writer's.
	size         int64
	memory, disk int64 // reserved
	committed    *Object

	mu      sync.Mutex
	data    []byte
	file    *fileWriter
	visible int64
	end     error         // io.EOF after a whole body
	changed chan struct{} // nil while nobody waits
}

// NewSpool returns a spool for a body of the declared size, or -1. It returns nil if there is no room.
func (s *Store) NewSpool(declared int64) *Spool {
	p := &Spool{store: s, declared: declared}
	if !s.Fits(declared) || !p.makeRoom(max(declared, 0)) {
		p.Close()
		return nil
	}
	return p
}

func (p *Spool) reserve(memory, disk int64) bool {
	if memory == p.memory && disk == p.disk {
		return true
	}
	if !p.store.reserve(memory-p.memory, disk-p.disk) {
		return false
	}
	p.memory, p.disk = memory, disk
	return true
}

func (p *Spool) makeRoom(size int64) bool {
	s := p.store
	if p.file == nil && size <= int64(cap(p.data)) {
		return true
	}
	if p.file == nil && size <= s.maxResident {
		if capacity := min(max(size, 2*p.size), s.maxResident); p.reserve(capacity, 0) {
			p.set(append(slices.Grow([]byte(nil), int(capacity)), p.data...), nil)
			return true
		}
	}
	if s.disk == nil || size > s.opts.MaxObjectBytes {
		return false
	}
	if needed := footprint(size, 0); needed > p.disk && !p.reserve(p.memory, needed) {
		return false
	}
	if p.file == nil {
		file := p.createFile()
		if file == nil {
			return false
		}
		p.set(nil, file)
		p.reserve(0, p.disk)
	}
	return true
}

// createFile returns a file that holds the body so far, or nil.
func (p *Spool) createFile() *fileWriter {
	d := p.store.disk
	file, err := d.create()
	if err == nil {
		if err = file.write(p.data); err == nil {
			return file
		}
		d.abandon(file)
	}
	d.note(err)
	return nil
}

func (p *Spool) set(data []byte, file *fileWriter) {
	p.mu.Lock()
	p.data, p.file = data, file
	p.mu.Unlock()
}

// Append adds all of data or, if there is no room, none of it. The part that completes a declared
// size is held back until End, so that whoever has the whole body can count on it being stored.
func (p *Spool) Append(data []byte) bool {
	if !p.makeRoom(p.size + int64(len(data))) {
		return false
	}
	grown := p.data
	if p.file == nil {
		grown = append(grown, data...)
	} else if err := p.file.write(data); err != nil {
		p.store.disk.note(err)
		return false
	}
	p.size += int64(len(data))
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.data = grown; p.size != p.declared {
		p.wake()
	}
	return true
}

// Size returns how much has been appended. It is for the writer, or for anyone after End.
func (p *Spool) Size() int64 { return p.size }

func (p *Spool) wake() {
	p.visible = p.size
	if p.changed != nil {
		close(p.changed)
		p.changed = nil
	}
}

// End gives readers err after the last byte: io.EOF if the body is whole. Only the first call counts.
func (p *Spool) End(err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.end == nil {
		p.end = err
		p.wake()
	}
}

// Commit stores the whole body under head, and reports whether it could.
func (p *Spool) Commit(head *object.Head) bool {
	s := p.store
	o := &Object{Head: head, Size: p.size, store: s, record: s.newRecord(head.Identity)}
	resident, bytes := o, int64(0)
	if p.file != nil {
		encoded := head.Encode()
		if err := s.disk.complete(p.file, encoded); err != nil {
			s.disk.note(err)
			return false
		}
		resident, o.file, o.id, bytes = nil, p.file.file, p.file.id, footprint(p.size, len(encoded))
	} else if o.data = p.data; p.declared < 0 && cap(p.data) > len(p.data)*9/8 {
		o.data = slices.Clone(p.data)
	}
	p.committed = o
	s.mu.Lock()
	defer s.unlock()
	p.handOverReservation()
	s.insert(o.record, resident, o.id, bytes)
	return true
}

func (p *Spool) handOverReservation() {
	p.store.spoolMemory -= p.memory
	p.store.spoolDisk -= p.disk
	p.memory, p.disk = 0, 0
}

// Committed returns what Commit stored, or nil. It is readable until the spool is closed.
func (p *Spool) Committed() *Object { return p.committed }

// Persist copies to the disk what Commit stored in memory. It is apart so that readers need not wait for it.
func (p *Spool) Persist() {
	s, o := p.store, p.committed
	if s.disk == nil || o == nil || p.file != nil {
		return
	}
	encoded := o.Head.Encode()
	bytes := footprint(p.size, len(encoded))
	if !p.reserve(0, bytes) {
		return
	}
	defer p.reserve(0, 0)
	file := p.createFile()
	if file == nil {
		return
	}
	defer s.disk.abandon(file)
	if err := s.disk.complete(file, encoded); err != nil {
		s.disk.note(err)
		return
	}
	s.mu.Lock()
	defer s.unlock()
	p.handOverReservation()
	if o.record.indexed {
		s.keepOnDisk(o.record, file.id, bytes, s.inMemory.proven(&o.record.inMemory))
	} else {
		s.unwanted = append(s.unwanted, file.id)
	}
}

// Close must follow the writer's and all readers' last calls.
func (p *Spool) Close() {
	if p.file != nil {
		p.store.disk.abandon(p.file)
	}
	p.reserve(0, 0)
}

// Progress returns how much can be read, and the body's size, or -1 while that is unknown.
func (p *Spool) Progress() (available, size int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if errors.Is(p.end, io.EOF) {
		return p.visible, p.visible
	}
	return p.visible, p.declared
}

// AwaitEnd reports whether the body became whole before ctx ended.
func (p *Spool) AwaitEnd(ctx context.Context) bool {
	return p.Copy(ctx, io.Discard, math.MaxInt64, -1, 0, func() error { return nil }) == nil
}

// Copy writes length bytes from offset, or the rest if length is -1, as they arrive. It calls
// flush before each wait. One that lasts for patience, unless that is zero, ends in ErrUnavailable.
func (p *Spool) Copy(ctx context.Context, w io.Writer, offset, length int64, patience time.Duration, flush func() error) error {
	var buffer *block
	for length != 0 {
		p.mu.Lock()
		data, file, n, end := p.data, p.file, p.visible-offset, p.end
		if n <= 0 && p.changed == nil {
			p.changed = make(chan struct{})
		}
		changed := p.changed
		p.mu.Unlock()

		if length > 0 {
			n = min(n, length)
		}
		switch {
		case n > 0 && file == nil:
			data = data[offset : offset+n]
		case n > 0:
			if buffer == nil {
				buffer = blocks.Get().(*block)
				defer blocks.Put(buffer)
			}
			if data = buffer[:min(n, blockBytes-offset%blockBytes)]; !readAt(file.file, data, position(offset)) {
				return ErrUnavailable
			}
		case errors.Is(end, io.EOF):
			return nil
		case end != nil:
			return end
		default:
			if err := flush(); err != nil {
				return err
			}
			var stalled <-chan time.Time
			if patience > 0 {
				stalled = time.After(patience)
			}
			select {
			case <-changed:
				continue
			case <-stalled:
				return ErrUnavailable
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		if _, err := w.Write(data); err != nil {
			return err
		}
		if offset += int64(len(data)); length > 0 {
			length -= int64(len(data))
		}
	}
	return nil
}
