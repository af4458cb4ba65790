package store

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/foreshore-go/foreshore/cache/internal/object"
)

// ErrUnavailable reports that the store cannot supply the rest of a body, though the origin might.
var ErrUnavailable = errors.New("the rest of the body is not in the store")

// Object is a stored response. Its body stays readable until Close, even if it is evicted.
type Object struct {
	Head *object.Head
	Size int64

	store  *Store
	record *record
	data   []byte
	file   *os.File // nil if the body is in memory
	id     fileID
	shares atomic.Int32 // of the file, beyond the first
}

// Share returns o, which must then be closed once more. It may be called on nil.
func (o *Object) Share() *Object {
	if o != nil && o.file != nil {
		o.shares.Add(1)
	}
	return o
}

// InMemory reports whether Copy can fail only if its writer does.
func (o *Object) InMemory() bool { return o.file == nil }

// Close may be called on nil.
func (o *Object) Close() {
	if o != nil && o.file != nil && o.shares.Add(-1) < 0 {
		_ = o.file.Close() // it was only read
	}
}

// DueForReport returns true at most once in each period, and not in the one in which the response arrived.
func (o *Object) DueForReport(now time.Time, period time.Duration) bool {
	offset := int64(o.record.hash % uint64(period)) // or all would be due in the same moment
	current := (now.UnixNano() + offset) / int64(period)
	return o.record.reported.Load() != current && o.record.reported.Swap(current) != current &&
		(o.Head.Received.UnixNano()+offset)/int64(period) != current
}

// Copy writes a part of the body. If that is corrupt, the response is dropped and the error is
// ErrUnavailable. No corrupt byte is written.
func (o *Object) Copy(w io.Writer, offset, length int64) error {
	if o.file == nil {
		_, err := w.Write(o.data[offset : offset+length])
		return err
	}
	buffer := blocks.Get().(*block)
	defer blocks.Put(buffer)
	for end := offset + length; offset < end; {
		data, err := readBlock(o.file, o.id, o.Size, offset, buffer)
		if err != nil {
			o.store.disk.note(err)
			o.store.Remove(o)
			return ErrUnavailable
		}
		n, err := w.Write(data[:min(int64(len(data)), end-offset)])
		if err != nil {
			return err
		}
		offset += int64(n)
	}
	return nil
}

func (s *Store) open(r *record) (*Object, error) {
	id := fileID(r.file.Load())
	if id == 0 {
		return nil, fs.ErrNotExist
	}
	file, err := s.disk.root.Open(id.path())
	if err != nil {
		return nil, err
	}
	o := &Object{store: s, record: r, file: file, id: id}
	lock := s.disk.headLock(id)
	lock.RLock()
	o.Head, o.Size, _, err = readHead(file, id)
	lock.RUnlock()
	if err != nil {
		o.Close()
		return nil, err
	}
	return o, nil
}

// read fetches a response from the disk, and keeps a small one in memory too.
func (s *Store) read(r *record) *Object {
	o, err := s.open(r)
	if err != nil {
		if !errors.Is(err, fs.ErrNotExist) {
			s.disk.note(err)
		}
		s.Remove(&Object{record: r})
		return nil
	}
	if o.Size > s.maxResident || !s.reserve(o.Size, 0) {
		return o
	}
	defer o.Close()
	body := bytes.NewBuffer(slices.Grow([]byte(nil), int(o.Size)))
	err = o.Copy(body, 0, o.Size)
	s.mu.Lock()
	defer s.unlock()
	s.spoolMemory -= o.Size
	if err != nil {
		return nil
	}
	resident := &Object{Head: o.Head, Size: o.Size, store: s, record: r, data: body.Bytes()}
	if r.indexed {
		s.keepInMemory(r, resident, false)
	}
	return resident
}

// Freshen gives a response a new head, unless it has been purged or replaced. It may be closed.
func (s *Store) Freshen(o *Object, head *object.Head) bool {
	r, encoded := s.newRecord(head.Identity), head.Encode()
	var resident *Object
	if o.file == nil {
		resident = &Object{Head: head, Size: o.Size, store: s, record: r, data: o.data}
	}
	id := fileID(o.record.file.Load())
	if id != 0 {
		lock := s.disk.headLock(id)
		lock.Lock()
		defer lock.Unlock()
		if fileID(o.record.file.Load()) != id {
			id = 0
		} else if err := s.disk.replaceHead(id, o.Size, encoded); err != nil {
			s.disk.note(err)
			id = 0
		}
	}
	s.mu.Lock()
	defer s.unlock()
	if id != 0 {
		id = s.takeFile(o.record)
	}
	if !o.record.indexed || id == 0 && resident == nil {
		s.drop(o.record)
		return false
	}
	s.insert(r, resident, id, footprint(o.Size, len(encoded)))
	s.drop(o.record)
	return true
}
