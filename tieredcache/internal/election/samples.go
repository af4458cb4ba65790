// Package election picks each origin's upper tier from connect times. It does no I/O, and is handed the time.
package election

import (
	"slices"
	"time"
)

const (
	// Unreachable is the latency of a data centre that cannot connect.
	Unreachable = time.Duration(1<<63 - 1)
	// enough samples give a verdict, and so many failures in a row mean Unreachable.
	enough = 3
	// perWindow is how many samples are taken in a window: one in five minutes, for a day.
	perWindow = 288
)

// Samples are one data centre's connect times to one origin. The zero value has none.
type Samples struct {
	taken []sample // oldest first
}

type sample struct {
	at      int64 // in Unix nanoseconds
	latency time.Duration
}

// Interval returns the time between samples.
func Interval(window time.Duration) time.Duration { return window / perWindow }

// Due reports whether another sample is needed.
func (s *Samples) Due(now time.Time, window time.Duration) bool {
	return len(s.taken) < enough || now.UnixNano()-s.taken[len(s.taken)-1].at >= int64(Interval(window))
}

// Add records a connect time, or Unreachable, and forgets those that have left the window.
func (s *Samples) Add(now time.Time, window, latency time.Duration) {
	old := 0
	for len(s.taken)-old >= enough && (now.UnixNano()-s.taken[old].at > int64(window) || len(s.taken)-old >= perWindow+enough) {
		old++
	}
	s.taken = append(slices.Delete(s.taken, 0, old), sample{now.UnixNano(), latency})
}

// Median reports false until there are enough samples.
func (s *Samples) Median() (time.Duration, bool) {
	if len(s.taken) < enough {
		return 0, false
	}
	var latencies []time.Duration
	for _, taken := range s.taken {
		latencies = append(latencies, taken.latency)
	}
	if slices.Min(latencies[len(latencies)-enough:]) == Unreachable {
		return Unreachable, true
	}
	slices.Sort(latencies)
	return latencies[(len(latencies)-1)/2], true
}
