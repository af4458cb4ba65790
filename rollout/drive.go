package rollout

import (
	"context"
	"time"

	"github.com/foreshore-go/foreshore/rollout/internal/decide"
	"github.com/foreshore-go/foreshore/rollout/internal/guard"
)

const (
	// stepGap keeps a flood of reports from having the whole fleet judged once for each.
	stepGap    = 2 * time.Millisecond
	firstRetry = 20 * time.Millisecond
)

func (c *Controller) drive() {
	ticker := time.NewTicker(c.opts.Interval)
	defer ticker.Stop()
	for {
		work := c.step
		select {
		case <-c.life.Done():
			return
		case <-c.wakeDriver:
		case <-ticker.C:
			work = c.verifyAndStep
		}
		gap := stepGap
		if c.withStore(c.life, work) != nil {
			gap = max(firstRetry, c.opts.Interval/10)
			wake(c.wakeDriver)
		}
		select {
		case <-c.life.Done():
		case <-time.After(gap):
		}
	}
}

func (c *Controller) verifyAndStep(ctx context.Context) error {
	if err := c.verify(ctx); err != nil {
		return err
	}
	if err := c.step(ctx); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.show(&c.storeError, "")
	return nil
}

func (c *Controller) step(ctx context.Context) error {
	c.mu.Lock()
	next, changed := c.decide(time.Now())
	c.mu.Unlock()
	if changed {
		if err := c.commit(ctx, next); err != nil {
			return err
		}
	}
	return c.saveNodes(ctx)
}

// decide returns the state that follows from what is known now, if it differs.
func (c *Controller) decide(now time.Time) (next state, changed bool) {
	next = c.state
	if c.fleet.highestSerial > next.Serial { // the store is a backup, and this clock is behind
		next.reissue(now, c.fleet.highestSerial)
		return next, true
	}
	if !next.active() {
		return next, false
	}
	members := c.fleet.members()
	verdict := c.stage.Judge(now, members, next.Rollout.Paused)
	if verdict.Result == decide.Fail {
		c.condemn(RolledBack, verdict.Reason)
	}
	switch stage := next.Rollout.Stage; {
	case c.doom.version == c.directive.Candidate.ID:
		next.end(now, c.doom.outcome, c.doom.reason)
	case next.cohort(stage).spareNode(c.fleet.nodes()) != "": // its only node has been forgotten, or its first has joined
		next.enter(now, stage, c.fleet.nodes())
	case verdict.Result == decide.Pass:
		candidate, control := c.stage.Traffic(members)
		next.advance(now, candidate, control, c.fleet.nodes())
	default:
		c.show(&c.holding, verdict.Reason)
		return next, false
	}
	return next, true
}

// condemn decides that the rollout in progress will end. The first reason stands.
func (c *Controller) condemn(outcome Outcome, reason string) {
	if id := c.directive.Candidate.ID; id != "" && c.doom.version != id {
		c.doom = doom{id, outcome, reason}
		wake(c.wakeDriver)
	}
}

func (c *Controller) publish() {
	calls := guard.New(c.opts.Timeout, maxStuckCalls)
	var retry <-chan time.Time
	for delay := firstRetry; ; {
		select {
		case <-c.life.Done():
			return
		case <-c.wakePublisher:
		case <-retry:
		}
		ctx, cancel := context.WithCancel(c.life)
		c.mu.Lock()
		d, due := c.directive, c.publishedAt.IsZero()
		c.cancelPublish = cancel
		c.mu.Unlock()
		if due && ctx.Err() == nil && !c.published(ctx, c.publishOnce(ctx, calls, d)) {
			retry, delay = time.After(delay), min(2*delay, c.opts.Interval)
		} else {
			retry, delay = nil, firstRetry
		}
		cancel()
	}
}

// publishOnce lets a call that was overtaken return before the next begins, unless it outstays Timeout.
func (c *Controller) publishOnce(ctx context.Context, calls *guard.Guard, d Directive) error {
	d.Stable, d.Candidate = d.Stable.clone(), d.Candidate.clone()
	return calls.Run(context.WithoutCancel(ctx), func(deadline context.Context) error {
		call, cancel := context.WithCancel(deadline)
		defer cancel()
		defer context.AfterFunc(ctx, cancel)()
		return c.opts.Publish(call, d)
	})
}

// published notes how a call went, and returns false if it has to be made again.
func (c *Controller) published(ctx context.Context, err error) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if ctx.Err() != nil { // overtaken or stopped
		return true
	}
	if err == nil {
		c.publishedAt = time.Now()
		c.show(&c.publishError, "")
		return true
	}
	c.stats.PublishErrors++
	if c.show(&c.publishError, clip(err.Error())) {
		c.opts.Logger.Error("cannot publish the directive", "error", err)
	}
	return false
}

// remind publishes again for a node that is behind: the directive may have been lost on the way, or
// overwritten by the last call of a controller that has since been fenced.
func (c *Controller) remind(now time.Time) {
	if !c.publishedAt.IsZero() && now.Sub(c.publishedAt) > c.opts.Silence/3 {
		c.publishedAt = time.Time{}
		wake(c.wakePublisher)
	}
}
