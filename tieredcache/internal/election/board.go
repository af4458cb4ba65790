package election

import (
	"maps"
	"time"
)

// Plan has a choice for each origin, by address. It is immutable. Of two plans, the one that was made later holds.
type Plan struct {
	Made    time.Time
	Choices map[string]Choice
}

// Report is a data centre's median latency to each origin that it has a verdict on.
type Report map[string]time.Duration

// Board collects reports, and makes plans from them. Only its last two fields may be left zero.
type Board struct {
	// Interval is how long a choice stands.
	Interval time.Duration
	// Patience is how long a report is good for, and how long a missing one is waited for.
	Patience time.Duration

	reports map[string]dated
	opened  time.Time // since when reports have kept coming
}

type dated struct {
	Report
	at time.Time
}

// Post takes a data centre's report.
func (b *Board) Post(now time.Time, dataCentre string, report Report) {
	maps.DeleteFunc(b.reports, func(_ string, d dated) bool { return now.Sub(d.at) > b.Patience })
	if len(b.reports) == 0 {
		b.reports, b.opened = map[string]dated{}, now
	}
	b.reports[dataCentre] = dated{report, now}
}

// Decide returns the plan that follows from the reports. That is the same plan if nothing has changed.
func (b *Board) Decide(now time.Time, plan *Plan, origins, dataCentres []string) *Plan {
	choices := make(map[string]Choice, len(origins))
	latencies := make(map[string]time.Duration, len(dataCentres))
	for _, origin := range origins {
		clear(latencies)
		for _, name := range dataCentres {
			if latency, ok := b.reports[name].Report[origin]; ok && now.Sub(b.reports[name].at) <= b.Patience {
				latencies[name] = latency
			}
		}
		choice := plan.Choices[origin]
		if len(latencies) == len(dataCentres) || now.Sub(b.opened) > b.Patience {
			choice = choice.Revisit(now, b.Interval, latencies)
		}
		if choice.Upper != "" {
			choices[origin] = choice
		}
	}
	if maps.Equal(choices, plan.Choices) {
		return plan
	}
	if !now.After(plan.Made) { // the clock of the last to decide was ahead
		now = plan.Made.Add(1)
	}
	return &Plan{Made: now.Round(0), Choices: choices}
}
