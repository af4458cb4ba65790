package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/foreshore-go/foreshore/rollout/internal/decide"
)

// Change is a version to be made.
type Change struct {
	// Data means nothing to the controller. It has at most [MaxDataBytes] bytes.
	Data []byte
	// Author has at most 128 bytes, and Message 512.
	Author, Message string
	// Units may name the units that the change touches, up to 1,048,576. A stage by UnitPercent then
	// takes at least one of them, and a stage that names none of them is an error.
	Units []string
}

// Start makes a version and begins its rollout, or returns [ErrInProgress]. The first version has
// nothing to be compared with, so it goes to every node and is done when all have accepted it.
func (c *Controller) Start(ctx context.Context, change Change, plan Plan) (Version, error) {
	return c.start(ctx, KindStaged, change, plan)
}

// Emergency sends a version to every node at once, aborts any rollout in progress, and is recorded
// as what it is. It skips all gates and waits for no silent node, but a rejection still rolls it back.
func (c *Controller) Emergency(ctx context.Context, change Change) (Version, error) {
	if change.Message == "" {
		return Version{}, errors.New("rollout: an emergency push needs a message")
	}
	plan := validatedReload()
	plan.Deadline = min(c.opts.Silence, maxWait)
	return c.start(ctx, KindEmergency, change, plan)
}

func (c *Controller) start(ctx context.Context, kind Kind, change Change, plan Plan) (Version, error) {
	v := Version{Data: change.Data, Author: change.Author, Message: change.Message}
	p, err := prepare(plan, change.Units)
	if err = cmp.Or(v.check(), err); err != nil {
		return Version{}, fmt.Errorf("rollout: %w", err)
	}
	err = c.update(ctx, func(now time.Time, s *state) (err error) {
		if s.active() {
			if kind != KindEmergency {
				return fmt.Errorf("%w: %s", ErrInProgress, s.latest().Version.ID)
			}
			s.end(now, Aborted, "overtaken by an emergency push")
		}
		if s.Stable.ID == "" {
			first := validatedReload()
			first.Deadline = p.Plan.Deadline
			p, err = prepare(first, nil)
		}
		if _, recent := (&decide.Stage{Directive: c.state.Serial}).Traffic(c.fleet.members()); recent.Requests >= p.Plan.MinRequests {
			s.Baseline = recent
		}
		s.begin(now, kind, v, p, c.fleet.nodes())
		v = s.latest().Version.clone()
		return err
	})
	if err != nil {
		return Version{}, err
	}
	return v, nil
}

func prepare(plan Plan, touched []string) (progress, error) {
	if len(touched) > maxUnits {
		return progress{}, fmt.Errorf("the change names %d units, and the limit is %d", len(touched), maxUnits)
	}
	plan, err := plan.complete()
	if err != nil {
		return progress{}, err
	}
	spares := make([]spare, len(plan.Stages))
	for i, stage := range plan.Stages {
		if len(touched) == 0 || slices.ContainsFunc(touched, stage.cohort().takesUnit) {
			continue
		}
		if stage.UnitPercent == 0 {
			return progress{}, fmt.Errorf("stage %s names none of the units that the change touches", stage.Name)
		}
		spares[i].Unit = lowestRanked(touched)
		if err := checkUnit(spares[i].Unit); err != nil {
			return progress{}, err
		}
	}
	return progress{Plan: plan, Spares: spares}, nil
}

// Pause keeps the rollout at its stage and stops its deadline, or returns [ErrNoRollout]. A failure still rolls it back.
func (c *Controller) Pause(ctx context.Context) error { return c.setPaused(ctx, true) }

// Resume undoes Pause and starts the stage's deadline again, or returns [ErrNoRollout].
func (c *Controller) Resume(ctx context.Context) error { return c.setPaused(ctx, false) }

func (c *Controller) setPaused(ctx context.Context, paused bool) error {
	return c.update(ctx, func(_ time.Time, s *state) error {
		if !s.active() {
			return ErrNoRollout
		}
		s.Rollout.Paused = paused
		return nil
	})
}

// Abort returns every node to the stable version, or returns [ErrNoRollout]. It wins over a last
// stage that passes meanwhile. If the store fails, this controller keeps trying.
func (c *Controller) Abort(ctx context.Context, author, reason string) error {
	if err := checkText("the author", author, maxName); err != nil {
		return fmt.Errorf("rollout: %w", err)
	}
	why := "aborted"
	if author != "" {
		why += " by " + author
	}
	if reason != "" {
		why += ": " + reason
	}
	c.mu.Lock()
	target := c.directive
	c.condemn(Aborted, why)
	c.mu.Unlock()
	return c.update(ctx, func(now time.Time, s *state) error {
		switch latest := s.latest(); {
		case target.Candidate.ID == "" || latest.Version.ID != target.Candidate.ID:
			return ErrNoRollout
		case latest.Outcome == InProgress || latest.Outcome == Completed:
			s.Stable = target.Stable
			s.end(now, Aborted, why)
		}
		return nil
	})
}

// Rollback makes a version in the history the stable one, on every node at once, and aborts any
// rollout in progress. id is a version's ID, its part before the hyphen, or empty for the version
// before the present one. It needs a reason.
func (c *Controller) Rollback(ctx context.Context, id, author, reason string) (Version, error) {
	if reason == "" {
		return Version{}, errors.New("rollout: a rollback needs a reason")
	}
	if err := checkText("the author", author, maxName); err != nil {
		return Version{}, fmt.Errorf("rollout: %w", err)
	}
	var to Version
	err := c.update(ctx, func(now time.Time, s *state) (err error) {
		if to, err = s.find(id); err == nil {
			s.rollBack(now, to, author, reason)
		}
		return err
	})
	if err != nil {
		return Version{}, err
	}
	return to.clone(), nil
}

// Find returns the version that Rollback would now go to for id, so that it can be checked first.
func (c *Controller) Find(id string) (Version, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	v, err := c.state.find(id)
	return v.clone(), err
}

// update stores an edited copy of the state.
func (c *Controller) update(ctx context.Context, edit func(now time.Time, s *state) error) error {
	return c.withStore(ctx, func(ctx context.Context) error {
		// A successor must know of every node that this change could be waiting for.
		if err := c.saveNodes(ctx); err != nil {
			return err
		}
		c.mu.Lock()
		next := c.state
		err := edit(time.Now(), &next)
		c.mu.Unlock()
		if err != nil {
			return err
		}
		return c.commit(ctx, next)
	})
}
