package disk

import (
	"bytes"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"go.etcd.io/bbolt"

	"github.com/foreshore-go/foreshore/quicksilver/internal/record"
)

var (
	// ErrUnavailable is the package's ErrUnavailable.
	ErrUnavailable = errors.New("the store is unavailable")
	// ErrRevoked reports a reader whose file has closed, or needed its pages back.
	ErrRevoked = fmt.Errorf("%w: the snapshot has ended, since the store let go of its file or needed the space", ErrUnavailable)
	// ErrTrimmed reports a position that the log does not reach.
	ErrTrimmed = errors.New("the log does not reach that far back")
	// ErrLogCorrupt reports damage to the log alone, which dropping the log mends.
	ErrLogCorrupt = errors.New("the log is damaged")
)

// Reader is the file as one commit left it. It is safe for concurrent use: its cursors only read
// the mapping. Beginning a transaction for each read would wait on the writer's lock instead.
type Reader struct {
	State
	File *File
	// FileBytes is the part of the file that has ever been used, and UsedBytes what this state takes of it.
	FileBytes, UsedBytes int64

	holders   atomic.Int64 // far below zero once it has ended
	inUse     sync.RWMutex // locked for good when the reader ends
	tx        *bbolt.Tx
	data, log *bbolt.Bucket
}

// Hold keeps the reader open until Drop. It fails if Tidy has ended it.
func (r *Reader) Hold() bool { return r.holders.Add(1) > 0 }

// Drop undoes Hold. The writer closes the reader later, since that takes its lock.
func (r *Reader) Drop() { r.holders.Add(-1) }

func (r *Reader) end() {
	r.inUse.Lock()
	_ = r.tx.Rollback() // it fails only if it has ended already
}

func (r *Reader) read(f func() error) error {
	if !r.inUse.TryRLock() {
		return ErrRevoked
	}
	defer r.inUse.RUnlock()
	return guarded(f)
}

// seek returns the first item from key on. If that is not key itself, both neighbours are checked:
// a damaged key would otherwise pass for an absent one.
func seek(c *bbolt.Cursor, key []byte) (found, stored []byte, err error) {
	found, stored = c.Seek(key)
	if found != nil {
		if _, _, err := unseal(found, stored); err != nil || bytes.Equal(found, key) {
			return found, stored, err
		}
	}
	var before, storedBefore []byte
	if found == nil {
		before, storedBefore = c.Last()
	} else {
		before, storedBefore = c.Prev()
		c.Seek(key)
	}
	if before != nil {
		if _, _, err := unseal(before, storedBefore); err != nil {
			return nil, nil, err
		}
	}
	if before != nil && bytes.Compare(before, key) >= 0 || found != nil && bytes.Compare(found, key) < 0 {
		return nil, nil, corrupt("the keys around %.80q are out of order", key)
	}
	return found, stored, nil
}

// AppendValue appends the value of key, if there is one.
func (r *Reader) AppendValue(dst []byte, key string) (_ []byte, exists bool, err error) {
	err = r.read(func() error {
		found, stored, err := seek(r.data.Cursor(), []byte(key))
		if exists = err == nil && found != nil && string(found) == key; exists {
			dst = append(dst, stored[4:]...)
		}
		return err
	})
	return dst, exists && err == nil, err
}

// Visit calls f for each item from a key on, in order, until f returns false. The slices are valid
// only during the call, and f must not block, since closing the file waits for it.
func (r *Reader) Visit(from []byte, f func(key, value []byte) bool) error {
	return r.read(func() error {
		c := r.data.Cursor()
		key, stored, err := seek(c, from)
		for err == nil && key != nil && f(key, stored[4:]) {
			last := key
			if key, stored = c.Next(); key != nil {
				if _, _, err = unseal(key, stored); err == nil && bytes.Compare(last, key) >= 0 {
					err = corrupt("the keys around %.80q are out of order", key)
				}
			}
		}
		return err
	})
}

// Chunks passes on every item, encoded as ops in chunks of about 256 KiB, and then checks that none
// was missing. f may block, and must not keep the chunk.
func (r *Reader) Chunks(f func(ops []byte) error) error {
	const chunkBytes = 256 << 10
	var chunk, from []byte
	var keys, digest uint64
	for more := true; more; {
		chunk, more = chunk[:0], false
		err := r.Visit(from, func(key, value []byte) bool {
			if more = len(chunk) >= chunkBytes; more {
				from = bytes.Clone(key)
				return false
			}
			keys, digest = keys+1, digest+uint64(checksum(key, value))
			chunk = record.AppendOp(chunk, record.Op{Key: key, Value: value})
			return true
		})
		if err == nil && len(chunk) > 0 {
			err = f(chunk)
		}
		if err != nil {
			return err
		}
	}
	return r.expect(keys, digest)
}

func (s State) expect(keys, digest uint64) error {
	if keys != s.Keys || digest != s.Digest {
		return corrupt("there are %d keys with digest %x, where %d with digest %x were written", keys, digest, s.Keys, s.Digest)
	}
	return nil
}

// Entries returns at least one entry after a sequence number that is below the head, and more up to maxBytes.
func (r *Reader) Entries(after uint64, maxBytes int) (entries []*record.Entry, err error) {
	if after < r.LogBase.Sequence {
		return nil, ErrTrimmed
	}
	err = r.read(func() error {
		c := r.log.Cursor()
		for _, raw := c.Seek(logKey(after + 1)); after < r.Head.Sequence && maxBytes > 0; _, raw = c.Next() {
			entry, err := record.DecodeEntry(bytes.Clone(raw[:min(len(raw), record.MaxEntryBytes+1)]))
			if err != nil {
				return err
			}
			if after++; entry.Sequence != after || len(entries) > 0 && !entry.Follows(entries[len(entries)-1].Mark) {
				return corrupt("log entry %d is out of place", after)
			}
			entries, maxBytes = append(entries, entry), maxBytes-len(raw)
		}
		return nil
	})
	if errors.Is(err, record.ErrCorrupt) {
		return nil, fmt.Errorf("%w: %s", ErrLogCorrupt, err.Error())
	}
	return entries, err
}

// CheckLog follows the running hash from the log's base to its head.
func (r *Reader) CheckLog() error {
	at := r.LogBase
	for at.Sequence < r.Head.Sequence {
		entries, err := r.Entries(at.Sequence, 1<<20)
		if err != nil {
			return err
		}
		if !entries[0].Follows(at) {
			break
		}
		at = entries[len(entries)-1].Mark
	}
	if at != r.Head {
		return fmt.Errorf("%w: the running hash breaks after entry %d", ErrLogCorrupt, at.Sequence)
	}
	return nil
}

// CheckData calls f for every item, and fails if any is damaged or missing.
func (r *Reader) CheckData(f func(key, value []byte)) error {
	var keys, digest uint64
	err := r.Visit(nil, func(key, value []byte) bool {
		keys, digest = keys+1, digest+uint64(checksum(key, value))
		f(key, value)
		return true
	})
	if err != nil {
		return err
	}
	return r.expect(keys, digest)
}
