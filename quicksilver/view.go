package quicksilver

import (
	"errors"
	"slices"

	"github.com/foreshore-go/foreshore/quicksilver/internal/disk"
	"github.com/foreshore-go/foreshore/quicksilver/internal/memory"
	"github.com/foreshore-go/foreshore/quicksilver/internal/record"
	"github.com/foreshore-go/foreshore/quicksilver/internal/wire"
)

// maxEntriesInMemory applies before they are on disk, and again after. A read from disk searches the first lot.
const maxEntriesInMemory = 8192

// view is a store's state at one moment. It is replaced and never changed, and that is what makes
// a batch appear whole to readers who take no lock.
type view struct {
	record.History
	isRoot bool
	// cache is nil until there is data, and reader is nil without a file. Then missing says why.
	cache   *memory.Cache
	reader  *disk.Reader
	missing error

	// recent ends at the head. Its last entries are unsaved, which is to say not in reader, and the
	// last of those may be arriving, and only partly in the cache.
	recent                    []*record.Entry
	unsaved, arriving         int
	recentBytes, unsavedBytes int64
	// awaited is the sequence number of the last entry whose writer waits for replicas.
	awaited uint64

	// replaced is closed when there is a newer view.
	replaced chan struct{}
}

func (v *view) last(n int) []*record.Entry { return v.recent[len(v.recent)-n:] }

// publish replaces the view. The caller holds s.changing.
func (s *Store) publish(next view) {
	next.replaced = make(chan struct{})
	close(s.view.Swap(&next).replaced)
}

// change publishes an edited copy of the view.
func (s *Store) change(edit func(*view)) {
	s.changing.Lock()
	defer s.changing.Unlock()
	next := *s.view.Load()
	edit(&next)
	s.publish(next)
}

// show makes entries, which follow the head, visible all at once.
func (s *Store) show(entries []*record.Entry) {
	s.changing.Lock()
	defer s.changing.Unlock()
	next := *s.view.Load()
	next.History, next.recent = next.After(entries), append(next.recent, entries...)
	next.unsaved, next.arriving = next.unsaved+len(entries), len(entries)
	for _, entry := range entries {
		next.recentBytes += entry.Weight()
		next.unsavedBytes += entry.Weight()
		if entry.Replicas > 0 {
			next.awaited = entry.Sequence
		}
	}
	s.publish(next)
	applyTo(next.cache, entries)
	// Nothing has happened that a waiter would care about, so the channel stays.
	settled := *s.view.Load()
	settled.arriving = 0
	s.view.Store(&settled)
}

func applyTo(cache *memory.Cache, entries []*record.Entry) {
	for _, entry := range entries {
		for _, op := range entry.Ops {
			if op.Deleted {
				cache.Delete(op.Key)
			} else {
				cache.Put(op.Key, op.Value)
			}
		}
	}
}

// saved moves the view on to a newer reader, and forgets the oldest entries.
func (v *view) saved(reader *disk.Reader, maxBytes int64) {
	for v.reader = reader; v.unsaved > int(v.Head.Sequence-reader.Head.Sequence); v.unsaved-- {
		v.unsavedBytes -= v.last(v.unsaved)[0].Weight()
	}
	old := 0
	forget := func(keep int) {
		for ; old < len(v.recent)-v.unsaved; old++ {
			isOver := len(v.recent)-v.unsaved-old > maxEntriesInMemory/keep || v.recentBytes-v.unsavedBytes > maxBytes/int64(keep)
			if !isOver && v.recent[old].Sequence > reader.LogBase.Sequence {
				break
			}
			v.recentBytes -= v.recent[old].Weight()
		}
	}
	// Only a copy lets go of the entries, so it is made seldom.
	if forget(1); old > 0 {
		forget(2)
		v.recent = slices.Clone(v.recent[old:])
	}
}

// entriesAfter returns some of the entries after a sequence number that is below the head.
func (v *view) entriesAfter(sequence uint64) ([]*record.Entry, error) {
	if behind := v.Head.Sequence - sequence; behind <= uint64(len(v.recent)) {
		return v.last(int(behind)), nil
	}
	if v.reader == nil {
		return nil, v.missing
	}
	return v.reader.Entries(sequence, 128<<10)
}

// hashAt returns the running hash at a sequence number that is not above the head.
func (v *view) hashAt(sequence uint64) (record.Hash, error) {
	if sequence == v.Head.Sequence {
		return v.Head.Hash, nil
	}
	entries, err := v.entriesAfter(sequence)
	if err != nil {
		return record.Hash{}, err
	}
	return entries[0].Previous, nil
}

// compare says whether a mark is in the log.
func (s *Store) compare(m record.Mark) (*view, wire.Comparison) {
	for {
		v := s.view.Load()
		if v.cache == nil || m.Sequence > v.Head.Sequence {
			return v, wire.Unknown
		}
		hash, err := v.hashAt(m.Sequence)
		switch {
		case s.shouldRetry(v, err):
		case err != nil:
			return v, wire.Unknown
		case hash == m.Hash:
			return v, wire.Same
		default:
			return v, wire.Different
		}
	}
}

// shouldRetry reports whether a read failed only because its view had been replaced. It also passes
// on news of damage.
func (s *Store) shouldRetry(v *view, err error) bool {
	s.noteDamage(v.reader, err)
	return errors.Is(err, disk.ErrRevoked) && s.view.Load().reader != v.reader
}

// hasKeys errs towards yes.
func (v *view) hasKeys() bool {
	hasOps := func(entry *record.Entry) bool { return len(entry.Ops) > 0 }
	return v.cache != nil && (v.reader == nil || v.reader.Keys > 0 || slices.ContainsFunc(v.last(v.unsaved), hasOps))
}
