package rollout

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/foreshore-go/foreshore/rollout/internal/decide"
	"github.com/foreshore-go/foreshore/rollout/internal/guard"
)

// Gate judges a stage, once in each [ControllerOptions.Interval]. Nil passes it, if the soak was
// over when the gate was asked. An error that wraps [ErrUnhealthy] rolls it back. Any other error,
// a panic or a timeout holds it, and is shown as the reason.
type Gate func(ctx context.Context, trial Trial) error

// Trial is a stage as a [Gate] sees it.
type Trial struct {
	Version Version
	Stage   string
	// Started is when the rollout began, and StageStarted this stage.
	Started, StageStarted time.Time
	// Candidate names the nodes that have taken the version, for all units or for some, and is never
	// empty. Control names those that the rollout has not reached, and is empty in the last stage.
	Candidate, Control []string
}

func (c *Controller) askGates() {
	guards := make([]*guard.Guard, len(c.opts.Gates))
	for i := range guards {
		guards[i] = guard.New(c.opts.Timeout, 1)
	}
	ticker := time.NewTicker(c.opts.Interval)
	defer ticker.Stop()
	for {
		select {
		case <-c.life.Done():
			return
		case <-ticker.C:
		}
		asked := time.Now()
		trial, serial := c.trial()
		if len(trial.Candidate) == 0 {
			continue
		}
		verdict := c.judge(guards, trial)
		c.mu.Lock()
		if c.stage.Directive == serial {
			c.stage.Gates(asked, verdict)
		}
		c.mu.Unlock()
		wake(c.wakeDriver)
	}
}

// judge asks every gate even if one holds, since a later one may fail.
func (c *Controller) judge(guards []*guard.Guard, trial Trial) decide.Verdict {
	verdict := decide.Verdict{Result: decide.Pass}
	for i, gate := range c.opts.Gates {
		err := guards[i].Run(c.life, func(ctx context.Context) error { return gate(ctx, trial) })
		if err == nil {
			continue
		}
		reason := clip(fmt.Sprintf("gate %d: %v", i+1, err))
		if errors.Is(err, ErrUnhealthy) {
			return decide.Verdict{Result: decide.Fail, Reason: reason}
		}
		if verdict.Result == decide.Pass {
			verdict = decide.Verdict{Result: decide.Hold, Reason: reason}
		}
	}
	return verdict
}

func (c *Controller) trial() (_ Trial, serial uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.stage.Gated {
		return Trial{}, 0
	}
	latest := c.state.latest()
	t := Trial{Version: latest.Version.clone(), Stage: latest.Stage, Started: latest.Started, StageStarted: c.began}
	for name, m := range c.fleet.byName {
		if !m.reached {
			t.Control = append(t.Control, name)
		} else if m.ledger.Directive == c.state.Serial {
			t.Candidate = append(t.Candidate, name)
		}
	}
	slices.Sort(t.Candidate)
	slices.Sort(t.Control)
	return t, c.state.Serial
}
