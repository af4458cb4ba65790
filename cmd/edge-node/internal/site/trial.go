package site

import (
	"math/bits"
	"net/http"
	"reflect"
	"time"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/origin"
)

// Observer is told how each request ended. It must be quick.
type Observer func(failed, fromCache bool, elapsed time.Duration)

// Watch sets a site's observer, which may be nil, and says whether its cached responses are kept from
// other nodes. Until the first call they are.
func (rt *Router) Watch(each func(*Site) (observer *Observer, isPrivate bool)) {
	rt.mu.Lock()
	defer rt.mu.Unlock()
	for _, m := range rt.set.Load().Members() {
		observer, isPrivate := each(m.Site)
		if m.observer.Store(observer); isPrivate != m.isPrivate {
			m.isPrivate = isPrivate
			m.register()
		}
	}
}

// register makes this the site that peers and purges find. It needs the router's lock.
func (s *Site) register() {
	if s.isRegistered = true; s.store != nil {
		s.store.SetPrivate(s.isPrivate || s.cacheBlock.isOff.Load())
	}
}

// FetchesAlike reports whether two versions of a site would put the same responses in the cache.
func FetchesAlike(a, b *config.Site) bool {
	return reflect.DeepEqual(a.Origins, b.Origins) && reflect.DeepEqual(a.Pools, b.Pools) && a.Balance == b.Balance &&
		reflect.DeepEqual(a.HealthCheck, b.HealthCheck) && a.Timeouts == b.Timeouts && reflect.DeepEqual(a.Cache, b.Cache)
}

// observe counts a server's error, a panic or a Worker's exception as a failure. A refusal by a rule or a limit is
// none, since a good rule causes those too.
func (s *Site) observe(rec *recorder, elapsed time.Duration) {
	const longest = 10 * time.Second // one download must not pass for a slow version
	if rec.cause == flooding {
		// A flood rule can be the answer to a version's failing origin, which its refusals must not hide.
		s.counters.unobserved.Add(1)
		return
	}
	failed := rec.status >= http.StatusInternalServerError || rec.hadPanic || rec.cause == origin.BadResponse || rec.cause == workerFailed
	recent := s.counters.recent.Load()
	if failed {
		s.counters.failed.Add(1)
		s.counters.recent.Store(recent<<1 | 1)
	} else if recent != 0 {
		s.counters.recent.Store(recent << 1)
	}
	if observer := s.observer.Load(); observer != nil && rec.status != http.StatusSwitchingProtocols {
		(*observer)(failed, rec.outcome == hit || rec.outcome == stale, min(elapsed, longest))
	}
}

// Health is a site's count so far, across its versions.
type Health struct {
	Requests, FromCache, Failed uint64
	// WasFailing says that a quarter or more of the last requests failed, of up to 64.
	WasFailing bool
}

// Health returns the site's.
func (s *Site) Health() Health {
	h := Health{Failed: s.counters.failed.Load(), FromCache: s.counters.outcomes[hit].Load() + s.counters.outcomes[stale].Load()}
	unobserved := s.counters.unobserved.Load() // first, since each is among the responses by then
	for i := range s.counters.responses {
		for class := range s.counters.responses[i] {
			h.Requests += s.counters.responses[i][class].Load()
		}
	}
	h.Requests -= unobserved
	h.WasFailing = h.Requests > 0 && uint64(bits.OnesCount64(s.counters.recent.Load()))*4 >= min(h.Requests, 64)
	return h
}
