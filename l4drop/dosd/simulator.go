package dosd

import (
	"fmt"
	"time"

	"github.com/foreshore-go/foreshore/fingerprint"
	"github.com/foreshore-go/foreshore/internal/sampling"
	"github.com/foreshore-go/foreshore/l4drop"
	"github.com/foreshore-go/foreshore/packet"
)

// Simulator is a [Daemon] without a kernel or a clock: the same loop, with the sampling and the
// filtering done in Go, on packets and times that it is handed. It runs on any system, and with
// a seed for the detector it gives the same result every time. It is not safe for concurrent use.
type Simulator struct {
	loop          *loop
	evaluator     l4drop.Evaluator
	sampler       sampling.Sampler
	now, lastTick time.Time
}

// goFilter makes an evaluator a filter.
type goFilter struct{ *l4drop.Evaluator }

func (f goFilter) Set(program *l4drop.Program) error {
	f.Evaluator.Set(program)
	return nil
}

func (f goFilter) Stats() (l4drop.Stats, error) { return f.Evaluator.Stats(), nil }

// NewSimulator returns a simulator that has seen no traffic.
func NewSimulator(options Options) (*Simulator, error) {
	s := &Simulator{}
	var err error
	if s.loop, err = newLoop(options, goFilter{&s.evaluator}); err == nil {
		_, err = s.loop.setStanding(time.Time{}, s.loop.options.LocalAddrs, options.Rules)
	}
	if err != nil {
		return nil, fmt.Errorf("dosd: %w", err)
	}
	return s, nil
}

// LearnNormal teaches the detector a packet that is known to be normal, as [fingerprint.Detector.LearnNormal] does.
func (s *Simulator) LearnNormal(at time.Time, h packet.Header, established bool) {
	if sample := (fingerprint.Sample{Time: at, Header: h, Established: established}); !s.loop.isClaimed(sample) {
		s.loop.detector.LearnNormal(sample)
	}
}

// Evaluate handles a packet that arrives at now, and returns the filter's verdict.
// A time earlier than the latest counts as the latest.
func (s *Simulator) Evaluate(now time.Time, h packet.Header, established bool) l4drop.Verdict {
	s.Advance(now)
	if weight := s.sampler.Take(); weight > 0 {
		s.loop.observe(fingerprint.Sample{Time: s.now, Header: h, Weight: weight, Established: established})
	}
	return s.evaluator.Evaluate(s.now, h, established)
}

// Advance lets time pass without a packet.
func (s *Simulator) Advance(now time.Time) {
	if s.lastTick.IsZero() {
		s.now, s.lastTick = now, now
	}
	if now.After(s.now) {
		s.now = now
	}
	for idle := 0; s.now.Sub(s.lastTick) >= sampling.Period; idle++ {
		// In a long silence take ever longer strides, since only timers can fire.
		stride := min(sampling.Period<<min(idle/8, 30), s.now.Sub(s.lastTick))
		s.lastTick = s.lastTick.Add(stride)
		s.sampler.Adapt(stride)
		s.loop.announce(s.loop.tick(s.lastTick))
	}
}

// Stats returns the current state.
func (s *Simulator) Stats() Stats {
	stats, _ := s.loop.stats() // the evaluator cannot fail
	return stats
}
