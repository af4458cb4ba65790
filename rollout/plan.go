package rollout

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/foreshore-go/foreshore/rollout/internal/decide"
)

// Plan says how a change spreads. Its zero value goes to 1%, 10%, 50% and all of the nodes, and
// soaks for a minute at each.
type Plan struct {
	// Stages are at most 16. Each adds to those before it, and the last must take everything.
	Stages []Stage `json:"stages,omitempty"`
	// Deadline is how long, beyond its soak, a stage may hold before it is rolled back. It is by default 10 minutes.
	Deadline time.Duration `json:"deadline,omitzero"`

	// SkipTraffic does without the comparison of the nodes' counts, as for a site with no traffic yet.
	SkipTraffic bool `json:"skip_traffic,omitzero"`
	// SkipGates does without [ControllerOptions.Gates]. Rejections and silence always count.
	SkipGates bool `json:"skip_gates,omitzero"`

	// MinRequests is the least that each group must serve in a stage. It is by default 100. A stage
	// takes more when it needs more to be sure.
	MinRequests uint64 `json:"min_requests,omitzero"`
	// MaxFailureIncrease is how much the share of requests that fail may rise. It is by default
	// 0.01, one percentage point.
	MaxFailureIncrease float64 `json:"max_failure_increase,omitzero"`
	// A request's mean cost may rise to MaxCostRatio times the old one, plus CostSlack. They are by
	// default 2 and a millisecond.
	MaxCostRatio float64       `json:"max_cost_ratio,omitzero"`
	CostSlack    time.Duration `json:"cost_slack,omitzero"`
}

// Stage chooses nodes, and on them units: sites, tenants or whatever else has a name. Its zero
// value takes everything, with no soak.
type Stage struct {
	// Name is by default the stage's number, from 1.
	Name string `json:"name,omitzero"`
	// Labels chooses the nodes that have all of them.
	Labels map[string]string `json:"labels,omitempty"`
	// Percent chooses that share of those nodes by a hash of their names, and at least one. Zero means all.
	Percent float64 `json:"percent,omitzero"`
	// Units and UnitPercent choose the units named, and a share of all by hash. With neither, the
	// stage takes its nodes whole.
	Units       []string `json:"units,omitempty"`
	UnitPercent float64  `json:"unit_percent,omitzero"`
	// Soak is the least time that the stage is watched, from when all its nodes have the change.
	Soak time.Duration `json:"soak,omitzero"`
}

// Validate returns the error that [Controller.Start] would find in the plan.
func (p Plan) Validate() error {
	if _, err := p.complete(); err != nil {
		return fmt.Errorf("rollout: %w", err)
	}
	return nil
}

func validatedReload() Plan { return Plan{Stages: []Stage{{}}, SkipTraffic: true, SkipGates: true} }

// complete checks the plan, and returns a deep copy with the defaults filled in.
func (p Plan) complete() (Plan, error) {
	if len(p.Stages) == 0 {
		p.Stages = []Stage{{Percent: 1, Soak: time.Minute}, {Percent: 10, Soak: time.Minute}, {Percent: 50, Soak: time.Minute}, {Soak: time.Minute}}
	}
	p.Deadline, p.MinRequests = cmp.Or(p.Deadline, 10*time.Minute), cmp.Or(p.MinRequests, 100)
	p.MaxFailureIncrease, p.MaxCostRatio = cmp.Or(p.MaxFailureIncrease, 0.01), cmp.Or(p.MaxCostRatio, 2)
	p.CostSlack = cmp.Or(p.CostSlack, time.Millisecond)
	if err := p.check(); err != nil {
		return Plan{}, err
	}
	b, err := json.Marshal(p)
	if err != nil {
		return Plan{}, err
	}
	if len(b) > maxPlanSize {
		return Plan{}, fmt.Errorf("the plan has %d bytes as JSON, and the limit is %d", len(b), maxPlanSize)
	}
	var own Plan
	err = json.Unmarshal(b, &own)
	for i := range own.Stages {
		own.Stages[i].Name = cmp.Or(own.Stages[i].Name, strconv.Itoa(i+1))
	}
	return own, err
}

const maxWait = 365 * 24 * time.Hour

func within(value, low, high float64) bool { return value >= low && value <= high }

func (p Plan) check() error {
	switch {
	case len(p.Stages) == 0 || len(p.Stages) > maxStages:
		return fmt.Errorf("the plan has %d stages, and must have from 1 to %d", len(p.Stages), maxStages)
	case p.Deadline <= 0 || p.Deadline > maxWait:
		return fmt.Errorf("the plan's Deadline is %v, and must be positive and at most a year", p.Deadline)
	case !within(p.MaxFailureIncrease, 0, 1):
		return fmt.Errorf("the plan's MaxFailureIncrease is %v, and must be from 0 to 1", p.MaxFailureIncrease)
	case !within(p.MaxCostRatio, 1, math.MaxFloat32):
		return fmt.Errorf("the plan's MaxCostRatio is %v, and must be finite and at least 1", p.MaxCostRatio)
	case p.CostSlack < 0:
		return fmt.Errorf("the plan's CostSlack is %v, and must not be negative", p.CostSlack)
	}
	for i, s := range p.Stages {
		if err := s.check(); err != nil {
			return fmt.Errorf("stage %d: %w", i+1, err)
		}
	}
	last := p.Stages[len(p.Stages)-1].cohort()
	if len(last.Labels) > 0 || last.limitsNodes() || last.limitsUnits() {
		return errors.New("the last stage must take every node and unit, or the rest would get the change unwatched")
	}
	return nil
}

func (s Stage) check() error {
	if s.Soak < 0 || s.Soak > maxWait {
		return fmt.Errorf("its Soak is %v, and must be from zero to a year", s.Soak)
	}
	return cmp.Or(checkText("its name", s.Name, maxName), s.cohort().check())
}

func (s Stage) cohort() cohort {
	return cohort{Labels: s.Labels, Percent: s.Percent, Units: s.Units, UnitPercent: s.UnitPercent}
}

func (p Plan) tolerance() *decide.Tolerance {
	if p.SkipTraffic {
		return nil
	}
	return &decide.Tolerance{MinRequests: p.MinRequests, FailureIncrease: p.MaxFailureIncrease, CostRatio: p.MaxCostRatio, CostSlack: p.CostSlack}
}
