package conductor

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/foreshore-go/foreshore/forwarding"
)

// Condition is how a server is doing.
type Condition struct {
	// Load is how busy it is, from 0 to 1, such as its use of the processors. Zero says nothing.
	Load float64
	// Health is the whole server's, and Services that of single traffic sets, by name. The worse counts.
	Health   Health
	Services map[string]Health
}

// AgentOptions configure an [Agent]. The functions must not call the agent's Run.
type AgentOptions struct {
	// Store is required.
	Store Store
	// Self is this server's ID, address and weight. It is required.
	Self forwarding.Server
	// Sets are the traffic sets that this server has, without tables. Each needs a name, which
	// must mean the same VIPs and ports on every server.
	Sets []forwarding.TrafficSet
	// Apply puts the sets in force with their tables, as forwarding.Forwarder.Set does. It is
	// required. After an error it is tried again.
	Apply func([]forwarding.TrafficSet) error
	// Count counts a set's connections by bucket, as daisychain.Redirector.Count does. Without it,
	// every slot that this server has had stays live.
	Count func(forwarding.TrafficSet) (map[int]int, error)
	// Check is called before each report. By default the server is healthy, with no known load.
	Check func() Condition
	// Route is told, at first and at each change, whether the router should send this server
	// packets, as in [Status.Routable].
	Route func(bool)

	// File keeps the last tables, so that the server can start while the store is away. They may be
	// out of date, so it then waits BehindAfter for word of newer ones before it is routable.
	File string
	// Resume says that File is from a process that was routable a moment ago, so there is no such wait.
	Resume bool
	// Interval is the time between reports. Keep it under a third of the conductor's EvictAfter.
	// The default is one second.
	Interval time.Duration
	// BehindAfter is how long the server stays routable once it knows that most servers have
	// newer tables.
	// Keep it under the conductor's EvictAfter. The default is five times Interval.
	BehindAfter time.Duration
	// Logger is told of faults. The default discards.
	Logger *slog.Logger
}

// Agent is one server's part. It is safe for concurrent use.
type Agent struct {
	options                    AgentOptions
	toApply, toCount, toReport chan struct{}
	toRoute                    chan struct{}

	mu                   sync.Mutex
	began                time.Time
	tables               holding
	progress             progress
	counts               map[string]census
	condition            Condition
	isTrusted            bool
	drain, force         uint32
	forcedAt, reportedAt time.Time
	faults               map[string]string // by what failed
}

// census is one count of a set.
type census struct {
	settled     uint64
	elsewhere   bucketCounts // in the buckets where this server is not first
	connections int
}

// NewAgent checks the options, and applies the tables in File if there are any. A file that cannot
// be used is logged and left aside.
func NewAgent(options AgentOptions) (*Agent, error) {
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	options.Interval = cmp.Or(options.Interval, time.Second)
	options.BehindAfter = cmp.Or(options.BehindAfter, 5*options.Interval)
	options.Sets = slices.Clone(options.Sets)
	if err := options.check(); err != nil {
		return nil, fmt.Errorf("conductor: %w", err)
	}
	signal := func() chan struct{} { return make(chan struct{}, 1) }
	a := &Agent{
		options: options, toApply: signal(), toCount: signal(), toReport: signal(), toRoute: signal(),
		began: time.Now(), reportedAt: time.Now(), isTrusted: options.Resume, counts: map[string]census{}, faults: map[string]string{},
	}
	a.restore()
	return a, nil
}

func (o *AgentOptions) check() error {
	var names []string
	for _, set := range o.Sets {
		names = append(names, set.Name)
	}
	switch {
	case o.Store == nil || o.Apply == nil:
		return errors.New("an agent needs a Store and an Apply")
	case min(o.Interval, o.BehindAfter) < time.Millisecond:
		return fmt.Errorf("the Interval is %v and BehindAfter %v: each must be at least 1ms", o.Interval, o.BehindAfter)
	}
	return cmp.Or(checkServer(o.Self), checkNames(names), forwarding.ValidateSets(o.Sets))
}

// Run follows the tables and reports until ctx ends. It outlasts any fault of the store. Its end
// tells nobody anything, so that another process can carry on: see [Agent.Leave]. It can then be called again.
func (a *Agent) Run(ctx context.Context) {
	var running sync.WaitGroup
	every := func(wake <-chan struct{}, do func(context.Context)) {
		running.Go(func() {
			for ctx.Err() == nil {
				do(ctx)
				select {
				case <-ctx.Done():
				case <-wake:
				case <-time.After(a.options.Interval):
				}
			}
		})
	}
	a.check() // so that a server that is down is never routable
	every(nil, a.watch)
	every(a.toApply, a.apply)
	every(a.toCount, a.count)
	every(a.toReport, func(ctx context.Context) {
		a.check()
		if err := a.report(ctx, false); ctx.Err() == nil {
			a.note(toReportTo, err)
		}
	})
	var told *bool
	every(a.toRoute, func(context.Context) {
		if is := a.Status().Routable; a.options.Route != nil && (told == nil || *told != is) {
			told = &is
			a.options.Route(is)
		}
	})
	running.Wait()
}

