// Package rollout makes a bad change to configuration reach one stage and undo itself.
//
// An [Applier] holds one process's configuration, and is useful alone. It swaps in only what parses
// and passes its check, keeps the last good version on disk, and goes back to it if the process turns
// unhealthy or crashes soon after a change.
//
//	applier, err := rollout.NewApplier(rollout.ApplierOptions[Config]{Parse: parse, Dir: dir})
//	err = applier.Apply(ctx, "v2", data)
//	current, ok := applier.Current() // current.Value, current.Version
//
// A [Controller] takes a version through the stages of a [Plan]. It publishes a [Directive], from
// which each node works out what to run, and judges each stage by the [Report] that each node's
// [Reporter] makes. A rejection or a failed gate rolls back. No data, or a silent node, is never a pass.
//
// The package does not carry directives or reports, and does not authenticate them: whoever can send
// a report can stop a rollout. They may be lost, repeated or reordered on the way.
//
// # On each node
//
// Give each directive to [Applier.Follow]. Then, and every second or so, carry [Reporter.Report] to
// [Controller.Report]. Give each request to [Reporter.Observe]: without those counts a stage holds until
// its deadline, unless [Plan.SkipTraffic] is set. When the applier reverts a version, pass
// [Applier.LastRejection] to [Reporter.Reject].
//
// docs/rollout.md has the rules and limits.
package rollout

import "errors"

var (
	// ErrClosed reports a call after Close.
	ErrClosed = errors.New("rollout: closed")
	// ErrFenced reports that a newer controller has taken over the store. This one has stopped.
	ErrFenced = errors.New("rollout: another controller has taken over")
	// ErrInProgress reports that a rollout has to end before another can start.
	ErrInProgress = errors.New("rollout: another rollout is in progress")
	// ErrNoRollout reports that there is nothing to pause, resume or abort.
	ErrNoRollout = errors.New("rollout: no rollout is in progress")
	// ErrConflict is what a [Store] returns when a record is not as expected.
	ErrConflict = errors.New("rollout: the record has changed")
	// ErrUnhealthy is what a [Gate] wraps to fail a stage.
	ErrUnhealthy = errors.New("unhealthy")
)
