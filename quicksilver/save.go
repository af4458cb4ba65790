package quicksilver

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/foreshore-go/foreshore/quicksilver/internal/disk"
	"github.com/foreshore-go/foreshore/quicksilver/internal/record"
)

// freshnessInterval is how often an idle replica writes down that it was up to date.
const freshnessInterval = time.Minute

// saveDelay lets a store share one commit among many entries. Replicas get an entry in the same moment,
// so theirs is random: those that share a disk or a host would otherwise all stall together.
func saveDelay(isRoot bool) time.Duration {
	if isRoot {
		return time.Second
	}
	return 500*time.Millisecond + rand.N(2500*time.Millisecond)
}

func (s *Store) local(isRoot bool) disk.Local {
	local := disk.Local{IsRoot: isRoot, Self: s.self, NewestEpoch: s.newestEpoch.Load(), FreshAt: s.link.freshAt()}
	if isRoot {
		local.Former, _ = s.link.state()
	}
	return local
}

func (s *Store) retention() disk.Retention {
	isLogDamaged, _, _ := s.health.state()
	return disk.Retention{Since: time.Now().Add(-s.opts.LogAge), MaxBytes: s.opts.LogBytes, None: isLogDamaged}
}

// save commits the entries that are shown and unsaved, and then more, which it shows once they are durable.
func (s *Store) save(more []*record.Entry, asRoot bool) error {
	s.saving.Lock()
	defer s.saving.Unlock()
	if damage := s.health.damaged(); damage != nil || s.file == nil {
		return damage
	}
	s.file.Tidy()
	v, keep := s.view.Load(), s.retention()
	err := s.file.Commit(slices.Concat(v.last(v.unsaved), more), s.local(asRoot), keep)
	s.health.mu.Lock()
	isNews := err != nil && s.health.saveErr == nil
	if s.health.saveErr = err; err == nil && keep.None {
		s.health.isLogDamaged, s.health.logDroppedTo = false, s.file.Current().LogBase.Sequence
	}
	s.health.mu.Unlock()
	if errors.Is(err, ErrCorrupt) || errors.Is(err, disk.ErrUncertain) {
		s.condemn(err)
	} else if isNews {
		s.log.Error("could not write to the disk", "error", err)
	}
	if err != nil {
		return err
	}
	if len(more) > 0 {
		s.show(more)
	}
	s.change(func(v *view) {
		v.isRoot = asRoot
		v.saved(s.file.Current(), s.opts.entryBytes())
	})
	s.counters.commits.Add(1)
	return nil
}

// hasChores reports whether a commit is due though there is no entry to save.
func (s *Store) hasChores(v *view) bool {
	if v.reader == nil || s.health.damaged() != nil {
		return false
	}
	_, saveErr, _ := s.health.state()
	isFreshnessOld := !v.isRoot && s.link.freshAt().Sub(v.reader.FreshAt) > freshnessInterval
	return saveErr != nil || isFreshnessOld || s.newestEpoch.Load() > max(v.reader.NewestEpoch, v.reader.Head.Epoch) || v.reader.Exceeds(s.retention())
}

// isBacklogged reports whether the unsaved entries are over a share of their limit.
func (s *Store) isBacklogged(v *view, share int64) bool {
	return v.unsavedBytes*share > s.opts.entryBytes() || int64(v.unsaved)*share > maxEntriesInMemory
}

// saveInBackground moves entries from memory to the file.
func (s *Store) saveInBackground(ctx context.Context) {
	chores := time.NewTicker(s.opts.patience())
	defer chores.Stop()
	var due <-chan time.Time
	for {
		v := s.view.Load()
		canSave := v.unsaved > 0 && v.reader != nil && s.health.damaged() == nil
		mustConfirm := !v.isRoot && v.awaited > v.Head.Sequence-uint64(v.unsaved)
		if !canSave || !mustConfirm && !s.isBacklogged(v, 2) {
			if canSave && due == nil {
				due = time.After(saveDelay(v.isRoot))
			}
			select {
			case <-ctx.Done():
				return
			case <-v.replaced:
				continue
			case <-due:
				due = nil
			case <-chores.C:
			case <-s.chores:
			}
			if (!canSave || due != nil) && !s.hasChores(v) {
				continue
			}
		}
		due = nil
		if s.saveAndConfirm() != nil && !sleep(ctx, s.opts.Heartbeat) || ctx.Err() != nil {
			return
		}
	}
}

func (s *Store) saveAndConfirm() error {
	before := s.view.Load()
	if err := s.save(nil, before.isRoot); err != nil {
		return err
	}
	// The commit may have taken entries that came after the first look.
	after := s.view.Load()
	if !after.isRoot && after.reader != nil && after.awaited > before.Head.Sequence-uint64(before.unsaved) {
		s.acks.add(s.self, after.reader.Head)
		s.link.news.raise()
	}
	if s.hasChores(after) {
		s.chores.raise() // a long log is trimmed in steps
	}
	return nil
}

// saveBeforeLeaving runs when the workers have stopped.
func (s *Store) saveBeforeLeaving() error {
	v := s.view.Load()
	if v.isRoot && v.unsaved == 0 && !s.hasChores(v) || s.health.damaged() != nil {
		return nil
	}
	if err := s.save(nil, v.isRoot); err != nil {
		return fmt.Errorf("saving the last entries: %w", err)
	}
	return nil
}
