package rollout

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/foreshore-go/foreshore/rollout/internal/decide"
)

const (
	stateRecord = "state"
	nodesRecord = "nodes"
)

// ControllerOptions configures a [Controller].
type ControllerOptions struct {
	// Store keeps the controller's state. It is required.
	Store Store
	// Publish makes a directive available to every node, also to those that join later. It is
	// required. Calls take turns, and are repeated until one succeeds or there is a newer directive,
	// which ends their context. A directive is published again if a node still lacks it after a third of Silence.
	Publish func(ctx context.Context, d Directive) error
	// Gates must all pass each stage, beside the nodes' reports.
	Gates []Gate
	// Silence is how long a node may go without reporting. It is by default 30 seconds.
	Silence time.Duration
	// Interval is how often Gates are asked, deadlines checked, and the store read for signs of a
	// newer controller. Reports do not wait for it. It is by default a second.
	Interval time.Duration
	// Timeout limits each call of Store, Publish or a Gate. It is by default 10 seconds.
	Timeout time.Duration
	// Logger is told of each step. By default nothing is logged.
	Logger *slog.Logger
}

// ControllerStats counts what a [Controller] has done.
type ControllerStats struct {
	// StaleReports are those of Reports that were repeats or had been overtaken.
	Reports, StaleReports uint64
	// RolledBack counts only automatic rollbacks.
	Completed, RolledBack      uint64
	StoreErrors, PublishErrors uint64
}

// Controller takes versions through stages, one at a time. It is safe for concurrent use. Make one
// with [NewController]. Once it has stopped, its methods return [ErrFenced] or [ErrClosed].
type Controller struct {
	opts    ControllerOptions
	owner   string
	life    context.Context
	stop    context.CancelCauseFunc
	running sync.WaitGroup

	wakeDriver, wakePublisher chan struct{}

	// turn orders the use of the store. It is taken before mu, which is never held across I/O.
	turn   turn
	stored []byte // the state record, as last read or written
	unsure bool   // whether a write has failed since

	mu            sync.Mutex
	state         state // written under both turn and mu
	directive     Directive
	stage         decide.Stage
	began         time.Time // of the stage, unmoved by a pause
	doom          doom
	fleet         fleet
	holding       string
	storeError    string
	publishError  string
	publishedAt   time.Time // zero while the directive is due to be published
	cancelPublish context.CancelFunc
	stats         ControllerStats
	revision      uint64
	changed       chan struct{}
}

// doom is a decision to end a rollout. It outlasts a failing store, and the evidence that led to it.
type doom struct {
	version string
	outcome Outcome
	reason  string
}

// NewController takes over the store, which fences any other controller, and carries on from where
// that left off. A stage in progress starts its soak again. ctx covers only the takeover.
func NewController(ctx context.Context, opts ControllerOptions) (*Controller, error) {
	opts.Silence, opts.Interval = cmp.Or(opts.Silence, 30*time.Second), cmp.Or(opts.Interval, time.Second)
	opts.Timeout, opts.Logger = cmp.Or(opts.Timeout, 10*time.Second), cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))
	opts.Gates = slices.Clone(opts.Gates)
	switch {
	case opts.Store == nil || opts.Publish == nil:
		return nil, errors.New("rollout: ControllerOptions needs both Store and Publish")
	case opts.Silence < 0 || opts.Interval < 0 || opts.Timeout < 0:
		return nil, fmt.Errorf("rollout: Silence is %v, Interval %v and Timeout %v: each must be positive", opts.Silence, opts.Interval, opts.Timeout)
	case slices.ContainsFunc(opts.Gates, func(g Gate) bool { return g == nil }):
		return nil, errors.New("rollout: one of ControllerOptions.Gates is nil")
	}
	c := &Controller{
		opts: opts, owner: rand.Text(), turn: newTurn(), cancelPublish: func() {},
		wakeDriver: make(chan struct{}, 1), wakePublisher: make(chan struct{}, 1), changed: make(chan struct{}),
	}
	c.life, c.stop = context.WithCancelCause(context.Background())
	if err := cmp.Or(c.claim(ctx, stateRecord, c.claimState), c.claim(ctx, nodesRecord, c.claimNodes)); err != nil {
		c.stop(err)
		return nil, err
	}
	c.running.Go(c.drive)
	c.running.Go(c.publish)
	if len(opts.Gates) > 0 {
		c.running.Go(c.askGates)
	}
	return c, nil
}

// claim rewrites a record under this controller's name, so that no write of another can follow.
func (c *Controller) claim(ctx context.Context, name string, rewrite func([]byte) ([]byte, error)) error {
	if c.life.Err() != nil {
		return context.Cause(c.life)
	}
	const attempts = 10
	err := ErrConflict
	for try := 0; try < attempts && errors.Is(err, ErrConflict); try++ {
		var found, next []byte
		if found, err = c.load(ctx, name); err != nil {
			break
		}
		if next, err = rewrite(found); err != nil {
			break
		}
		err = c.swap(ctx, name, found, next)
	}
	if err != nil {
		c.stop(fmt.Errorf("rollout: taking over record %q: %w", name, err))
	}
	return context.Cause(c.life)
}

