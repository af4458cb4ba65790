package site

import (
	"sync/atomic"
	"time"
)

// Traffic counts the finished requests of all sites together.
type Traffic struct {
	// Classes counts by status, from 1xx to 5xx.
	Classes [5]uint64 `json:"classes"`
	// Cache counts hits (stale ones too), misses (whatever waited for an origin) and bypasses.
	Cache [3]uint64 `json:"cache"`
	// Durations has an element for each of DurationBounds, and one for longer requests.
	Durations [len(durationBounds) + 1]uint64 `json:"durations"`
}

// DurationBounds returns the upper ends of the buckets in which requests' durations are counted.
func DurationBounds() []time.Duration {
	bounds := make([]time.Duration, len(durationBounds))
	for i, bound := range durationBounds {
		bounds[i] = bound * time.Microsecond
	}
	return bounds
}

// TakeTraffic returns the traffic since the last call. Each site remembers what it has given, so
// that sites which come and go make no leap in the sum. It is much cheaper than Stats.
func (rt *Router) TakeTraffic() (sum Traffic) {
	for _, m := range rt.set.Load().Members() {
		m.counters.take(&sum)
	}
	rt.nowhere.counters.take(&sum)
	return sum
}

func (c *counters) take(sum *Traffic) {
	c.mu.Lock()
	defer c.mu.Unlock()
	move := func(to, taken *uint64, parts ...*atomic.Uint64) {
		var total uint64
		for _, part := range parts {
			total += part.Load()
		}
		*to, *taken = *to+total-*taken, total
	}
	for i := range sum.Classes {
		move(&sum.Classes[i], &c.taken.Classes[i], &c.responses[0][i], &c.responses[1][i], &c.responses[2][i])
	}
	move(&sum.Cache[0], &c.taken.Cache[0], &c.outcomes[hit], &c.outcomes[stale])
	move(&sum.Cache[1], &c.taken.Cache[1], &c.outcomes[miss], &c.outcomes[revalidated], &c.outcomes[collapsed])
	move(&sum.Cache[2], &c.taken.Cache[2], &c.outcomes[bypass])
	for i := range sum.Durations {
		move(&sum.Durations[i], &c.taken.Durations[i], &c.durations[i])
	}
}
