package quicksilver

import (
	"context"
	"fmt"
	"strings"

	"github.com/foreshore-go/foreshore/quicksilver/internal/memory"
	"github.com/foreshore-go/foreshore/quicksilver/internal/record"
)

// Get returns a copy of a key's value, or [ErrNotFound]. Any other error, such as [ErrUnavailable] from
// a replica that has no data yet, means that the store does not know.
func (s *Store) Get(ctx context.Context, key string) ([]byte, error) {
	value, err := s.AppendValue(ctx, []byte{}, key)
	if err != nil {
		return nil, err
	}
	return value, nil
}

// AppendValue is Get that appends the value to dst. It does not allocate if dst has room and the
// answer is in memory. On an error it returns dst as it was.
func (s *Store) AppendValue(ctx context.Context, dst []byte, key string) ([]byte, error) {
	v := s.view.Load()
	if v.cache == nil {
		return dst, v.missing
	}
	if v.arriving > 0 {
		if op := record.Latest(v.last(v.arriving), key); op != nil {
			return appendResult(dst, op)
		}
	}
	switch value, answer := v.cache.Get(key); answer {
	case memory.Present:
		return append(dst, value...), nil
	case memory.Absent:
		return dst, ErrNotFound
	}
	if err := ctx.Err(); err != nil {
		return dst, err
	}
	s.counters.diskReads.Add(1)
	dst, err := s.appendFromDisk(dst, key)
	if err == nil && len(s.coldKeys) < cap(s.coldKeys) {
		select {
		case s.coldKeys <- strings.Clone(key):
		default:
		}
	}
	return dst, err
}

func appendResult(dst []byte, op *record.Op) ([]byte, error) {
	if op.Deleted {
		return dst, ErrNotFound
	}
	return append(dst, op.Value...), nil
}

func (s *Store) appendFromDisk(dst []byte, key string) ([]byte, error) {
	for {
		v := s.view.Load()
		if result, err := v.appendFromDisk(dst, key); !s.shouldRetry(v, err) {
			return result, err
		}
	}
}

// appendFromDisk does without the cache, which may have moved on.
func (v *view) appendFromDisk(dst []byte, key string) ([]byte, error) {
	if op := record.Latest(v.last(v.unsaved), key); op != nil {
		return appendResult(dst, op)
	}
	if v.reader == nil {
		return dst, v.missing
	}
	result, exists, err := v.reader.AppendValue(dst, key)
	if err != nil {
		return dst, err
	}
	if !exists {
		return dst, ErrNotFound
	}
	return result, nil
}

// Position returns the position that reads show now. It is zero while a replica has no data.
func (s *Store) Position() Position { return positionOf(s.view.Load().Head) }

// WaitFor returns once reads show the write at pos, or with the zero position once they show anything.
// It returns [ErrLost] if the store has passed pos in a history that does not have that write.
func (s *Store) WaitFor(ctx context.Context, pos Position) error {
	for {
		v := s.view.Load()
		switch {
		case v.missing == ErrClosed: //nolint:errorlint // it is never wrapped
			return ErrClosed
		case v.cache == nil:
		case pos == Position{}:
			return nil
		case pos.Compare(positionOf(v.Head)) <= 0:
			isIncluded := v.Includes(pos.numbers())
			if isIncluded && pos.Check != 0 {
				hash, err := v.hashAt(pos.Sequence)
				if s.shouldRetry(v, err) {
					continue
				}
				isIncluded = err != nil || pos.agreesWith(hash)
			}
			if !isIncluded {
				return fmt.Errorf("%w: %v, since the store is at %v", ErrLost, pos, positionOf(v.Head))
			}
			return nil
		}
		select {
		case <-v.replaced:
		case <-ctx.Done():
			if cause := s.Stats().Err; cause != nil {
				return fmt.Errorf("waiting for %v: %w (%w)", pos, ctx.Err(), cause)
			}
			return ctx.Err()
		}
	}
}
