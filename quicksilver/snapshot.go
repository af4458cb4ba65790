package quicksilver

import (
	"bytes"
	"context"
	"fmt"
	"iter"
	"sync/atomic"

	"github.com/foreshore-go/foreshore/quicksilver/internal/record"
)

// Item is a key and a copy of its value.
type Item struct {
	Key   string
	Value []byte
}

// Snapshot is the data at one position. It reads from disk, holds up no writer, and is safe for
// concurrent use. Close it soon, since the file cannot reuse the pages that it sees.
//
// Its reads fail with [ErrUnavailable] once the store has closed, released or replaced its file, or
// once later writes have replaced 1 GiB of pages or a quarter of [Options.DiskBytes].
type Snapshot struct {
	store  *Store
	view   *view
	closed atomic.Bool
}

// Snapshot returns the data as it is now. It fails with [ErrUnavailable] while the store has no file.
func (s *Store) Snapshot() (*Snapshot, error) {
	for {
		v := s.view.Load()
		if v.reader == nil {
			return nil, v.missing
		}
		if v.reader.Hold() {
			return &Snapshot{store: s, view: v}, nil
		}
	}
}

// Position returns the position that it shows, from which a watch can go on.
func (n *Snapshot) Position() Position { return positionOf(n.view.Head) }

// Close frees the snapshot. The error is always nil.
func (n *Snapshot) Close() error {
	if !n.closed.Swap(true) {
		n.view.reader.Drop()
	}
	return nil
}

func (n *Snapshot) check(ctx context.Context) error {
	if n.closed.Load() {
		return fmt.Errorf("%w: the snapshot is closed", ErrUnavailable)
	}
	return ctx.Err()
}

// Get is [Store.Get] at the snapshot's position.
func (n *Snapshot) Get(ctx context.Context, key string) ([]byte, error) {
	if err := n.check(ctx); err != nil {
		return nil, err
	}
	value, err := n.view.appendFromDisk([]byte{}, key)
	if err != nil {
		n.store.noteDamage(n.view.reader, err)
		return nil, err
	}
	return value, nil
}

// Scan yields the items whose keys start with prefix, in the order of the keys' bytes. An error ends it.
func (n *Snapshot) Scan(ctx context.Context, prefix string) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		newer := record.Net(n.view.last(n.view.unsaved), prefix)
		yieldNewer := func() bool {
			op := newer[0]
			newer = newer[1:]
			return op.Deleted || yield(Item{string(op.Key), bytes.Clone(op.Value)}, nil)
		}
		for item, err := range n.scanDisk(ctx, prefix) {
			if err != nil {
				yield(Item{}, err)
				return
			}
			isReplaced := false
			for len(newer) > 0 && string(newer[0].Key) <= item.Key {
				if isReplaced = string(newer[0].Key) == item.Key; !yieldNewer() {
					return
				}
			}
			if !isReplaced && !yield(item, nil) {
				return
			}
		}
		for len(newer) > 0 && yieldNewer() {
		}
	}
}

// scanDisk copies a few items at a time, so that the caller's loop runs outside the file.
func (n *Snapshot) scanDisk(ctx context.Context, prefix string) iter.Seq2[Item, error] {
	const chunkItems, chunkBytes = 256, 256 << 10
	return func(yield func(Item, error) bool) {
		var chunk []Item
		for from := []byte(prefix); from != nil; {
			size, next := 0, []byte(nil)
			chunk = chunk[:0]
			err := n.check(ctx)
			if err == nil {
				err = n.view.reader.Visit(from, func(key, value []byte) bool {
					if !record.HasPrefix(key, prefix) {
						return false
					}
					if len(chunk) == chunkItems || size >= chunkBytes {
						next = bytes.Clone(key)
						return false
					}
					chunk, size = append(chunk, Item{string(key), bytes.Clone(value)}), size+len(value)
					return true
				})
			}
			if err != nil {
				n.store.noteDamage(n.view.reader, err)
				yield(Item{}, err)
				return
			}
			for _, item := range chunk {
				if !yield(item, nil) {
					return
				}
			}
			from = next
		}
	}
}

// Scan is [Snapshot.Scan] on a snapshot that lasts as long as the loop.
func (s *Store) Scan(ctx context.Context, prefix string) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		snapshot, err := s.Snapshot()
		if err != nil {
			yield(Item{}, err)
			return
		}
		defer snapshot.Close()
		snapshot.Scan(ctx, prefix)(yield)
	}
}
