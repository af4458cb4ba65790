package disk

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/foreshore-go/foreshore/quicksilver/internal/record"
)

// ErrFull is the package's ErrFull.
var ErrFull = errors.New("the store is full")

// ErrUncertain reports a commit that failed after the file had taken it, so that it may or may not
// outlast a power cut. The file must take no more.
var ErrUncertain = errors.New("the disk failed while it made a write durable")

// Trimming beyond what a commit adds is done a little at a time, so that no write waits long for it.
const (
	trimEntries = 2000
	trimBytes   = 8 << 20
)

// orderedFill is how full pages are left when keys come in order. bbolt's half suits keys that come anywhere.
const orderedFill = 0.9

// Retention says which entries the log keeps.
type Retention struct {
	Since    time.Time
	MaxBytes int64
	// None empties the log without reading it.
	None bool
}

// Commit durably appends entries, which follow the head, applies them and trims the log.
func (f *File) Commit(entries []*record.Entry, local Local, keep Retention) error {
	before := f.Current()
	err := guarded(func() error {
		return f.db.Update(func(tx *bbolt.Tx) error {
			state := before.State
			state.Local = local
			if err := trim(tx, &state, keep, entries); err != nil {
				return err
			}
			if err := apply(tx, before.data, &state, entries); err != nil {
				return err
			}
			return tx.Bucket(metaBucket).Put(stateKey, state.encode())
		})
	})
	switch {
	case err == nil:
		if err = f.advance(); err != nil {
			return fmt.Errorf("%w: %w", ErrUncertain, err)
		}
	case errors.Is(err, record.ErrCorrupt):
	case errors.Is(err, bolterrors.ErrMaxSizeReached):
		return explain(err)
	case f.db.View(func(tx *bbolt.Tx) error {
		if tx.ID() != before.tx.ID() {
			return ErrUncertain
		}
		return nil
	}) != nil:
		return fmt.Errorf("%w: %w", ErrUncertain, err)
	}
	return err
}

func explain(err error) error {
	if errors.Is(err, bolterrors.ErrMaxSizeReached) {
		return fmt.Errorf("%w: the data needs a larger DiskBytes", ErrFull)
	}
	return err
}

// apply reads the old values from a bucket as it was before the transaction.
func apply(tx *bbolt.Tx, old *bbolt.Bucket, state *State, entries []*record.Entry) error {
	data, log := tx.Bucket(dataBucket), tx.Bucket(logBucket)
	log.FillPercent = 1 // it is only appended to
	for _, entry := range entries {
		if err := log.Put(logKey(entry.Sequence), entry.Raw); err != nil {
			return err
		}
		state.LogBytes += int64(len(entry.Raw))
	}
	state.History = state.After(entries)
	cursor, ops := old.Cursor(), record.Net(entries, "")
	if last, _ := cursor.Last(); len(ops) > 0 && bytes.Compare(last, ops[0].Key) < 0 {
		data.FillPercent = orderedFill
	}
	for _, op := range ops {
		found, stored, err := seek(cursor, op.Key)
		if err != nil {
			return err
		}
		if bytes.Equal(found, op.Key) {
			state.Keys, state.Digest = state.Keys-1, state.Digest-sumOf(stored)
		}
		if op.Deleted {
			err = data.Delete(op.Key)
		} else {
			stored = seal(op.Key, op.Value)
			state.Keys, state.Digest = state.Keys+1, state.Digest+sumOf(stored)
			err = data.Put(op.Key, stored)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func trim(tx *bbolt.Tx, state *State, keep Retention, coming []*record.Entry) error {
	comingBytes := int64(0)
	for _, entry := range coming {
		comingBytes += int64(len(entry.Raw))
	}
	log, first := tx.Bucket(logBucket), state.LogBase.Sequence+1
	c, floor := log.Cursor(), state.LogBytes-comingBytes-trimBytes
	for _, raw := c.First(); raw != nil && !keep.None; _, raw = c.Next() {
		isOver := state.LogBytes+comingBytes > keep.MaxBytes
		hasDoneEnough := state.LogBytes < floor || !isOver && state.LogBase.Sequence >= first+uint64(len(coming))+trimEntries
		if hasDoneEnough || !isOver && !record.TimeOf(raw).Before(keep.Since) {
			break
		}
		entry, err := record.DecodeEntry(raw)
		if keep.None = err != nil || !entry.Follows(state.LogBase); !keep.None {
			state.LogBase, state.LogBytes = entry.Mark, state.LogBytes-int64(len(raw))
		}
	}
	if keep.None {
		state.LogBase, state.LogBytes = state.Head, 0
		if err := tx.DeleteBucket(logBucket); err != nil {
			return err
		}
		_, err := tx.CreateBucket(logBucket)
		return err
	}
	for sequence := first; sequence <= state.LogBase.Sequence; sequence++ {
		if err := log.Delete(logKey(sequence)); err != nil {
			return err
		}
	}
	return nil
}

// Exceeds reports whether a commit would trim the log.
func (r *Reader) Exceeds(keep Retention) (exceeds bool) {
	err := r.read(func() error {
		_, raw := r.log.Cursor().First()
		exceeds = raw != nil && (keep.None || r.LogBytes > keep.MaxBytes || record.TimeOf(raw).Before(keep.Since))
		return nil
	})
	return exceeds || err != nil
}
