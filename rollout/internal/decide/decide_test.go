package decide

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

var defaults = Tolerance{MinRequests: 100, FailureIncrease: 0.01, CostRatio: 2, CostSlack: time.Millisecond}

func TestCompare(t *testing.T) {
	clean := Sample{Requests: 10000}
	for name, tc := range map[string]struct {
		candidate, control Sample
		want               Result
	}{
		"nothing":                   {Sample{}, Sample{}, Hold},
		"no candidate":              {Sample{}, clean, Hold},
		"no control":                {clean, Sample{}, Hold},
		"too few to be sure":        {Sample{Requests: 200}, clean, Hold},
		"enough":                    {Sample{Requests: 310}, clean, Pass},
		"early bad luck":            {Sample{Requests: 30, Failures: 3}, clean, Hold},
		"an outage":                 {Sample{Requests: 30, Failures: 30}, clean, Fail},
		"an outage with no control": {Sample{Requests: 30, Failures: 30}, Sample{}, Fail},
		"an outage in both":         {Sample{Requests: 9000, Failures: 9000}, Sample{Requests: 9000, Failures: 9000}, Pass},
		"a repair":                  {clean, Sample{Requests: 500, Failures: 500}, Pass},
		"one request of a minute":   {Sample{Requests: 1000, Cost: 60, CostSquares: 3600}, clean, Hold},
		"all of 60 ms":              {Sample{Requests: 1000, Cost: 60, CostSquares: 3.6}, clean, Fail},
	} {
		assert.Equal(t, tc.want, Compare(tc.candidate, tc.control, defaults).Result, name)
	}
}

// Each trial is judged again after every batch, as a stage is, and ends at the first verdict.
func TestErrorRatesUnderRepeatedLooks(t *testing.T) {
	trials := 1000
	if testing.Short() {
		trials = 50
	}
	random := rand.New(rand.NewPCG(3, 4))
	serve := func(s *Sample, requests int, failing, scale float64) {
		for range requests {
			cost := scale * 0.005 * math.Exp(random.NormFloat64())
			*s = s.Plus(Sample{Requests: 1, Cost: cost, CostSquares: cost * cost})
			if random.Float64() < failing {
				s.Failures++
			}
		}
	}
	for _, tc := range []struct {
		name           string
		old, new, cost float64
		want           Result
		mistakes       float64
	}{
		{"no change, 0.1% failing", 0.001, 0.001, 1, Pass, 0},
		{"no change, 2% failing", 0.02, 0.02, 1, Pass, 0},
		{"two points worse", 0.02, 0.04, 1, Fail, 0.02},
		{"five points worse", 0.02, 0.07, 1, Fail, 0.002},
		{"four times the cost", 0.001, 0.001, 4, Fail, 0},
	} {
		wrong := 0
		for range trials {
			var candidate, control Sample
			result := Hold
			for result == Hold && candidate.Requests < 1e6 {
				batch := 10 + int(candidate.Requests/20)
				serve(&candidate, batch, tc.new, tc.cost)
				serve(&control, batch, tc.old, 1)
				result = Compare(candidate, control, defaults).Result
			}
			if result != tc.want {
				wrong++
			}
		}
		t.Logf("%s: %d wrong of %d", tc.name, wrong, trials)
		assert.LessOrEqual(t, float64(wrong), math.Ceil(tc.mistakes*float64(trials)), tc.name)
	}
}

func TestALedgerCountsEachRequestOnce(t *testing.T) {
	type report struct{ directive, run, sequence, requests uint64 }
	for name, tc := range map[string]struct {
		reports []report
		want    uint64
	}{
		"lost":               {[]report{{5, 1, 1, 10}, {5, 1, 9, 90}}, 90},
		"repeated":           {[]report{{5, 1, 1, 10}, {5, 1, 1, 10}}, 10},
		"reordered":          {[]report{{5, 1, 2, 20}, {5, 1, 1, 10}}, 20},
		"restarted":          {[]report{{5, 1, 7, 70}, {5, 2, 1, 5}, {5, 1, 7, 70}, {5, 2, 2, 6}}, 76},
		"an older directive": {[]report{{4, 1, 1, 500}, {5, 2, 1, 10}, {4, 1, 2, 600}}, 10},
		"yet to act":         {[]report{{4, 1, 1, 500}}, 0},
	} {
		var l Ledger
		for _, r := range tc.reports {
			l.Record(time.Time{}, r.directive, Tally{Run: r.run, Sequence: r.sequence, Candidate: Sample{Requests: r.requests}})
		}
		candidate, _ := l.Traffic(5)
		assert.Equal(t, tc.want, candidate.Requests, name)
	}
	var l Ledger
	for run := range uint64(100) {
		l.Record(time.Time{}, 5, Tally{Run: run})
	}
	assert.Len(t, l.runs, maxRuns)
}

// In the last stage the old version serves no more, so waiting would never settle it.
func TestOneStallUnderTheOldVersionHoldsNoCheapChange(t *testing.T) {
	even := func(requests uint64, each float64) Sample {
		return Sample{Requests: requests, Cost: float64(requests) * each, CostSquares: float64(requests) * each * each}
	}
	old := even(1000, 20e-6).Plus(even(1, 0.5))
	assert.Equal(t, Verdict{Result: Pass}, Compare(even(100_000, 20e-6), old, defaults))
	assert.Equal(t, Hold, Compare(even(100_000, 2e-3), old, defaults).Result, "the stall excuses no cost beyond the slack")
}
