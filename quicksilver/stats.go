package quicksilver

import (
	"cmp"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/foreshore-go/foreshore/quicksilver/internal/record"
)

type counters struct {
	followers                                             atomic.Int64
	diskReads, commits, bootstraps, corruptions, refusals atomic.Uint64
}

// Stats is a store's state, and its counters since Open.
type Stats struct {
	// Database is the ID that a root and its replicas share. It is empty until a replica has had data.
	Database string
	IsRoot   bool
	// Position is what reads show, and Durable what is on this store's disk. A watch can start from
	// LogStart or later. The last two are zero while there is no file.
	Position, Durable, LogStart Position
	// Upstream is the one that a replica has caught up with and follows now, if any.
	Upstream string
	// Staleness is how long ago the store last knew that it had all that the root had. It is zero on
	// the root. A healthy replica's rises to one heartbeat for each level of the tree, and after a crash
	// it can be a minute too high. It is over a century if there was no such time, and on a fenced root.
	Staleness time.Duration
	// Err says why the store is not working as it should, and is nil if it is. It may wrap
	// [ErrDiverged], [ErrFenced], [ErrFull], [ErrCorrupt] or [ErrUnavailable].
	Err error

	// Keys, DiskBytes and LogBytes describe the file, which is up to a second behind on the root, and three on a replica.
	Keys int64
	// InMemory reports whether every value is in memory.
	InMemory bool
	// These three are what it uses of the options with the same names.
	MemoryBytes, DiskBytes, LogBytes int64
	Followers                        int

	// DiskReads counts the reads that memory could not answer, and Commits the writes to the journal and the file.
	DiskReads, Commits uint64
	// Bootstraps counts the snapshots that it took from upstream, and Corruptions the damage that it found in its files.
	Bootstraps, Corruptions uint64
	// DivergedFollowers counts the requests of followers with another database or a forked history.
	DivergedFollowers uint64
}

// Stats returns the state and the counters.
func (s *Store) Stats() Stats {
	s.changing.Lock()
	v := s.view.Load()
	stats := Stats{IsRoot: v.isRoot, Position: positionOf(v.Head), MemoryBytes: v.recentBytes}
	if v.cache != nil {
		stats.InMemory, stats.MemoryBytes = v.cache.HasEveryValue(), stats.MemoryBytes+v.cache.Bytes()
	}
	s.changing.Unlock()

	if v.Database != (record.ID{}) {
		stats.Database = v.Database.String()
	}
	if r := v.reader; r != nil {
		stats.Durable, stats.LogStart = positionOf(r.Head), positionOf(r.LogBase)
		stats.Keys, stats.DiskBytes, stats.LogBytes = int64(r.Keys), r.UsedBytes, r.LogBytes
	}
	if v.isRoot && v.reader != nil {
		stats.Durable = stats.Position
	}
	var linkErr error
	if !v.isRoot && s.shift.Load().ctx.Err() == nil {
		_, stats.Upstream = s.link.state()
		if linkErr = s.link.err(); linkErr == nil && v.cache != nil && s.newestEpoch.Load() > v.Head.Epoch {
			linkErr = fmt.Errorf("%w: no upstream has its epoch %d yet", ErrFenced, s.newestEpoch.Load())
		}
	}
	stats.Staleness, stats.Err = s.staleness(v), cmp.Or(s.health.err(), s.fence(v), s.fullness(v), linkErr, v.missing)
	c := &s.counters
	stats.Followers, stats.DiskReads, stats.Commits = int(c.followers.Load()), c.diskReads.Load(), c.commits.Load()
	stats.Bootstraps, stats.Corruptions, stats.DivergedFollowers = c.bootstraps.Load(), c.corruptions.Load(), c.refusals.Load()
	return stats
}
