package l4drop

import (
	"cmp"
	"time"

	"github.com/foreshore-go/foreshore/internal/headerkey"
	"github.com/foreshore-go/foreshore/l4drop/internal/classifier"
	"github.com/foreshore-go/foreshore/packet"
)

// Evaluator applies a [Program] in Go, as a [Filter] does in the kernel. It holds the counters
// and the rate limits. The zero Evaluator passes everything. It is not safe for concurrent use.
type Evaluator struct {
	program *Program
	states  []ruleState
}

type ruleState struct {
	stats RuleStats
	next  time.Time // when a rate limit next passes a packet
}

// Verdict is the decision on one packet.
type Verdict struct {
	Drop bool
	// Rule is the ID of the rule that decided, or empty if none did.
	Rule string
}

// Set replaces the rules.
func (e *Evaluator) Set(program *Program) {
	program = cmp.Or(program, &Program{})
	states := make([]ruleState, len(program.rules))
	for i := range states {
		states[i].stats.ID = program.rules[i].ID
	}
	for _, state := range e.states {
		if i, stays := program.byID[state.stats.ID]; stays {
			states[i] = state
		}
	}
	e.program, e.states = program, states
}

// Evaluate decides on a packet that arrives at now, and counts it. established says whether it
// belongs to a connection, for [Rule.SpareEstablished]: only the server that holds the connection
// can know. Evaluate does not allocate.
func (e *Evaluator) Evaluate(now time.Time, h packet.Header, established bool) Verdict {
	if e.program == nil {
		return Verdict{}
	}
	key := headerkey.From(&h)
	var search classifier.Search
	search.Start(&e.program.index, &key)
	for i, found := search.Next(&key); found; i, found = search.Next(&key) {
		rule, state := &e.program.rules[i], &e.states[i]
		if rule.SpareEstablished && established || !rule.Expires.IsZero() && !now.Before(rule.Expires) {
			continue
		}
		state.stats.Packets++
		state.stats.Bytes += uint64(h.Length)
		if rule.Action == Drop || rule.Action == RateLimit && !state.admit(now, rule.interval()) {
			state.stats.Dropped++
			return Verdict{Drop: true, Rule: rule.ID}
		}
		if rule.Action != Count {
			return Verdict{Rule: rule.ID}
		}
	}
	return Verdict{}
}

func (s *ruleState) admit(now time.Time, interval time.Duration) bool {
	if s.next.After(now) {
		return false
	}
	if earliest := now.Add(-burst); s.next.Before(earliest) {
		s.next = earliest
	}
	s.next = s.next.Add(interval)
	return true
}

// Stats returns the counters.
func (e *Evaluator) Stats() Stats {
	stats := make([]RuleStats, len(e.states))
	for i := range e.states {
		stats[i] = e.states[i].stats
	}
	return Stats{Rules: stats}
}
