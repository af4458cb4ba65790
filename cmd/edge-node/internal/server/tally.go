package server

import (
	"context"
	"sync/atomic"
	"time"
)

// tally counts work in progress. Unlike a WaitGroup it may rise from zero during a wait.
type tally struct{ n atomic.Int64 }

func (t *tally) enter()     { t.n.Add(1) }
func (t *tally) leave()     { t.n.Add(-1) }
func (t *tally) count() int { return int(t.n.Load()) }

func (t *tally) wait(ctx context.Context) { waitWhile(ctx, func() bool { return t.count() > 0 }) }

// waitWhile polls, which keeps the cost of waking a waiter off every request.
func waitWhile(ctx context.Context, isBusy func() bool) {
	for isBusy() && ctx.Err() == nil {
		time.Sleep(5 * time.Millisecond)
	}
}
