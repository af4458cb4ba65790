package rollout

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"sync"
	"time"
)

// Counts sums up the requests that one version served.
type Counts struct {
	Requests uint64 `json:"requests"`
	Failures uint64 `json:"failures"`
	// Cost and CostSquares sum each request's latency or CPU time in seconds, and its square.
	Cost        float64 `json:"cost"`
	CostSquares float64 `json:"cost_squares"`
}

// check keeps the sum over a whole fleet from overflowing.
func (c Counts) check() error {
	if c.Requests > 1<<47 || c.Failures > c.Requests || !within(c.Cost, 0, 1e30) || !within(c.CostSquares, 0, 1e30) {
		return fmt.Errorf("these counts are impossible: %+v", c)
	}
	return nil
}

// Report is what a node tells the controller. A [Reporter] makes them, and they travel as JSON.
type Report struct {
	Node Node `json:"node"`
	// Run tells one process from the next, and Sequence orders the reports of one.
	Run      uint64 `json:"run"`
	Sequence uint64 `json:"sequence"`
	// Directive is the serial of the last that the node acted on, or zero.
	Directive uint64    `json:"directive"`
	Rejection Rejection `json:"rejection,omitzero"`
	// Candidate and Stable count all that this run has served since it acted on that directive.
	Candidate Counts `json:"candidate,omitzero"`
	Stable    Counts `json:"stable,omitzero"`
}

func (r Report) check() error {
	return cmp.Or(r.Node.check(), r.Candidate.check(), r.Stable.check(),
		checkText("the rejected version", r.Rejection.Version, maxName), checkText("the reason", r.Rejection.Reason, maxText))
}

type plainReport Report

type wireReport struct {
	Format int `json:"format"`
	plainReport
}

func (w wireReport) check() error { return Report(w.plainReport).check() }

// MarshalJSON implements [json.Marshaler].
func (r Report) MarshalJSON() ([]byte, error) {
	return json.Marshal(wireReport{wireFormat, plainReport(r)})
}

// UnmarshalJSON refuses a report of another format, or one beyond the limits.
func (r *Report) UnmarshalJSON(b []byte) error {
	var w wireReport
	if err := decode(b, maxWireSize, &w); err != nil {
		return fmt.Errorf("rollout: reading a report: %w", err)
	}
	*r = Report(w.plainReport)
	return nil
}

// Reporter keeps one node's account for the controller. It is safe for concurrent use. Make one with [NewReporter].
type Reporter struct {
	mu                sync.Mutex
	report            Report
	candidate, stable string
}

// NewReporter returns the Reporter of a node that has not yet acted on a directive.
func NewReporter(node Node) (*Reporter, error) {
	if err := node.check(); err != nil {
		return nil, fmt.Errorf("rollout: %w", err)
	}
	node.Labels = maps.Clone(node.Labels)
	// 53 bits survive any JSON library.
	return &Reporter{report: Report{Node: node, Run: rand.Uint64N(1 << 53)}}, nil
}

// Acted records that the node has done as a directive says, or with an error, that it rejects the
// version that the directive gave it. A new directive starts the counts again. [ErrClosed] and
// [context.Canceled] mean that the node is stopping, and count as neither.
func (r *Reporter) Acted(d Directive, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if d.Serial != r.report.Directive {
		r.report.Directive, r.report.Candidate, r.report.Stable = d.Serial, Counts{}, Counts{}
		r.candidate, r.stable = d.Candidate.ID, d.Stable.ID
	}
	given := d.Stable.ID
	if d.Reaches(r.report.Node) {
		given = d.Candidate.ID
	}
	// A rejection stays on show after the rollback, until the next rollout or a change of mind.
	rejected := r.report.Rejection.Version
	switch {
	case errors.Is(err, ErrClosed), errors.Is(err, context.Canceled):
		r.report.Directive = 0
	case err != nil:
		r.report.Rejection = Rejection{Version: given, Reason: clip(err.Error()), Time: time.Now()}
	case rejected == d.Stable.ID, d.Candidate.ID != "" && rejected != d.Candidate.ID:
		r.report.Rejection = Rejection{}
	}
}

// Reject records a rejection that comes after [Reporter.Acted], such as an [Applier]'s revert.
func (r *Reporter) Reject(rejection Rejection) {
	r.mu.Lock()
	defer r.mu.Unlock()
	rejection.Reason = clip(rejection.Reason)
	r.report.Rejection = rejection
}

// Observe counts a request under the ID of the version that served it, unless the directive names
// no such version. Its cost is latency or CPU time, the same on every node. It takes a lock, and allocates nothing.
func (r *Reporter) Observe(version string, failed bool, cost time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var counts *Counts
	switch version {
	case "":
		return
	case r.candidate:
		counts = &r.report.Candidate
	case r.stable:
		counts = &r.report.Stable
	default:
		return
	}
	seconds := max(0, cost.Seconds())
	counts.Requests++
	counts.Cost += seconds
	counts.CostSquares += seconds * seconds
	if failed {
		counts.Failures++
	}
}

// Report returns the next report. Send one after Acted and Reject, and several in each [ControllerOptions.Silence].
func (r *Reporter) Report() Report {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.report.Sequence++
	report := r.report
	report.Node.Labels = maps.Clone(report.Node.Labels)
	return report
}
