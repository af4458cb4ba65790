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
	median    time.Duration // kept, since it is asked for more often than it changes
	taken     []sample      // oldest first
	connected bool          // ever
}

type sample struct {
	at      int64 // in Unix nanoseconds
	latency time.Duration
}

// Interval returns the time between samples.
func Interval(window time.Duration) time.Duration { return window / perWindow }

// IsNew reports whether samples may be due sooner than after Interval.
func (s *Samples) IsNew() bool { return !s.connected || len(s.taken) < enough }

// Due reports whether another sample is needed. An origin that has never answered may just be
// starting, so it is tried again soon, and then less and less often.
func (s *Samples) Due(now time.Time, window time.Duration) bool {
	if len(s.taken) < enough {
		return true
	}
	last, wait := s.taken[len(s.taken)-1].at, int64(Interval(window))
	if !s.connected {
		wait = min(wait, (last-s.taken[0].at)/2)
	}
	return now.UnixNano()-last >= wait
}

// Add records a connect time, or Unreachable, and forgets those that have left the window.
func (s *Samples) Add(now time.Time, window, latency time.Duration) {
	if !s.connected && latency != Unreachable {
		s.taken, s.connected = nil, true
	}
	old := 0
	for len(s.taken)-old >= enough && (now.UnixNano()-s.taken[old].at > int64(window) || len(s.taken)-old >= perWindow+enough) {
		old++
	}
	s.taken = append(slices.Delete(s.taken, 0, old), sample{now.UnixNano(), latency})

	latencies := make([]time.Duration, len(s.taken))
	for i, taken := range s.taken {
		latencies[i] = taken.latency
	}
	if s.median = slices.Min(latencies[max(len(latencies)-enough, 0):]); s.median != Unreachable {
		slices.Sort(latencies)
		s.median = latencies[(len(latencies)-1)/2]
	}
}

// Median reports false until there are enough samples.
func (s *Samples) Median() (time.Duration, bool) { return s.median, len(s.taken) >= enough }
