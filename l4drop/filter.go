package l4drop

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/foreshore-go/foreshore/bpf"
	"github.com/foreshore-go/foreshore/l4drop/internal/kernel"
)

// ErrClosed is returned by the methods of a closed [Filter].
var ErrClosed = errors.New("l4drop: the filter is closed")

// Options configure a [Filter].
type Options struct {
	// Chain is where the rules run, as its Filter stage. It is required. Give a chain one Filter.
	Chain *bpf.Chain
	// Logger is told of faults that do not stop the filtering. The default discards.
	Logger *slog.Logger
}

// Filter runs rules in the kernel. It is safe for concurrent use.
type Filter struct {
	chain     *bpf.Chain
	logger    *slog.Logger
	inherited []Rule

	mu      sync.Mutex
	current *generation
	// previous stays open until the next Set, for the packets that were inside it at the swap.
	previous *generation
	settled  map[string]kernel.Counter // what the generations before previous counted
}

// generation is one Program in the kernel. loaded is nil if no packet can match it.
type generation struct {
	program *Program
	loaded  *kernel.Loaded
}

// New returns a filter on a chain. It changes nothing until [Filter.Set], so rules that an
// earlier process left in a pinned chain stay in force until then.
func New(options Options) (*Filter, error) {
	if options.Chain == nil {
		return nil, errors.New("l4drop: Options.Chain is nil: get one from bpf.Attach, or use an Evaluator")
	}
	f := &Filter{
		chain: options.Chain, logger: cmp.Or(options.Logger, slog.New(slog.DiscardHandler)),
		current: &generation{program: &Program{}}, previous: &generation{program: &Program{}},
	}
	var err error
	if f.inherited, err = loadManifest(f.chain.PinDir(), time.Now()); err != nil {
		f.logger.Warn("the rules of the previous process cannot be read, so none is inherited", "error", err)
	}
	return f, nil
}

// Inherited returns the temporary rules that an earlier process left in force in a pinned
// chain: those with an Expires still ahead and no address list. Pass them to the first
// [Filter.Set], and a restart opens no gap.
func (f *Filter) Inherited() []Rule { return slices.Clone(f.inherited) }

// Set replaces the rules atomically: each packet meets all the old ones or all the new.
// On an error the old rules stay in force.
func (f *Filter) Set(program *Program) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.current == nil {
		return ErrClosed
	}
	next := &generation{program: cmp.Or(program, &Program{})}
	if err := f.install(next); err != nil {
		next.close()
		return fmt.Errorf("l4drop: the running rules stay in force: %w", err)
	}
	f.settled = f.settle(next.program)
	f.previous.close()
	f.previous, f.current = f.current, next
	if err := saveManifest(f.chain.PinDir(), next.program.rules); err != nil {
		f.logger.Warn("the rules are in force, but a later process will not inherit them", "error", err)
	}
	return nil
}

func (f *Filter) install(next *generation) (err error) {
	if len(next.program.index.Tables) == 0 {
		return f.activate(next)
	}
	if next.loaded, err = kernel.Load(f.chain, &next.program.index, f.kernelRules(next.program.rules)); err != nil {
		return err
	}
	if err := f.activate(next); err != nil {
		return errors.Join(err, f.activate(f.current))
	}
	return nil
}

func (f *Filter) activate(g *generation) error {
	if f.chain.Balanced() {
		if err := f.chain.SetStage(bpf.UnwrappedFilter, g.loaded.OwnerProgram()); err != nil {
			return err
		}
	}
	return f.chain.SetStage(bpf.Filter, g.loaded.Program())
}

func (f *Filter) kernelRules(rules []Rule) []kernel.Rule {
	converted := make([]kernel.Rule, len(rules))
	for i := range rules {
		rule, to := &rules[i], &converted[i]
		*to = kernel.Rule{
			Drops: rule.Action == Drop, Continues: rule.Action == Count, Interval: rule.interval(),
			Expires: rule.Expires, SpareEstablished: rule.SpareEstablished,
		}
		// Carry a limit's budget over, or every swap would grant a fresh burst.
		if old, stays := f.current.program.byID[rule.ID]; stays && rule.Action == RateLimit && f.current.loaded != nil {
			to.Next = f.current.loaded.Next(old)
		}
	}
	return converted
}

// settle returns the settled counts with the previous generation's added, for the rules that are
// both current and in program.
func (f *Filter) settle(program *Program) map[string]kernel.Counter {
	settled := map[string]kernel.Counter{}
	for i, counter := range f.previous.counters() {
		id := f.previous.program.rules[i].ID
		_, isCurrent := f.current.program.byID[id]
		_, stays := program.byID[id]
		if counter.Add(f.settled[id]); isCurrent && stays && counter.Packets > 0 {
			settled[id] = counter
		}
	}
	return settled
}

// Stats reads the counters from the kernel.
func (f *Filter) Stats() (Stats, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.current == nil {
		return Stats{}, ErrClosed
	}
	earlier, counters := f.settle(f.current.program), f.current.counters()
	stats := make([]RuleStats, len(counters))
	for i, counter := range counters {
		id := f.current.program.rules[i].ID
		counter.Add(earlier[id])
		stats[i] = RuleStats{ID: id, Packets: counter.Packets, Bytes: counter.Bytes, Dropped: counter.Dropped}
	}
	return Stats{Rules: stats}, nil
}

// Close releases the filter's hold on the kernel. The rules stay in force for as long as the
// chain does; call Set(nil) first to remove them.
func (f *Filter) Close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.current != nil {
		f.current.close()
		f.previous.close()
		f.current, f.previous = nil, nil
	}
	return nil
}

func (g *generation) counters() []kernel.Counter {
	if g.loaded == nil {
		return make([]kernel.Counter, len(g.program.rules))
	}
	return g.loaded.Counters()
}

func (g *generation) close() {
	if g.loaded != nil {
		g.loaded.Close()
	}
}
