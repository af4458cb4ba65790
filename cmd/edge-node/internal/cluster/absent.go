package cluster

import (
	"sync"
	"time"
)

// absentTime is how long a node that has gone is expected back.
const absentTime = time.Hour

// roll notes who is missing from each list of members.
type roll struct {
	mu      sync.Mutex
	present []Member
	absent  map[string]time.Time
}

func (r *roll) call(now time.Time, members []Member) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.absent = r.recent(now)
	for _, m := range r.present {
		r.absent[m.Name] = now
	}
	for _, m := range members {
		delete(r.absent, m.Name)
	}
	r.present = members
}

func (r *roll) recent(now time.Time) map[string]time.Time {
	recent := map[string]time.Time{}
	for name, since := range r.absent {
		if now.Sub(since) < absentTime {
			recent[name] = since
		}
	}
	return recent
}

// Absent returns the nodes that have left or failed in the last hour, and when.
func (c *Cluster) Absent() map[string]time.Time {
	c.roll.mu.Lock()
	defer c.roll.mu.Unlock()
	return c.roll.recent(time.Now())
}
