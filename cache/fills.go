package cache

import (
	"slices"
	"sync"
	"time"

	"github.com/foreshore-go/foreshore/cache/internal/object"
	"github.com/foreshore-go/foreshore/cache/internal/rfc"
	"github.com/foreshore-go/foreshore/cache/internal/wire"
	"github.com/foreshore-go/foreshore/internal/cachekey"
)

const (
	// So many fills may go on with nobody reading, each for so long.
	maxUnattended  = 64
	unattendedTime = 10 * time.Minute
	// maxPendingPurges is how many purges by tag a fill remembers until its tags are known.
	maxPendingPurges = 16
)

// fillTable knows the fills in flight, for requests to join and purges to find.
type fillTable struct {
	mu         sync.Mutex
	byKey      map[cachekey.Key][]*fill
	unattended int
	closed     bool
	listed     sync.WaitGroup
}

// fillState is the part of a fill that the table's mutex guards.
type fillState struct {
	listed, joinable bool
	next             wire.Stage // the earliest that it may still go to
	readers          int
	running          bool
	// described is the head, once that is known to be storable.
	described *object.Head
	purged    bool
	pending   []*cachekey.Selector
	deadline  *time.Timer // set while it is unattended
}

// find returns a fill that might answer the request. It needs t.mu.
func (t *fillTable) find(x *exchange, now time.Time) *fill {
	// A request joins no fill that goes to a stage that it has reached itself, or two servers
	// that disagree about the tiers could wait for each other.
	isOpen := func(f *fill) bool { return f.joinable && f.x.partition == x.partition && f.next > x.stage }
	fills := t.byKey[x.terms.Key]
	for _, f := range fills {
		if f.described != nil && f.hasStalled(now) {
			f.joinable = false
		}
		if head := f.described; head != nil && isOpen(f) {
			if x.vary = head.Vary; head.Answers(x.partition, x.r.Header) && x.mayUse(head, now) {
				return f
			}
		}
	}
	variant := rfc.VariantOf(x.vary, x.r.Header)
	for _, f := range fills {
		if !isOpen(f) || f.described != nil || f.isAuthorised() != x.isAuthorised() {
			continue
		}
		if !slices.Equal(f.vary, x.vary) {
			f.vary, f.variant = x.vary, rfc.VariantOf(x.vary, f.asked)
		}
		if f.variant == variant {
			return f
		}
	}
	return nil
}

// turnToOrigin is for a fill that no other cache has taken. It reports false if the fill has
// become needless meanwhile, because other caches fell back on this one.
func (t *fillTable) turnToOrigin(f *fill) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	x := f.x
	x.stage = wire.Origin - 1
	if f.joinable && f.described == nil && (t.find(&x, time.Now()) != nil || x.cache.store.Changed(f.key(), x.partition, f.asked, f.stale)) {
		f.joinable = false
		return false
	}
	f.next = wire.Origin
	return true
}

// add lists a new fill. It needs t.mu.
func (t *fillTable) add(f *fill) {
	if t.byKey == nil {
		t.byKey = map[cachekey.Key][]*fill{}
	}
	f.listed, f.running = true, true
	t.byKey[f.key()] = append(t.byKey[f.key()], f)
	t.listed.Add(1)
}

// attend adds a reader. It needs t.mu.
func (t *fillTable) attend(f *fill) {
	f.readers++
	t.stopDeadline(f)
}

func (t *fillTable) stopDeadline(f *fill) {
	if f.deadline != nil {
		f.deadline.Stop()
		f.deadline = nil
		t.unattended--
	}
}

// leaveUnattended lets a fill without readers go on if it is worth it, or else cancels it. It needs t.mu.
func (t *fillTable) leaveUnattended(f *fill) {
	if f.listed && !f.purged && (f.background || f.described != nil) && t.unattended < maxUnattended {
		t.unattended++
		f.deadline = time.AfterFunc(unattendedTime, f.cancel)
		return
	}
	f.joinable = false
	f.cancel()
}

// leave takes a reader away.
func (t *fillTable) leave(f *fill) {
	t.mu.Lock()
	f.readers--
	last, running := f.readers == 0, f.running
	if last && running && !f.whole.Load() {
		t.leaveUnattended(f)
	}
	t.mu.Unlock()
	if last && !running {
		f.release()
	}
}

// describe publishes a storable head, and reports whether no purge has covered it.
func (t *fillTable) describe(f *fill, head *object.Head) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	f.described = head
	if slices.ContainsFunc(f.pending, func(s *cachekey.Selector) bool { return s.Selects(head.Key, head.Tags) }) {
		f.purged, f.joinable = true, false
	}
	f.pending = nil
	return !f.purged
}

// shut lets nobody else join.
func (t *fillTable) shut(f *fill) {
	t.mu.Lock()
	defer t.mu.Unlock()
	f.joinable = false
}

func (t *fillTable) isPurged(f *fill) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return f.purged
}

// remove forgets a fill that will store nothing more.
func (t *fillTable) remove(f *fill) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !f.listed {
		return
	}
	f.listed, f.joinable = false, false
	t.stopDeadline(f)
	if rest := slices.DeleteFunc(t.byKey[f.key()], func(other *fill) bool { return other == f }); len(rest) > 0 {
		t.byKey[f.key()] = rest
	} else {
		delete(t.byKey, f.key())
	}
	t.listed.Done()
}

// finish is the last call of the fill's own goroutine.
func (t *fillTable) finish(f *fill) {
	t.mu.Lock()
	f.running, f.joinable = false, false
	unread := f.readers == 0
	t.mu.Unlock()
	if unread {
		f.release()
	}
	t.remove(f)
}

// purge sees to it that no fill in flight stores what the selector covers, or gives it to a later request.
func (t *fillTable) purge(selector *cachekey.Selector) {
	var covered []*fill
	visit := func(key cachekey.Key) {
		for _, f := range t.byKey[key] {
			var tags []string
			if f.described != nil {
				tags = f.described.Tags
			}
			if f.stale != nil { // a 304 may bring its body under other tags
				tags = slices.Concat(tags, f.stale.Head.Tags)
			}
			undecided := f.described == nil && selector.DependsOnTags(key)
			if selector.Selects(key, tags) || undecided && len(f.pending) == maxPendingPurges {
				if f.purged, f.joinable = true, false; f.readers == 0 || f.whole.Load() {
					f.cancel()
				}
				covered = append(covered, f)
			} else if undecided {
				f.pending = append(f.pending, selector)
			}
		}
	}
	t.mu.Lock()
	if keys, only := selector.Keys(); only {
		for key := range keys {
			visit(key)
		}
	} else {
		for key := range t.byKey {
			visit(key)
		}
	}
	t.mu.Unlock()
	for _, f := range covered {
		f.unlessPurged(func() {}) // waits for one that is being stored right now
	}
}

func (t *fillTable) close() {
	t.mu.Lock()
	t.closed = true
	for _, fills := range t.byKey {
		for _, f := range fills {
			f.cancel()
		}
	}
	t.mu.Unlock()
	t.listed.Wait()
}
