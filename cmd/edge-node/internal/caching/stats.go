package caching

// Stats describes the node's cache. Its counters include what peers asked of it.
type Stats struct {
	Counters
	// Tiers has the sites that have an upper tier.
	Tiers []Route `json:"tiers"`
}

// Counters is cache.Stats, with the status's keys.
type Counters struct {
	Hits          uint64 `json:"hits"`
	StaleHits     uint64 `json:"stale_hits"`
	Misses        uint64 `json:"misses"`
	Revalidated   uint64 `json:"revalidated"`
	Collapsed     uint64 `json:"collapsed"`
	StaleOnError  uint64 `json:"stale_on_error"`
	Passed        uint64 `json:"passed"`
	PeerRequests  uint64 `json:"peer_requests"`
	PeerFailures  uint64 `json:"peer_failures"`
	ReserveHits   uint64 `json:"reserve_hits"`
	ReserveErrors uint64 `json:"reserve_errors"`
	Objects       int64  `json:"objects"`
	MemoryBytes   int64  `json:"memory_bytes"`
	DiskBytes     int64  `json:"disk_bytes"`
	Evictions     uint64 `json:"evictions"`
	Corruptions   uint64 `json:"corrupt"`
	DiskErrors    uint64 `json:"disk_errors"`
}

// Route is where a site's misses go.
type Route struct {
	Site     string `json:"site"`
	Upper    string `json:"upper"`
	Fallback string `json:"fallback,omitempty"`
	// LatencyMicroseconds is zero for a tier that the configuration names.
	LatencyMicroseconds int64 `json:"latency_us,omitempty"`
}

// Stats returns the current figures.
func (c *Cache) Stats() Stats {
	stats := Stats{Counters: Counters(c.Cache().Stats()), Tiers: []Route{}}
	for _, r := range c.Tiers.Stats().Routes {
		if r.Upper != "" {
			stats.Tiers = append(stats.Tiers, Route{r.Site, r.Upper, r.Fallback, r.Latency.Microseconds()})
		}
	}
	return stats
}
