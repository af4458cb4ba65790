// Package decide judges a stage of a rollout from what the nodes have reported. It does no I/O, and is handed the time.
package decide

import (
	"fmt"
	"math"
	"time"
)

// Result is what the evidence allows. Its zero value holds.
type Result int

// The results.
const (
	Hold Result = iota
	Pass
	Fail
)

// Verdict is a result, and unless it is a pass, the reason.
type Verdict struct {
	Result Result
	Reason string
}

func hold(format string, args ...any) Verdict { return Verdict{Hold, fmt.Sprintf(format, args...)} }
func fail(format string, args ...any) Verdict { return Verdict{Fail, fmt.Sprintf(format, args...)} }

// Sample sums up requests. Costs are in seconds.
type Sample struct {
	Requests    uint64  `json:"requests"`
	Failures    uint64  `json:"failures"`
	Cost        float64 `json:"cost"`
	CostSquares float64 `json:"cost_squares"`
}

// Plus returns the sum of two samples.
func (s Sample) Plus(t Sample) Sample {
	return Sample{s.Requests + t.Requests, s.Failures + t.Failures, s.Cost + t.Cost, s.CostSquares + t.CostSquares}
}

func (s Sample) failureRate() float64 { return float64(s.Failures) / float64(s.Requests) }
func (s Sample) meanCost() float64    { return s.Cost / float64(s.Requests) }

func (s Sample) costError() float64 {
	n, mean := float64(s.Requests), s.meanCost()
	return math.Sqrt(max(0, s.CostSquares/n-mean*mean) / max(1, n-1))
}

// reach is how far towards edge, 0 or 1, the true failure rate may lie from the observed one. It is
// Chernoff's bound, wrong with a chance below exp(-surprise). A normal approximation would take one
// early failure for proof.
func (s Sample) reach(edge, surprise float64) float64 {
	rate := s.failureRate()
	near, far := rate, edge
	for range 40 {
		middle := (near + far) / 2
		if float64(s.Requests)*(entropy(rate, middle)+entropy(1-rate, 1-middle)) > surprise {
			far = middle
		} else {
			near = middle
		}
	}
	return math.Abs(far - rate)
}

func entropy(p, q float64) float64 {
	if p == 0 {
		return 0
	}
	return p * math.Log(p/q)
}

// Tolerance is how much worse a candidate may be.
type Tolerance struct {
	MinRequests     uint64
	FailureIncrease float64
	CostRatio       float64
	CostSlack       time.Duration
}

const (
	// A stage is judged after every report, so a failure needs odds that thousands of looks do not wear down.
	surpriseToFail = 16
	surpriseToPass = 3
	// An outage should not have to last for MinRequests.
	requestsToFail = 30
)

// Compare passes a candidate that is shown to be within tolerance of the control, and fails one that
// is shown to be beyond it. In between it holds.
func Compare(candidate, control Sample, t Tolerance) Verdict {
	if enough := min(t.MinRequests, requestsToFail); candidate.Requests >= enough {
		if control.Requests >= enough {
			if failures, cost := excess(candidate, control, t, -1, surpriseToFail); failures > 0 {
				return fail("%s", describeFailures(candidate, control))
			} else if cost > 0 {
				return fail("%s", describeCost(candidate, control))
			}
		} else if candidate.failureRate()-candidate.reach(0, surpriseToFail) > 0.5 {
			return fail("%d of %d requests failed under the new version", candidate.Failures, candidate.Requests)
		}
	}
	switch {
	case candidate.Requests < t.MinRequests:
		return hold("too little data: %d of %d requests under the new version", candidate.Requests, t.MinRequests)
	case control.Requests < t.MinRequests:
		return hold("too little data: %d of %d requests under the old version", control.Requests, t.MinRequests)
	}
	if failures, cost := excess(candidate, control, t, 1, surpriseToPass); failures > 0 {
		return hold("too little data to tell: %s", describeFailures(candidate, control))
	} else if cost > 0 {
		return hold("too little data to tell: %s", describeCost(candidate, control))
	}
	return Verdict{Result: Pass}
}

// excess bounds how far the candidate is beyond tolerance: from above if side is 1, and from below if it is -1.
func excess(candidate, control Sample, t Tolerance, side, surprise float64) (failures, cost float64) {
	failures = candidate.failureRate() - control.failureRate() - t.FailureIncrease +
		side*math.Hypot(candidate.reach((1+side)/2, surprise), control.reach((1-side)/2, surprise))
	cost = candidate.meanCost() - t.CostRatio*control.meanCost() - t.CostSlack.Seconds() +
		side*math.Sqrt(2*surprise)*math.Hypot(candidate.costError(), t.CostRatio*control.costError())
	if side > 0 {
		// However uncertain one stall makes the control's cost, it is not below zero.
		cost = min(cost, candidate.meanCost()-t.CostSlack.Seconds()+math.Sqrt(2*surprise)*candidate.costError())
	}
	return failures, cost
}

func describeFailures(candidate, control Sample) string {
	return fmt.Sprintf("%.1f%% of %d requests failed under the new version, and %.1f%% of %d under the old",
		100*candidate.failureRate(), candidate.Requests, 100*control.failureRate(), control.Requests)
}

func describeCost(candidate, control Sample) string {
	return fmt.Sprintf("a request costs %.2f ms under the new version, and %.2f ms under the old", 1e3*candidate.meanCost(), 1e3*control.meanCost())
}
