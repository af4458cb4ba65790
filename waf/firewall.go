package waf

import (
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/foreshore-go/foreshore/waf/internal/engine"
)

// Firewall applies rulesets to the requests of one site. It is safe for concurrent use, holds some 15 KB besides
// the rulesets that it shares, and needs no closing. The zero value is not usable.
type Firewall struct {
	settings      *engine.Settings
	responseLimit int
	onEvent       func(*http.Request, Event)
	logger        *slog.Logger

	changing sync.Mutex // held to swap, so that no counter or switch is lost
	policy   atomic.Pointer[engine.Policy]

	requests, blocked, work atomic.Uint64
}

// New returns a firewall. Besides bad options, it refuses what [Firewall.SetRulesets] does.
func New(opts Options) (*Firewall, error) {
	limits, err := opts.Limits.withDefaults()
	if err != nil {
		return nil, err
	}
	f := &Firewall{settings: opts.settings(limits), responseLimit: limits.ResponseBytes, onEvent: opts.OnEvent, logger: opts.Logger}
	if err := f.SetRulesets(opts.Rulesets...); err != nil {
		return nil, err
	}
	return f, nil
}

// SetRulesets replaces all the rulesets at once. A request under way finishes with those that it began with.
// Counters and kill switches stay with their IDs, as long as a rule has them.
//
// It fails, and changes nothing, if a ruleset is nil, if a rule reads a [Geo] or a [Bot] that no lookup
// supplies, or if a rule skips a name that no later rule has.
func (f *Firewall) SetRulesets(rulesets ...*Ruleset) error {
	compiled := make([]*engine.Ruleset, len(rulesets))
	for i, ruleset := range rulesets {
		compiled[i] = (*engine.Ruleset)(ruleset)
	}
	f.changing.Lock()
	defer f.changing.Unlock()
	policy, err := engine.NewPolicy(f.settings, compiled, f.policy.Load())
	if err != nil {
		return fmt.Errorf("waf: %w", err)
	}
	f.policy.Store(policy)
	return nil
}

// SetEnabled is the kill switch: it turns one rule off, or on again, in this firewall alone and at once.
// Rules of one ID in two rulesets share a switch. A limit that is off fails open. It returns [ErrUnknownRule] for an ID that [Firewall.Stats] does not list.
func (f *Firewall) SetEnabled(id string, enabled bool) error {
	f.changing.Lock()
	defer f.changing.Unlock()
	for known, counter := range f.policy.Load().Counters {
		if known == id {
			f.settings.Switched.Store(true)
			counter.Disabled.Store(!enabled)
			return nil
		}
	}
	return fmt.Errorf("%w: %q", ErrUnknownRule, id)
}

// Stats are a firewall's counters since it was made.
type Stats struct {
	Requests uint64
	Blocked  uint64
	// Work is what all requests have spent of their budgets, with the scans that rules share.
	Work uint64
	// Rules has every rule that can run, in order, and then the limits. It leaves out SecLang rules that were
	// settled at load time, such as those above the paranoia level.
	Rules []RuleStats
}

// RuleStats are the counters of one rule or limit.
type RuleStats struct {
	ID string
	// Matches counts its events. A SecLang rule with nolog has none, unless it blocks or adds to the score.
	Matches uint64
	// Work leaves out the scans that rules share. When such a scan grows costly it is abandoned and its rules
	// run one by one, so that the costly one shows here.
	Work     uint64
	Disabled bool
}

// Stats returns the counters.
func (f *Firewall) Stats() Stats {
	stats := Stats{Requests: f.requests.Load(), Blocked: f.blocked.Load(), Work: f.work.Load()}
	listed := map[string]bool{}
	for id, counter := range f.policy.Load().Counters {
		if !listed[id] {
			listed[id] = true
			stats.Rules = append(stats.Rules, RuleStats{id, counter.Matches.Load(), counter.Work.Load(), counter.Disabled.Load()})
		}
	}
	return stats
}

// Explanation is what a firewall makes of one request.
type Explanation struct {
	// Blocked is whether Handler would answer the request itself, and Status is that answer's.
	Blocked bool
	Status  int
	// Score is the sum of the events' scores.
	Score int
	// Events are the rules that fire, in order.
	Events []Event
	// Work is what the request spent of its budget. It is higher while the rulesets are new.
	Work uint64
}

// Explain inspects r as [Firewall.Handler] would, but counts and reports nothing, and runs no rule on a response.
// If it reads the body, it sets r.Body to one that starts again from the beginning.
func (f *Firewall) Explain(r *http.Request) Explanation {
	tx := f.policy.Load().Begin(r, true)
	defer tx.Release()
	tx.InspectRequest()
	tx.Finish()
	if replay := tx.Replay(); replay != nil {
		replay.Release()
		r.Body = replay
	}
	e := Explanation{Blocked: tx.Verdict.Status != 0, Status: tx.Verdict.Status, Work: tx.Spent}
	for i := range tx.Findings {
		e.Events = append(e.Events, newEvent(&tx.Findings[i]))
		e.Score += tx.Findings[i].Score
	}
	return e
}
