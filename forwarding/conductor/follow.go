package conductor

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/foreshore-go/foreshore/forwarding"
	"github.com/foreshore-go/foreshore/internal/atomicfile"
)

// holding is an agent's tables, and what it knows of newer ones.
type holding struct {
	applied, stored snapshot
	slots           map[string]slots
	hasReadStore    bool
	// newest is the highest serial that most servers are said to hold. The first that is not applied was heard of at behindSince.
	newest                   uint64
	newestSince, behindSince time.Time
}

// slots is this server's place in one table.
type slots struct {
	first, second int
	emptySince    uint64 // a generation
}

func (h *holding) learn(now time.Time, serial uint64) {
	if serial <= max(h.newest, h.applied.serial) {
		return
	}
	if h.newest, h.newestSince = serial, now; h.behindSince.IsZero() {
		h.behindSince = now
	}
}

func (h *holding) isAheadOfStore() bool { return h.hasReadStore && h.stored.serial < h.applied.serial }

func (h *holding) take(s snapshot, self forwarding.ServerID) {
	next := map[string]slots{}
	for name, table := range s.tables {
		var mine slots
		if mine.first, mine.second = table.Slots(self); mine.first+mine.second == 0 {
			if mine.emptySince = h.slots[name].emptySince; mine.emptySince == 0 || mine.emptySince > table.Generation() {
				mine.emptySince = table.Generation()
			}
		}
		next[name] = mine
	}
	h.applied, h.slots, h.behindSince = s, next, time.Time{}
	if h.newest > s.serial {
		h.behindSince = h.newestSince
	}
}

// Learn takes another server's [Status.Agreed], by some way that does not need the store. That is how
// a server that is cut off from the store finds that it is behind. Authenticate the sender first.
func (a *Agent) Learn(agreed uint64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	// While the store can be heard, it is the better witness.
	if !a.tables.hasReadStore || len(a.faults) > 0 {
		a.tables.learn(time.Now(), agreed)
		poke(a.toRoute)
	}
}

const (
	toReportTo = "report to the store"
	toWatch    = "watch the store"
	toRead     = "read the tables"
	toApply    = "apply the tables"
	toSave     = "save the tables"
)

func (a *Agent) watch(ctx context.Context) {
	isFirst := true
	err := a.options.Store.Watch(ctx, planPrefix, func(entries []Entry) {
		if isFirst {
			a.note(toWatch, nil)
			// What is missing from the first batch is not in the store.
			entries = append([]Entry{{Key: tablesKey}}, entries...)
		}
		a.receive(entries, isFirst)
		isFirst = false
	})
	if ctx.Err() == nil {
		a.note(toWatch, err)
	}
}

func (a *Agent) receive(entries []Entry, isFirst bool) {
	latest := map[string][]byte{}
	for _, e := range entries {
		latest[e.Key] = e.Value
	}
	data, hasTables := latest[tablesKey]
	var stored snapshot
	if len(data) > 0 {
		var err error
		stored, err = decodeSnapshot(data)
		a.note(toRead, err)
		hasTables = err == nil
	}
	told, err := decodeProgress(latest[progressKey])

	a.mu.Lock()
	defer a.mu.Unlock()
	if isFirst && hasTables && stored.serial == a.tables.applied.serial {
		a.tables.newest, a.tables.behindSince = 0, time.Time{} // what other servers said was wrong
	}
	if hasTables {
		a.tables.stored, a.tables.hasReadStore = stored, true
		poke(a.toApply)
	}
	if err == nil {
		for name, set := range told.Sets {
			if set.Settled != a.progress.Sets[name].Settled {
				poke(a.toCount)
			}
		}
		a.progress = told
		a.tables.learn(time.Now(), told.Agreed)
	}
	poke(a.toRoute)
}

func (a *Agent) apply(context.Context) {
	a.mu.Lock()
	next, isNewer := a.tables.stored, a.tables.stored.serial > a.tables.applied.serial
	a.mu.Unlock()
	if !isNewer {
		return
	}
	// Saved first, so that a restart never goes back to older tables.
	if a.options.File != "" {
		err := atomicfile.Write(a.options.File, next.encode())
		if a.note(toSave, err); err != nil {
			_ = os.Remove(a.options.File) // it has been noted
		}
	}
	a.note(toApply, a.putInForce(next))
}

func (a *Agent) putInForce(s snapshot) error {
	var sets []forwarding.TrafficSet
	for _, set := range a.options.Sets {
		if set.Table = s.tables[set.Name]; set.Table != nil {
			sets = append(sets, set)
		}
	}
	if err := a.options.Apply(sets); err != nil {
		return err
	}
	a.change(func() { a.tables.take(s, a.options.Self.ID) })
	return nil
}

// maxFileBytes leaves room for the largest table in every set.
const maxFileBytes = 64 << 20

func (a *Agent) restore() {
	if a.options.File == "" {
		return
	}
	data, err := atomicfile.Read(a.options.File, maxFileBytes)
	var saved snapshot
	if err == nil {
		saved, err = decodeSnapshot(data)
	}
	if err == nil {
		err = a.putInForce(saved)
	}
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		a.options.Logger.Warn("the saved tables are not used", "file", a.options.File, "error", err)
	}
}