func (c *Controller) claimState(found []byte) (_ []byte, err error) {
	var s state
	if found != nil {
		if err := decode(found, MaxRecordBytes, &s); err != nil {
			return nil, err
		}
	}
	s.Format, s.Owner = wireFormat, c.owner
	s.reissue(time.Now(), 0)
	c.adopt(s)
	c.stored, err = json.Marshal(s)
	return c.stored, err
}

func (c *Controller) load(ctx context.Context, name string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, c.opts.Timeout)
	defer cancel()
	return c.opts.Store.Load(ctx, name)
}

func (c *Controller) swap(ctx context.Context, name string, previous, next []byte) error {
	ctx, cancel := context.WithTimeout(ctx, c.opts.Timeout)
	defer cancel()
	return c.opts.Store.CompareAndSwap(ctx, name, previous, next)
}

// verify reads the state back. Another owner fences this controller. Other content under its own
// name is a write that only seemed to fail, or a backup, and either is the truth.
func (c *Controller) verify(ctx context.Context) error {
	found, err := c.load(ctx, stateRecord)
	if err != nil {
		return c.storeFailed(err)
	}
	if bytes.Equal(found, c.stored) {
		c.unsure = false
		return nil
	}
	var s state
	if err := decode(found, MaxRecordBytes, &s); err != nil {
		return c.storeFailed(fmt.Errorf("reading record %q: %w", stateRecord, err))
	}
	if s.Owner != c.owner {
		c.opts.Logger.Error("another controller has taken over; stopping")
		c.stop(ErrFenced)
		return ErrFenced
	}
	s.reissue(time.Now(), c.state.Serial)
	c.stored = found
	return c.write(ctx, s)
}

func (c *Controller) write(ctx context.Context, s state) error {
	b, err := json.Marshal(s)
	if err == nil {
		err = c.swap(ctx, stateRecord, c.stored, b)
	}
	if c.unsure = err != nil; c.unsure {
		return c.storeFailed(err)
	}
	c.stored = b
	c.adopt(s)
	return nil
}

// commit makes s the state. Nothing is published that is not stored first.
func (c *Controller) commit(ctx context.Context, s state) error {
	err := c.write(ctx, s)
	if errors.Is(err, ErrConflict) {
		return cmp.Or(c.verify(ctx), err)
	}
	return err
}

func (c *Controller) storeFailed(err error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stats.StoreErrors++
	if c.show(&c.storeError, clip(err.Error())) && c.life.Err() == nil {
		c.opts.Logger.Error("the rollout store is failing", "error", err)
	}
	return fmt.Errorf("rollout: store: %w", err)
}

// adopt brings memory into line with a state that has been stored.
func (c *Controller) adopt(s state) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now, before := time.Now(), c.state
	c.state, c.storeError = s, ""
	c.notify()
	wake(c.wakeDriver)
	if before.Rollout.Paused && !s.Rollout.Paused {
		c.stage.Entered = now
	}
	if s.Serial == before.Serial {
		return
	}
	c.directive, c.holding, c.began = s.directive(), "", now
	c.stage = decide.Stage{Directive: s.Serial}
	latest := s.latest()
	if plan := s.Rollout.Plan; s.active() {
		c.stage = decide.Stage{
			Directive: s.Serial, Entered: now, Soak: plan.Stages[s.Rollout.Stage].Soak, Deadline: plan.Deadline, Silence: c.opts.Silence,
			Tolerance: plan.tolerance(), Baseline: s.Baseline, Gated: len(c.opts.Gates) > 0 && !plan.SkipGates, Emergency: latest.Kind == KindEmergency,
		}
	} else if before.active() && latest.Kind != KindRollback {
		switch latest.Outcome {
		case Completed:
			c.stats.Completed++
		case RolledBack:
			c.stats.RolledBack++
		}
	}
	c.fleet.direct(c.directive)
	c.cancelPublish()
	c.publishedAt = time.Time{}
	wake(c.wakePublisher)
	if latest.Version.ID != "" {
		c.opts.Logger.Info("directive issued", "stable", s.Stable.ID, "latest", latest.Version.ID, "kind", latest.Kind,
			"stage", latest.Stage, "outcome", latest.Outcome, "reason", latest.Reason)
	}
}

func wake(sleeper chan<- struct{}) {
	select {
	case sleeper <- struct{}{}:
	default:
	}
}

// withStore runs f in its turn, with the state known to be what the store holds.
func (c *Controller) withStore(ctx context.Context, f func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.life, cancel)()
	if err := c.turn.take(ctx); err != nil {
		return cmp.Or(context.Cause(c.life), err)
	}
	defer c.turn.release()
	if err := context.Cause(c.life); err != nil {
		return err
	}
	if c.unsure {
		if err := c.verify(ctx); err != nil {
			return err
		}
	}
	return f(ctx)
}

// Stats returns the counts since NewController.
func (c *Controller) Stats() ControllerStats {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.stats
}

// Close stops the controller. Nodes stay as they are, and the next controller on the store carries on.
func (c *Controller) Close() error {
	c.stop(ErrClosed)
	c.running.Wait()
	c.turn.wait()
	c.turn.release()
	return nil
}
