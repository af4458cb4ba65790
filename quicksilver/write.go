package quicksilver

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/foreshore-go/foreshore/quicksilver/internal/disk"
	"github.com/foreshore-go/foreshore/quicksilver/internal/record"
)

// maxGroup is the most batches in one commit.
const maxGroup = 512

// write is a batch on its way to the root's log.
type write struct {
	entry      *record.Entry
	conditions []Op
	done       chan error
}

// Write applies a batch on the root, whole or not at all, and returns once it is durable. Of two
// changes to one key the later counts. Batches that arrive together share a commit.
//
// After [ErrInvalid], [ErrConflict], [ErrFull], [ErrNotRoot], [ErrFenced], [ErrUnavailable] and [ErrClosed], nothing
// was written. [ErrUnconfirmed] comes with a position: the batch is written, but ctx ended before the
// replicas that [Replicated] asked for had it. After any other error, such as ctx's or the disk's, it
// may have been written or not.
func (s *Store) Write(ctx context.Context, ops ...Op) (Position, error) {
	w, err := newWrite(ops)
	if err != nil {
		return Position{}, err
	}
	current, err := s.submit(ctx, w)
	if err != nil {
		return Position{}, err
	}
	select {
	case err = <-w.done:
	case <-ctx.Done():
		err = fmt.Errorf("the batch may yet be written: %w", ctx.Err())
	}
	if err != nil {
		return Position{}, err
	}
	return positionOf(w.entry.Mark), s.awaitReplicas(ctx, current, w.entry)
}

func (s *Store) submit(ctx context.Context, w *write) (*shift, error) {
	current := s.shift.Load()
	if err := context.Cause(current.ctx); err != nil {
		return nil, err
	}
	if !s.view.Load().isRoot {
		return nil, ErrNotRoot
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	select {
	case s.writes <- w:
		return current, nil
	case <-current.ctx.Done():
		return nil, context.Cause(current.ctx)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// commitWrites is the root's writer.
func (s *Store) commitWrites(ctx context.Context) {
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case first := <-s.writes:
			if err := s.awaitRoom(ctx); err != nil {
				first.done <- err
			} else {
				s.commitGroup(s.gather(first))
			}
		}
	}
}

// awaitRoom keeps the root from running too far ahead of its file.
func (s *Store) awaitRoom(ctx context.Context) error {
	for {
		v := s.view.Load()
		_, saveErr, damage := s.health.state()
		if damage != nil || !s.isBacklogged(v, 1) {
			return damage
		}
		if saveErr != nil {
			return saveErr
		}
		select {
		case <-v.replaced:
		case <-time.After(s.opts.Heartbeat): // a failure makes no new view
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// gather takes the writes that came while the last commit ran.
func (s *Store) gather(first *write) []*write {
	group, size := []*write{first}, first.entry.Weight()
	for len(group) < maxGroup && size < s.opts.entryBytes() {
		select {
		case w := <-s.writes:
			group, size = append(group, w), size+w.entry.Weight()
		default:
			return group
		}
	}
	return group
}

func (s *Store) commitGroup(group []*write) {
	v := s.view.Load()
	refusals, entries := make([]error, len(group)), make([]*record.Entry, 0, len(group))
	err := s.fence(v)
	if err == nil {
		head, now, full := v.Head, time.Now(), s.fullness(v)
		for i, w := range group {
			if full != nil && slices.ContainsFunc(w.entry.Ops, isPut) {
				refusals[i] = full
			} else if refusals[i] = s.checkConditions(w.conditions, entries); refusals[i] == nil {
				entries = append(entries, w.entry.Seal(head, head.Epoch, now))
				head = w.entry.Mark
			}
		}
	}
	if len(entries) > 0 {
		err = s.journalAndShow(v, entries)
	}
	// A conflict may rest on an earlier batch of the group, so it stands only if that was written.
	for i, w := range group {
		if err != nil {
			refusals[i] = err
		}
		w.done <- refusals[i]
	}
}

func (s *Store) journalAndShow(v *view, entries []*record.Entry) error {
	err := s.journal.Append(entries, v.reader.Head.Sequence)
	s.health.mu.Lock()
	s.health.journalErr = err
	s.health.mu.Unlock()
	switch {
	case err == nil:
		s.counters.commits.Add(1)
		s.show(entries)
	case errors.Is(err, disk.ErrUncertain):
		s.condemn(err)
	}
	return err
}

// fullness returns an error if this is a root that takes only deletions.
func (s *Store) fullness(v *view) error {
	if v.isRoot && v.reader != nil && v.reader.UsedBytes+v.unsavedBytes > s.opts.DiskBytes {
		return fmt.Errorf("%w: delete keys, or raise DiskBytes from %d", ErrFull, s.opts.DiskBytes)
	}
	return nil
}

func isPut(op record.Op) bool { return !op.Deleted }

// checkConditions judges a batch that will come after earlier.
func (s *Store) checkConditions(conditions []Op, earlier []*record.Entry) error {
	var value []byte
	for _, condition := range conditions {
		var err error
		if op := record.Latest(earlier, condition.key); op != nil {
			value, err = appendResult(value[:0], op)
		} else {
			value, err = s.AppendValue(context.Background(), value[:0], condition.key)
		}
		switch exists := err == nil; {
		case !exists && !errors.Is(err, ErrNotFound):
			return err
		case condition.kind == opIfAbsent && exists:
			return fmt.Errorf("%w: %.80q exists", ErrConflict, condition.key)
		case condition.kind == opIfValue && !exists:
			return fmt.Errorf("%w: %.80q does not exist", ErrConflict, condition.key)
		case condition.kind == opIfValue && !bytes.Equal(value, condition.value):
			return fmt.Errorf("%w: %.80q has another value", ErrConflict, condition.key)
		}
	}
	return nil
}

// fence returns an error if this is a root that has been replaced.
func (s *Store) fence(v *view) error {
	if newest := s.newestEpoch.Load(); v.isRoot && newest > v.Head.Epoch {
		return fmt.Errorf("%w: it has epoch %d, and this one %d", ErrFenced, newest, v.Head.Epoch)
	}
	return nil
}

// hearOfEpoch takes news of this database's epochs from anywhere, and passes it on towards the root.
func (s *Store) hearOfEpoch(epoch uint64) {
	for known := s.newestEpoch.Load(); epoch > known; known = s.newestEpoch.Load() {
		if s.newestEpoch.CompareAndSwap(known, epoch) {
			s.chores.raise()
			s.link.news.raise()
			s.acks.wake()
		}
	}
}
