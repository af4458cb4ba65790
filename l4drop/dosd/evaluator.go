package dosd

import (
	"fmt"
	"time"

	"github.com/foreshore-go/foreshore/fingerprint"
	"github.com/foreshore-go/foreshore/internal/sampling"
	"github.com/foreshore-go/foreshore/l4drop"
	"github.com/foreshore-go/foreshore/packet"
)

// Evaluator is a [Daemon] without a kernel or a clock: the same loop, with the sampling and the
// filtering done in Go, on packets and times that it is handed. It runs on any system, and with
// a seed for the detector it gives the same result every time. It is not safe for concurrent use.
type Evaluator struct {
	loop          *loop
	rules         l4drop.Evaluator
	sampler       sampling.Sampler
	now, lastTick time.Time
}

// goFilter makes an [l4drop.Evaluator] a filter.
type goFilter struct{ *l4drop.Evaluator }

func (f goFilter) Set(program *l4drop.Program) error {
	f.Evaluator.Set(program)
	return nil
}

func (f goFilter) Stats() (l4drop.Stats, error) { return f.Evaluator.Stats(), nil }

// NewEvaluator returns an evaluator that has seen no traffic.
func NewEvaluator(options Options) (*Evaluator, error) {
	e := &Evaluator{}
	var err error
	if e.loop, err = newLoop(options, goFilter{&e.rules}); err == nil {
		_, err = e.loop.setStanding(time.Time{}, e.loop.options.LocalAddrs, options.Rules)
	}
	if err != nil {
		return nil, fmt.Errorf("dosd: %w", err)
	}
	return e, nil
}

// LearnNormal teaches the detector a packet that is known to be normal, as [fingerprint.Detector.LearnNormal] does.
func (e *Evaluator) LearnNormal(at time.Time, h packet.Header, established bool) {
	if sample := (fingerprint.Sample{Time: at, Header: h, Established: established}); !e.loop.isClaimed(sample) {
		e.loop.detector.LearnNormal(sample)
	}
}

// Evaluate handles a packet that arrives at now, and returns the filter's verdict.
// A time earlier than the latest counts as the latest.
func (e *Evaluator) Evaluate(now time.Time, h packet.Header, established bool) l4drop.Verdict {
	e.Advance(now)
	if weight := e.sampler.Take(); weight > 0 {
		e.loop.observe(fingerprint.Sample{Time: e.now, Header: h, Weight: weight, Established: established})
	}
	return e.rules.Evaluate(e.now, h, established)
}

// Advance lets time pass without a packet.
func (e *Evaluator) Advance(now time.Time) {
	if e.lastTick.IsZero() {
		e.now, e.lastTick = now, now
	}
	if now.After(e.now) {
		e.now = now
	}
	for idle := 0; e.now.Sub(e.lastTick) >= sampling.Period; idle++ {
		// In a long silence take ever longer strides, since only timers can fire.
		stride := min(sampling.Period<<min(idle/8, 30), e.now.Sub(e.lastTick))
		e.lastTick = e.lastTick.Add(stride)
		e.sampler.Adapt(stride)
		e.loop.announce(e.loop.tick(e.lastTick))
	}
}

// Stats returns the current state.
func (e *Evaluator) Stats() Stats {
	stats, _ := e.loop.stats() // a filter in Go cannot fail
	return stats
}
