package disk

import (
	"bytes"
	"errors"
	"io/fs"
	"os"

	"go.etcd.io/bbolt"

	"github.com/foreshore-go/foreshore/quicksilver/internal/record"
)

// Builder writes a new file from items in key order, in memory that does not grow with them.
type Builder struct {
	db           *bbolt.DB
	path         string
	state        State
	last         []byte
	keys, digest uint64
}

// NewBuilder replaces whatever is at path.
func NewBuilder(path string, maxBytes int64, summary record.Summary) (*Builder, error) {
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	db, err := openBolt(path, maxBytes)
	if err != nil {
		os.Remove(path)
		return nil, err
	}
	db.NoSync, db.NoGrowSync = true, true // Finish syncs it
	b := &Builder{db: db, path: path, state: State{Summary: summary, LogBase: summary.Head}}
	err = db.Update(func(tx *bbolt.Tx) error {
		for _, name := range [][]byte{dataBucket, logBucket, metaBucket} {
			if _, err := tx.CreateBucket(name); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		b.Abandon()
		return nil, err
	}
	return b, nil
}

// AddItems takes what Reader.Chunks gave.
func (b *Builder) AddItems(ops []byte) error {
	return explain(b.db.Update(func(tx *bbolt.Tx) error {
		data := tx.Bucket(dataBucket)
		data.FillPercent = orderedFill
		last := b.last
		for len(ops) > 0 {
			op, rest, ok := record.CutOp(ops)
			if !ok || op.Deleted || bytes.Compare(last, op.Key) >= 0 {
				return corrupt("the snapshot's items are malformed or out of order")
			}
			stored := seal(op.Key, op.Value)
			if err := data.Put(op.Key, stored); err != nil {
				return err
			}
			b.keys, b.digest, last, ops = b.keys+1, b.digest+sumOf(stored), op.Key, rest
		}
		b.last = bytes.Clone(last)
		return nil
	}))
}

// AddEntries applies entries that follow the items.
func (b *Builder) AddEntries(entries []*record.Entry) error {
	head := b.state.Head
	for _, entry := range entries {
		if !entry.Follows(head) {
			return corrupt("the snapshot's log entry %d is out of place", entry.Sequence)
		}
		head = entry.Mark
	}
	if err := b.state.expect(b.keys, b.digest); err != nil {
		return err
	}
	return b.db.View(func(before *bbolt.Tx) error {
		return b.db.Update(func(tx *bbolt.Tx) error {
			err := apply(tx, before.Bucket(dataBucket), &b.state, entries)
			b.keys, b.digest = b.state.Keys, b.state.Digest
			return err
		})
	})
}

// History returns the history so far.
func (b *Builder) History() record.History { return b.state.History }

// Finish checks that every item has come, and leaves a durable, closed file.
func (b *Builder) Finish(local Local) error {
	if err := b.state.expect(b.keys, b.digest); err != nil {
		return err
	}
	b.state.Local = local
	b.db.NoSync = false
	if err := b.db.Update(func(tx *bbolt.Tx) error { return tx.Bucket(metaBucket).Put(stateKey, b.state.encode()) }); err != nil {
		return err
	}
	return b.db.Close()
}

// Abandon removes the file, unless it has been moved.
func (b *Builder) Abandon() {
	b.db.Close()
	os.Remove(b.path)
}
