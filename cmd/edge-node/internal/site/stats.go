package site

import (
	"maps"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/edgecode"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/httpflood"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/origin"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/upstream"
)

var (
	protocols = [...]string{"http/1.1", "h2", "h3"}
	// durationBounds are the upper ends of the histogram's buckets, in microseconds.
	durationBounds = [...]time.Duration{100, 250, 500, 1e3, 2.5e3, 5e3, 10e3, 25e3, 50e3, 100e3, 250e3, 500e3, 1e6, 2.5e6, 10e6, 60e6}
)

// Stats counts one site's requests. Clients can add no key to it.
type Stats struct {
	// Name is empty for the requests whose host no site claims.
	Name     string   `json:"name"`
	Hosts    []string `json:"hosts"`
	Active   int64    `json:"active"`
	Requests uint64   `json:"requests"`
	// Responses counts by protocol, then by class of status, such as "2xx".
	Responses map[string]map[string]uint64 `json:"responses"`
	// Failures counts by cause.
	Failures map[origin.Cause]uint64 `json:"failures"`
	// Panics counts by block.
	Panics map[string]uint64 `json:"panics,omitempty"`
	// Fault says why the site serves only an error page.
	Fault         string    `json:"fault,omitempty"`
	ResponseBytes uint64    `json:"response_bytes"`
	Durations     Histogram `json:"-"`
	// Cache counts by what the cache did. It is nil if the site has none.
	Cache map[string]uint64 `json:"cache,omitempty"`
	// Balance is nil for a site with one origin, no health check and no affinity cookie.
	Balance *upstream.Stats `json:"balance,omitempty"`
	// Firewall is nil if the site has none.
	Firewall *FirewallStats `json:"firewall,omitempty"`
	// Floods is nil if detection is off, and Bots if the site has no such section.
	Floods     *httpflood.Stats `json:"floods,omitempty"`
	Bots       *BotStats        `json:"bots,omitempty"`
	RateLimits []LimitStats     `json:"ratelimits,omitempty"`
	// Worker is nil if the site has none.
	Worker *edgecode.WorkerStats `json:"worker,omitempty"`
}

// Histogram counts the requests that took at most each number of seconds.
type Histogram struct {
	AtMost  map[float64]uint64
	Count   uint64
	Seconds float64
}

type counters struct {
	active       atomic.Int64
	responses    [len(protocols)][5]atomic.Uint64
	bytes        atomic.Uint64
	outcomes     [len(cacheOutcomes)]atomic.Uint64
	durations    [len(durationBounds) + 1]atomic.Uint64
	microseconds atomic.Uint64

	bots botCounters

	failed, unobserved atomic.Uint64
	// recent has a bit for each of the last requests, set if it failed. A race may lose one.
	recent atomic.Uint64

	mu       sync.Mutex
	failures map[origin.Cause]uint64
	panics   map[string]uint64
	// taken is what TakeTraffic has returned so far.
	taken Traffic
}

func (c *counters) notePanic(block string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.panics == nil {
		c.panics = map[string]uint64{}
	}
	c.panics[block]++
}

func protocolIndex(r *http.Request) int {
	return min(max(r.ProtoMajor, 1), len(protocols)) - 1
}

func (c *counters) add(r *http.Request, rec *recorder, elapsed time.Duration) {
	if rec.cause != "" {
		c.mu.Lock()
		if c.failures == nil {
			c.failures = map[origin.Cause]uint64{}
		}
		c.failures[rec.cause]++
		c.mu.Unlock()
	}
	c.bytes.Add(uint64(rec.bytes))
	c.outcomes[rec.outcome].Add(1)
	if rec.status != http.StatusSwitchingProtocols { // a WebSocket's life is not a latency
		bucket := 0
		for bucket < len(durationBounds) && elapsed > durationBounds[bucket]*time.Microsecond {
			bucket++
		}
		c.durations[bucket].Add(1)
		c.microseconds.Add(uint64(elapsed.Microseconds()))
	}
	c.responses[protocolIndex(r)][min(rec.status/100, 5)-1].Add(1)
}

// Stats returns each site's counters, and last those of unclaimed hosts if there were any.
func (rt *Router) Stats() []Stats {
	members := rt.set.Load().Members()
	all := make([]Stats, 0, len(members)+1)
	for _, s := range members {
		all = append(all, s.stats())
	}
	if unclaimed := rt.nowhere.stats(); unclaimed.Requests > 0 {
		all = append(all, unclaimed)
	}
	return all
}

func (s *Site) stats() Stats {
	c := s.counters
	stats := Stats{
		Name:       s.name,
		Hosts:      append([]string{}, s.hosts...),
		Active:     c.active.Load(),
		Responses:  map[string]map[string]uint64{},
		Failures:   map[origin.Cause]uint64{},
		Balance:    s.balancer.Stats(),
		Firewall:   s.firewall.stats(),
		Floods:     s.floodStats(),
		Bots:       s.botStats(),
		RateLimits: s.limitStats(),
		Worker:     s.worker.Stats(),
	}
	for i, protocol := range protocols {
		stats.Responses[protocol] = map[string]uint64{}
		for class := range c.responses[i] {
			n := c.responses[i][class].Load()
			stats.Responses[protocol][strconv.Itoa(class+1)+"xx"] = n
			stats.Requests += n
		}
	}
	if s.Fault != nil {
		stats.Fault = s.Fault.Error()
	}
	if s.store != nil {
		stats.Cache = map[string]uint64{}
		for outcome := hit; outcome <= bypass; outcome++ {
			stats.Cache[cacheOutcomes[outcome]] = c.outcomes[outcome].Load()
		}
	}
	stats.ResponseBytes = c.bytes.Load()
	stats.Durations = Histogram{AtMost: map[float64]uint64{}, Seconds: float64(c.microseconds.Load()) / 1e6}
	for i := range c.durations {
		stats.Durations.Count += c.durations[i].Load()
		if i < len(durationBounds) {
			stats.Durations.AtMost[float64(durationBounds[i])/1e6] = stats.Durations.Count
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.Copy(stats.Failures, c.failures)
	stats.Panics = maps.Clone(c.panics)
	return stats
}
