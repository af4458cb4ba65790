package quicksilver

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/foreshore-go/foreshore/quicksilver/internal/disk"
	"github.com/foreshore-go/foreshore/quicksilver/internal/record"
)

// Batch is what one write changed.
type Batch struct {
	Position Position
	// Time is by the root's clock.
	Time time.Time
	// Changes are in key order, one to a key.
	Changes []Change
}

// Change is a put or a deletion. The value is a copy.
type Change struct {
	Key     string
	Value   []byte
	Deleted bool
}

// Watch yields, in order, every batch after a position that changes a key with the prefix, cut down to
// those keys. Take the position from a [Snapshot], a write or an earlier batch. The zero position means
// the database's start, which only a log that is whole reaches. One that is still to come is waited for.
//
// A slow watcher reads from the log, so it costs no memory and holds nobody up. The watch ends only with
// an error: ctx's, [ErrClosed], or [ErrGap] if the log has been trimmed, or replaced by a snapshot or
// another epoch's. After ErrGap, read a new snapshot and watch from its position.
func (s *Store) Watch(ctx context.Context, prefix string, after Position) iter.Seq2[Batch, error] {
	return func(yield func(Batch, error) bool) {
		at, err := s.markAt(ctx, after)
		for err == nil {
			var entries []*record.Entry
			entries, err = s.awaitEntries(ctx, at)
			for _, entry := range entries {
				if err = ctx.Err(); err != nil {
					break
				}
				if ops := entry.Under(prefix); len(ops) > 0 && !yield(batchOf(entry, ops), nil) {
					return
				}
				at = entry.Mark
			}
		}
		yield(Batch{}, err)
	}
}

func batchOf(entry *record.Entry, ops []record.Op) Batch {
	batch := Batch{Position: positionOf(entry.Mark), Time: time.Unix(0, entry.Time), Changes: make([]Change, len(ops))}
	for i, op := range ops {
		if batch.Changes[i] = (Change{Key: string(op.Key), Deleted: op.Deleted}); !op.Deleted {
			batch.Changes[i].Value = bytes.Clone(op.Value)
		}
	}
	return batch
}

// markAt finds the hash at a position, by which a watch knows that its history is still the store's.
func (s *Store) markAt(ctx context.Context, pos Position) (record.Mark, error) {
	if pos == (Position{}) {
		pos.Epoch = 1
	}
	for {
		if err := s.WaitFor(ctx, pos); errors.Is(err, ErrLost) {
			return record.Mark{}, fmt.Errorf("%w: %w", ErrGap, err)
		} else if err != nil {
			return record.Mark{}, err
		}
		v := s.view.Load()
		if !v.Includes(pos.numbers()) {
			continue
		}
		hash, err := v.hashAt(pos.Sequence)
		if err == nil && !pos.agreesWith(hash) {
			continue // the history has just been replaced, which WaitFor will say
		}
		if err == nil {
			return record.Mark{Position: pos.numbers(), Hash: hash}, nil
		}
		if err = s.logError(v, pos, err); err == nil {
			err = awaitChange(ctx, v)
		}
		if err != nil {
			return record.Mark{}, err
		}
	}
}

// logError says what a failed read of the log means for a follower or a watcher. Nil means that a later view may do.
func (s *Store) logError(v *view, at Position, err error) error {
	switch {
	case s.shouldRetry(v, err):
		return nil
	case errors.Is(err, disk.ErrTrimmed) || errors.Is(err, disk.ErrLogCorrupt):
		return fmt.Errorf("%w: %v: %w", ErrGap, at, err)
	case v.reader == nil && !errors.Is(err, ErrClosed):
		return nil
	}
	return err
}

// entriesAfter returns some of the entries after a mark, or none if there are none to be had in this view.
func (s *Store) entriesAfter(v *view, at record.Mark) ([]*record.Entry, error) {
	if v.cache == nil {
		return nil, v.missing
	}
	if at == v.Head {
		return nil, nil
	}
	if at.Sequence < v.Head.Sequence {
		entries, err := v.entriesAfter(at.Sequence)
		if err != nil {
			return nil, s.logError(v, positionOf(at), err)
		}
		if entries[0].Follows(at) {
			return entries, nil
		}
	}
	return nil, fmt.Errorf("%w: %v: the store has taken on another history", ErrGap, positionOf(at))
}

func (s *Store) awaitEntries(ctx context.Context, at record.Mark) ([]*record.Entry, error) {
	for {
		v := s.view.Load()
		entries, err := s.entriesAfter(v, at)
		if len(entries) == 0 && err == nil {
			err = awaitChange(ctx, v)
		}
		if len(entries) > 0 || err != nil {
			return entries, err
		}
	}
}

func awaitChange(ctx context.Context, v *view) error {
	select {
	case <-v.replaced:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
