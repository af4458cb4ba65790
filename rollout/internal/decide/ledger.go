package decide

import (
	"slices"
	"time"
)

// maxRuns bounds the processes of one node that are remembered under one directive.
const maxRuns = 8

// Tally is what one process has counted since it acted on a directive. Each holds all that came
// before it, so losing one loses nothing.
type Tally struct {
	Run, Sequence     uint64
	Candidate, Stable Sample
}

// Ledger is what is known of one node. Its zero value knows nothing.
type Ledger struct {
	// Directive is the newest that the node has acted on.
	Directive uint64
	// Heard is when it last said something new.
	Heard time.Time
	runs  []Tally
}

// Record notes a tally, and returns false if it is a repeat or has been overtaken.
func (l *Ledger) Record(now time.Time, directive uint64, t Tally) bool {
	if directive < l.Directive {
		return false
	}
	if directive > l.Directive {
		l.Directive, l.runs = directive, l.runs[:0]
	}
	if i := slices.IndexFunc(l.runs, func(known Tally) bool { return known.Run == t.Run }); i >= 0 {
		if t.Sequence <= l.runs[i].Sequence {
			return false
		}
		l.runs = slices.Delete(l.runs, i, i+1)
	} else if len(l.runs) == maxRuns {
		l.runs = slices.Delete(l.runs, 0, 1)
	}
	l.runs, l.Heard = append(l.runs, t), now
	return true
}

// Traffic returns what the node has served under a directive.
func (l *Ledger) Traffic(directive uint64) (candidate, stable Sample) {
	if l.Directive == directive {
		for _, t := range l.runs {
			candidate, stable = candidate.Plus(t.Candidate), stable.Plus(t.Stable)
		}
	}
	return candidate, stable
}
