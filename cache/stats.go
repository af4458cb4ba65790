package cache

import "sync/atomic"

// Stats describes one server's cache. A request from a peer counts like any other.
type Stats struct {
	// Hits were answered from the store at once, and StaleHits are those of them that were past their lifetime.
	Hits, StaleHits uint64
	// Misses went upstream for a response that might be stored. Revalidated are those that got 304.
	Misses, Revalidated uint64
	// Collapsed were answered by another request's fetch.
	Collapsed uint64
	// StaleOnError got a stale response because a fetch failed.
	StaleOnError uint64
	// Passed went upstream with no thought of storing the response.
	Passed uint64

	// PeerRequests were sent to peers and parents, and PeerFailures of them failed.
	PeerRequests, PeerFailures uint64
	// ReserveHits are bodies that came from the reserve, and ReserveErrors are calls of it that failed.
	ReserveHits, ReserveErrors uint64

	// Objects is the number of stored responses, which take MemoryBytes and DiskBytes.
	Objects, MemoryBytes, DiskBytes int64
	// Evictions made room. Corruptions counts files that failed a checksum, and DiskErrors other failures of the disk.
	Evictions, Corruptions, DiskErrors uint64
}

type counters struct {
	hits, staleHits, misses, revalidated, collapsed, staleOnError, passed atomic.Uint64
	peerRequests, peerFailures, reserveHits, reserveErrors                atomic.Uint64
}

// Stats returns the current figures.
func (c *Cache) Stats() Stats {
	n, s := &c.counters, c.store.Stats()
	return Stats{
		Hits: n.hits.Load(), StaleHits: n.staleHits.Load(), Misses: n.misses.Load(), Revalidated: n.revalidated.Load(),
		Collapsed: n.collapsed.Load(), StaleOnError: n.staleOnError.Load(), Passed: n.passed.Load(),
		PeerRequests: n.peerRequests.Load(), PeerFailures: n.peerFailures.Load(),
		ReserveHits: n.reserveHits.Load(), ReserveErrors: n.reserveErrors.Load(),
		Objects: s.Objects, MemoryBytes: s.MemoryBytes, DiskBytes: s.DiskBytes,
		Evictions: s.Evictions, Corruptions: s.Corrupt, DiskErrors: s.DiskErrors,
	}
}
