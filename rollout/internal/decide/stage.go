package decide

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// Member is a node as a stage sees it.
type Member struct {
	Name string
	// Reached says that the directive gives it the candidate.
	Reached bool
	*Ledger
}

// Stage is one stage under one directive.
type Stage struct {
	Directive               uint64
	Soak, Deadline, Silence time.Duration
	// Tolerance is nil if traffic is not judged.
	Tolerance *Tolerance
	// Baseline stands in for a control group that is too small or gone.
	Baseline Sample
	// Gated says that the stage needs a pass from the user's gates.
	Gated bool
	// Emergency says that nodes which do not answer are left to catch up.
	Emergency bool
	// Entered is when the deadline began to run.
	Entered time.Time

	soaking time.Time // since every member had the candidate
	gates   Verdict
	asked   time.Time // when the gates were asked for that verdict
}

// Gates records the verdict of the user's gates, and when they were asked. A failure stands.
func (s *Stage) Gates(asked time.Time, v Verdict) {
	if s.gates.Result != Fail {
		s.gates, s.asked = v, asked
	}
}

// SoakEnds is the zero time until every member has the candidate.
func (s *Stage) SoakEnds() time.Time {
	if s.soaking.IsZero() {
		return time.Time{}
	}
	return s.soaking.Add(s.Soak)
}

// Traffic sums up both groups.
func (s *Stage) Traffic(members []Member) (candidate, control Sample) {
	for _, m := range members {
		underCandidate, underStable := m.Traffic(s.Directive)
		candidate, control = candidate.Plus(underCandidate), control.Plus(underStable)
	}
	if s.Tolerance == nil || control.Requests < s.Tolerance.MinRequests {
		control = control.Plus(s.Baseline)
	}
	return candidate, control
}

// Judge says what becomes of the stage. A paused one can fail, but neither passes nor runs out of time.
func (s *Stage) Judge(now time.Time, members []Member, paused bool) Verdict {
	v := s.weigh(now, members)
	switch {
	case v.Result == Fail:
	case paused:
		return hold("paused")
	case v.Result == Hold && now.Sub(s.Entered) >= s.Soak+s.Deadline:
		if s.Emergency {
			return Verdict{Result: Pass}
		}
		return fail("no pass within %v: %s", s.Soak+s.Deadline, v.Reason)
	}
	return v
}

func (s *Stage) weigh(now time.Time, members []Member) Verdict {
	var taken int
	var waiting, silent []string
	for _, m := range members {
		quiet := now.Sub(m.Heard) > s.Silence
		switch {
		case !m.Reached, quiet && s.Emergency:
		case m.Directive != s.Directive:
			waiting = append(waiting, m.Name)
		case quiet:
			silent = append(silent, m.Name)
		default:
			taken++
		}
	}
	traffic := Verdict{Result: Pass}
	if s.Tolerance != nil {
		candidate, control := s.Traffic(members)
		traffic = Compare(candidate, control, *s.Tolerance)
	}
	switch {
	case traffic.Result == Fail:
		return traffic
	case s.gates.Result == Fail:
		return s.gates
	case len(silent) > 0:
		return fail("%s took the new version and then fell silent for %v", some(silent), s.Silence)
	case len(waiting) > 0:
		return hold("waiting for %s to take the new version", some(waiting))
	case taken == 0:
		return hold("no node is in this stage")
	}
	if s.soaking.IsZero() {
		s.soaking = now
	}
	if now.Before(s.SoakEnds()) {
		return hold("soaking for %v", s.Soak)
	}
	// A node that died in the soak may not count as silent yet.
	for _, m := range members {
		if s.Soak > 0 && m.Reached && m.Heard.Before(s.SoakEnds()) {
			waiting = append(waiting, m.Name)
		}
	}
	switch {
	case len(waiting) > 0:
		return hold("waiting for %s to report after the soak", some(waiting))
	case traffic.Result == Hold || !s.Gated:
		return traffic
	case s.asked.Before(s.SoakEnds()):
		return hold("waiting for the gates")
	}
	return s.gates
}

func some(names []string) string {
	const shown = 3
	slices.Sort(names)
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}
