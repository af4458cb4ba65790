// Package guard runs a user's function so that neither a panic nor a hang reaches the caller.
package guard

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// ErrStuck reports that a function was not called, because earlier calls have not returned.
var ErrStuck = errors.New("earlier calls passed their deadline and have not returned")

// Guard bounds the goroutines that abandoned calls hold. It is safe for concurrent use.
type Guard struct {
	timeout time.Duration
	running chan struct{}
}

// New returns a guard that gives each call timeout, and lets limit of them run at once.
func New(timeout time.Duration, limit int) *Guard {
	return &Guard{timeout: timeout, running: make(chan struct{}, limit)}
}

// Run calls f, and gives it up at the deadline or when ctx ends. Since f may still be running
// then, what it writes may be read only after a nil result.
func (g *Guard) Run(ctx context.Context, f func(context.Context) error) error {
	select {
	case g.running <- struct{}{}:
	default:
		return ErrStuck
	}
	ctx, cancel := context.WithTimeoutCause(ctx, g.timeout, fmt.Errorf("no result after %v: %w", g.timeout, context.DeadlineExceeded))
	defer cancel()
	result := make(chan error, 1)
	go func() {
		err := errors.New("it ended its goroutine")
		defer func() {
			<-g.running
			result <- err
		}()
		err = Call(func() error { return f(ctx) })
	}()
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Call calls f, and turns a panic into an error.
func Call(f func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	return f()
}
