package rollout

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"
	"time"
)

// Status is what a controller knows at one moment.
type Status struct {
	// Revision rises with each change, for [Controller.Wait]. It starts again in each controller.
	Revision uint64  `json:"revision"`
	Stable   Version `json:"stable,omitzero"`
	// Latest is the last entry of the history, with the rollout's stage and outcome.
	Latest Entry `json:"latest,omitzero"`

	// Stage counts from 1 to Stages. It and the next five are zero unless a rollout is in progress.
	Stage  int `json:"stage,omitzero"`
	Stages int `json:"stages,omitzero"`
	// StageNames has the name of each stage, in order.
	StageNames []string `json:"stage_names,omitzero"`
	Paused     bool     `json:"paused,omitzero"`
	// Holding says why the stage has not passed.
	Holding  string    `json:"holding,omitzero"`
	SoakEnds time.Time `json:"soak_ends,omitzero"`

	// Nodes are sorted by name.
	Nodes []NodeStatus `json:"nodes"`
	// StoreError and PublishError are set while those are failing.
	StoreError   string `json:"store_error,omitzero"`
	PublishError string `json:"publish_error,omitzero"`
}

// NodeStatus is what a controller knows of one node.
type NodeStatus struct {
	Node Node `json:"node"`
	// Reached says that the directive gives it the candidate.
	Reached bool `json:"reached"`
	// Acted says that it has acted on the latest directive, which may have been to reject it.
	Acted bool `json:"acted"`
	// Heard is zero if it has not reported to this controller, and then it is Silent too.
	Heard     time.Time `json:"heard,omitzero"`
	Silent    bool      `json:"silent"`
	Rejection Rejection `json:"rejection,omitzero"`
}

// Status returns the present status, or the last if the controller has stopped.
func (c *Controller) Status() Status {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := Status{
		Revision: c.revision, Stable: c.state.Stable.clone(), Latest: c.state.latest(),
		StoreError: c.storeError, PublishError: c.publishError, Nodes: make([]NodeStatus, 0, len(c.fleet.byName)),
	}
	s.Latest.Version = s.Latest.Version.clone()
	if p := c.state.Rollout; c.state.active() {
		s.Stage, s.Stages, s.Paused, s.Holding, s.SoakEnds = p.Stage+1, len(p.Plan.Stages), p.Paused, c.holding, c.stage.SoakEnds()
		for _, stage := range p.Plan.Stages {
			s.StageNames = append(s.StageNames, stage.Name)
		}
	}
	now := time.Now()
	for _, m := range c.fleet.byName {
		s.Nodes = append(s.Nodes, NodeStatus{
			Node: Node{m.node.Name, maps.Clone(m.node.Labels)}, Reached: m.reached, Acted: m.ledger.Directive == c.state.Serial,
			Heard: m.ledger.Heard, Silent: now.Sub(m.ledger.Heard) > c.opts.Silence, Rejection: m.rejection,
		})
	}
	slices.SortFunc(s.Nodes, func(a, b NodeStatus) int { return cmp.Compare(a.Node.Name, b.Node.Name) })
	return s
}

// Wait returns the status once its Revision is not the one given. No status has revision zero.
// A node's Heard and Silent change without a new revision.
func (c *Controller) Wait(ctx context.Context, revision uint64) (Status, error) {
	for {
		c.mu.Lock()
		current, changed := c.revision, c.changed
		c.mu.Unlock()
		if err := cmp.Or(context.Cause(c.life), ctx.Err()); err != nil || current != revision {
			return c.Status(), err
		}
		select {
		case <-changed:
		case <-c.life.Done():
		case <-ctx.Done():
		}
	}
}

// History returns the last [MaxHistory] changes, the newest first.
func (c *Controller) History() []Entry {
	c.mu.Lock()
	history := slices.Clone(c.state.History)
	c.mu.Unlock()
	for i := range history {
		history[i].Version = history[i].Version.clone()
	}
	slices.Reverse(history)
	return history
}

func (v Version) clone() Version {
	v.Data = bytes.Clone(v.Data)
	return v
}

func (c *Controller) notify() {
	c.revision++
	close(c.changed)
	c.changed = make(chan struct{})
}

// show sets a part of the status, and says whether that changed it.
func (c *Controller) show(field *string, text string) bool {
	if *field == text {
		return false
	}
	*field = text
	c.notify()
	return true
}
