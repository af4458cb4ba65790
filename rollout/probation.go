package rollout

import (
	"context"
	"fmt"
	"slices"
	"time"
)

const healthChecks = 30

// try swaps in a version on probation. It is noted on disk before it is parsed, because parsing can
// end the process in ways that no recover catches.
func (a *Applier[T]) try(ctx context.Context, s source, check func(previous, next T) error) error {
	trying := a.journal
	trying.Trial, trying.Running = s, true
	if err := a.save(trying); err != nil {
		return fmt.Errorf("noting it on disk: %w", err)
	}
	snapshot, err := a.parse(ctx, s, check)
	if err != nil {
		a.saveOrLog()
		return err
	}
	a.endProbation()
	a.journal = trying
	a.applied.Add(1)
	a.swap(snapshot)
	a.beginProbation(snapshot)
	return nil
}

func (a *Applier[T]) beginProbation(snapshot *Snapshot[T]) {
	ctx, cancel := context.WithCancel(context.Background())
	a.endProbation = cancel
	a.watching.Go(func() {
		defer cancel()
		err := a.watch(ctx, snapshot)
		a.turn.wait()
		defer a.turn.release()
		switch {
		case ctx.Err() != nil: // replaced or closed
			return
		case err != nil:
			a.banTrial("unhealthy on probation: " + err.Error())
			a.swap(a.good)
		default:
			a.journal, a.good = a.journal.withGood(a.journal.Trial), snapshot
		}
		a.saveOrLog()
	})
}

func (a *Applier[T]) watch(ctx context.Context, snapshot *Snapshot[T]) error {
	for range healthChecks {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(a.opts.Probation / healthChecks):
		}
		if a.opts.Health == nil {
			continue
		}
		if err := a.health.Run(ctx, func(ctx context.Context) error { return a.opts.Health(ctx, snapshot) }); err != nil {
			return err
		}
	}
	return nil
}

func (a *Applier[T]) banTrial(reason string) {
	a.reject(Rejection{Version: a.journal.Trial.Version, Reason: reason, Reverted: true})
	a.journal = a.journal.withTrialBanned(clip(reason))
}

// Pardon lets a version that was reverted be applied again. It is for an operator's explicit retry:
// called by a loop, it would turn one crash into many.
func (a *Applier[T]) Pardon(version string) error {
	a.turn.wait()
	defer a.turn.release()
	if a.closed {
		return ErrClosed
	}
	a.journal.Bans = slices.DeleteFunc(a.journal.Bans, func(b ban) bool { return b.Version == version })
	return a.save(a.journal)
}