// change runs f under the lock, and then has the routes and the conductor brought up to date.
func (a *Agent) change(f func()) {
	a.mu.Lock()
	f()
	a.mu.Unlock()
	poke(a.toRoute)
	poke(a.toReport)
}

// note logs a fault when it begins and when it ends.
func (a *Agent) note(what string, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	_, wasFailing := a.faults[what]
	if err != nil {
		if a.faults[what] = err.Error(); !wasFailing {
			a.options.Logger.Warn("the balancer fails to "+what, "error", err)
		}
	} else if wasFailing {
		delete(a.faults, what)
		a.options.Logger.Info("the balancer can " + what + " again")
	}
}

// SetDraining asks for no new connections and ends the routes, or with false, undoes that.
// [Status.Released] says when the server can stop.
func (a *Agent) SetDraining(draining bool) {
	a.change(func() {
		if !draining {
			a.drain = 0
		} else if a.drain == 0 {
			a.drain = rand.Uint32() | 1
		}
	})
}

// SetWeight changes [AgentOptions.Self]'s weight.
func (a *Agent) SetWeight(weight float64) error {
	self := a.self()
	self.Weight = weight
	if err := checkServer(self); err != nil {
		return fmt.Errorf("conductor: %w", err)
	}
	a.change(func() { a.options.Self.Weight = weight })
	return nil
}

func (a *Agent) self() forwarding.Server {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.options.Self
}

// Force asks the conductor to make every blocked move once, which breaks [SetStatus.Cost]
// connections. The request lapses if no conductor hears it within BehindAfter.
func (a *Agent) Force() { a.change(func() { a.force, a.forcedAt = rand.Uint32()|1, time.Now() }) }

// Leave tells the conductor that this server has stopped, so that its buckets are given away
// at once. Call it after Run has returned.
func (a *Agent) Leave(ctx context.Context) error {
	if err := a.report(ctx, true); err != nil {
		return fmt.Errorf("conductor: %w", err)
	}
	return nil
}

func (a *Agent) check() {
	if a.options.Check == nil {
		return
	}
	condition := a.options.Check()
	if condition.Services = maps.Clone(condition.Services); !isLoad(condition.Load) {
		condition.Load = 0
	}
	a.mu.Lock()
	a.condition = condition
	a.mu.Unlock()
	poke(a.toRoute)
}

func (a *Agent) report(ctx context.Context, isGone bool) error {
	a.mu.Lock()
	if time.Since(a.forcedAt) > a.options.BehindAfter {
		a.force = 0
	}
	self, applied := a.options.Self, a.tables.applied
	r := report{
		Format: format, Addr: self.Addr, Weight: self.Weight, Serial: applied.serial, Load: a.condition.Load,
		Drain: a.drain, Gone: isGone, Force: a.force, Sets: map[string]setReport{},
	}
	for _, set := range a.options.Sets {
		count := a.counts[set.Name]
		s := setReport{Health: max(a.condition.Health, a.condition.Services[set.Name]), Settled: count.settled, Connections: count.elsewhere}
		if table := applied.tables[set.Name]; table != nil {
			s.Generation = table.Generation()
		}
		r.Sets[set.Name] = s
	}
	needsRescue := a.tables.isAheadOfStore()
	a.mu.Unlock()

	encoded, err := json.Marshal(r)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, max(a.options.BehindAfter, time.Second))
	defer cancel()
	if err = a.options.Store.Put(ctx, Entry{reportKey(self.ID), encoded}); err != nil {
		return err
	}
	a.mu.Lock()
	a.reportedAt = time.Now()
	a.mu.Unlock()
	if needsRescue {
		return a.options.Store.Put(ctx, Entry{rescueKey, applied.encode()})
	}
	return nil
}

func (a *Agent) count(ctx context.Context) {
	if a.options.Count == nil {
		return
	}
	began := time.Now()
	var faults []error
	for _, set := range a.options.Sets {
		a.mu.Lock()
		self, settled := a.options.Self.ID, a.progress.Sets[set.Name].Settled
		set.Table = a.tables.applied.tables[set.Name]
		a.mu.Unlock()
		if set.Table == nil {
			continue
		}
		c := census{settled: min(settled, set.Table.Generation()), elsewhere: bucketCounts{}}
		counts, err := a.options.Count(set)
		if faults = append(faults, err); err != nil {
			continue
		}
		for bucket, n := range counts {
			if c.connections += n; bucket >= 0 && bucket < set.Table.Len() && set.Table.Bucket(bucket).First != self {
				c.elsewhere[bucket] = n
			}
		}
		a.mu.Lock()
		if a.counts[set.Name].settled != c.settled {
			poke(a.toReport)
		}
		a.counts[set.Name] = c
		a.mu.Unlock()
	}
	a.note("count its connections", errors.Join(faults...))
	sleep(ctx, 10*time.Since(began)) // a million sockets take a second
}
