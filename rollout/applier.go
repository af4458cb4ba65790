package rollout

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/foreshore-go/foreshore/internal/filelock"
	"github.com/foreshore-go/foreshore/rollout/internal/guard"
)

const (
	maxApplierSize = 1 << 30
	maxStuckCalls  = 4
)

// ApplierOptions configures an [Applier].
type ApplierOptions[T any] struct {
	// Parse turns data into a value, or says what is wrong with it. It is required. It may keep
	// the data but not change it, and may run beside an earlier call that passed its deadline.
	Parse func(data []byte) (T, error)
	// Check may refuse a version for how it differs from the current one.
	Check func(previous, next T) error
	// MaxBytes limits a version's bytes. It is by default 16 MiB, and at most 1 GiB.
	MaxBytes int
	// Timeout limits Parse and Check together, and each call of Health. It is by default 10 seconds.
	// While four calls of Parse that passed it have not returned, new versions are refused.
	Timeout time.Duration
	// Dir keeps the last good version across restarts, and the evidence of a crash. One Applier
	// uses it at a time. By default nothing is kept.
	Dir string
	// FailOpen is what Current returns while there is no version. By default the Applier fails
	// closed: Current returns false.
	FailOpen *T
	// Probation is how long a new version has to last to become the last good one. It is by default
	// 30 seconds, and a negative one means none. The first version has none, having nothing to go back to.
	Probation time.Duration
	// Health is called 30 times in a probation. An error, a panic or a timeout reverts the version.
	Health func(ctx context.Context, current *Snapshot[T]) error
	// OnSwap is called after each swap, in order, and the next waits for it. It is not called for the
	// version that NewApplier loads. It must not call Apply, Restore, Follow, Pardon or Close.
	OnSwap func(current *Snapshot[T])
	// Logger is told of swaps and rejections. By default nothing is logged.
	Logger *slog.Logger
}

// Snapshot is one version's value. All readers share it, so none may change it.
type Snapshot[T any] struct {
	Value T
	// Version is empty for [ApplierOptions.FailOpen].
	Version string
}

// Rejection says why a node does not run a version.
type Rejection struct {
	// Version is empty if the file that named it was damaged.
	Version string `json:"version"`
	Reason  string `json:"reason"`
	// Reverted says that the version had been swapped in, or that the process crashed on it.
	Reverted bool      `json:"reverted,omitzero"`
	Time     time.Time `json:"time"`
}

// ApplierStats counts what an [Applier] has done.
type ApplierStats struct {
	Applied, Rejected, Reverted uint64
	// DiskErrors counts writes that failed, and files found damaged.
	DiskErrors uint64
}

// Applier holds the current version of a configuration. It is safe for concurrent use. Make one with [NewApplier].
type Applier[T any] struct {
	current atomic.Pointer[Snapshot[T]]
	none    Snapshot[T]

	opts            ApplierOptions[T]
	parsing, health *guard.Guard
	rejection       atomic.Pointer[Rejection]
	watching        sync.WaitGroup

	applied, rejected, reverted, diskErrors atomic.Uint64

	following turn   // guards followed, and is taken before turn
	followed  uint64 // the serial of the last directive

	turn         turn // guards the rest
	journal      journal
	good         *Snapshot[T] // the value of journal.Good
	endProbation context.CancelFunc
	dirLock      *filelock.Lock
	closed       bool
}

// NewApplier returns an Applier with the version that Dir holds, if any. If that is damaged, no
// longer parses or was on probation in a crash, [Applier.LastRejection] says so.
func NewApplier[T any](opts ApplierOptions[T]) (*Applier[T], error) {
	opts.MaxBytes, opts.Timeout = cmp.Or(opts.MaxBytes, 16<<20), cmp.Or(opts.Timeout, 10*time.Second)
	opts.Probation, opts.Logger = cmp.Or(opts.Probation, 30*time.Second), cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))
	switch {
	case opts.Parse == nil:
		return nil, errors.New("rollout: ApplierOptions.Parse is nil")
	case opts.MaxBytes < 0 || opts.MaxBytes > maxApplierSize:
		return nil, fmt.Errorf("rollout: MaxBytes is %d, and must be from 1 to %d", opts.MaxBytes, maxApplierSize)
	case opts.Timeout < 0:
		return nil, fmt.Errorf("rollout: Timeout is %v, and must be positive", opts.Timeout)
	}
	a := &Applier[T]{
		opts: opts, turn: newTurn(), following: newTurn(), endProbation: func() {},
		parsing: guard.New(opts.Timeout, maxStuckCalls), health: guard.New(opts.Timeout, maxStuckCalls),
	}
	a.current.Store(&a.none)
	if opts.FailOpen != nil {
		a.current.Store(&Snapshot[T]{Value: *opts.FailOpen})
	}
	if opts.Dir != "" {
		if err := a.open(); err != nil {
			return nil, fmt.Errorf("rollout: opening %s: %w", opts.Dir, err)
		}
	}
	return a, nil
}

// Current returns the version to use, or an empty snapshot and false if there is none. It takes no
// lock, allocates nothing, and works after Close.
func (a *Applier[T]) Current() (*Snapshot[T], bool) {
	current := a.current.Load()
	return current, current != &a.none
}

// Apply makes a version current and puts it on probation, or says why not and changes nothing.
// Applying the current version does nothing. Going back to one of the last 16 good versions skips
// Check and probation. A version that was reverted is refused until [Applier.Pardon]. Two versions
// are the same if both their names and their data are.
func (a *Applier[T]) Apply(ctx context.Context, version string, data []byte) error {
	return a.apply(ctx, version, data, a.opts.Check)
}

// Restore is Apply without Check. It is for a version that is trusted but need not follow on from
// the current one, such as a [Directive]'s stable version.
func (a *Applier[T]) Restore(ctx context.Context, version string, data []byte) error {
	return a.apply(ctx, version, data, nil)
}

func (a *Applier[T]) apply(ctx context.Context, version string, data []byte, check func(previous, next T) error) error {
	if err := checkName("the version's name", version); err != nil {
		return fmt.Errorf("rollout: %w", err)
	}
	if err := a.turn.take(ctx); err != nil {
		return err
	}
	defer a.turn.release()
	if a.closed {
		return ErrClosed
	}
	err := a.admit(ctx, version, data, check)
	if err == nil {
		return nil
	}
	if ctx.Err() != nil { // the caller gave up, which says nothing of the version
		return ctx.Err()
	}
	a.reject(Rejection{Version: version, Reason: err.Error()})
	return fmt.Errorf("rollout: version %s: %w", version, err)
}

func (a *Applier[T]) admit(ctx context.Context, version string, data []byte, check func(previous, next T) error) error {
	if len(data) > a.opts.MaxBytes {
		return fmt.Errorf("it has %d bytes, and the limit is %d", len(data), a.opts.MaxBytes)
	}
	next := newSource(version, data)
	switch next.identity {
	case a.journal.current().identity:
		return nil
	case a.journal.Good.identity: // which needs no parsing, so it cannot fail
		a.settle(a.journal.Good, a.good)
		return nil
	}
	if reason, banned := a.journal.banned(next.identity); banned {
		return fmt.Errorf("it was reverted before: %s", reason)
	}
	next.data = bytes.Clone(data)
	trusted := a.good == nil || slices.Contains(a.journal.Earlier, next.identity)
	if trusted {
		check = nil
	}
	if !trusted && a.opts.Probation > 0 {
		return a.try(ctx, next, check)
	}
	snapshot, err := a.parse(ctx, next, check)
	if err == nil {
		a.settle(next, snapshot)
	}
	return err
}

func (a *Applier[T]) parse(ctx context.Context, s source, check func(previous, next T) error) (*Snapshot[T], error) {
	previous, next := a.current.Load(), &Snapshot[T]{Version: s.Version}
	err := a.parsing.Run(ctx, func(context.Context) (err error) {
		if next.Value, err = a.opts.Parse(s.data); err == nil && check != nil {
			err = check(previous.Value, next.Value)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return next, nil
}

// settle swaps in a version as the last good one. A failing disk must not stand in the way of a rollback.
func (a *Applier[T]) settle(s source, snapshot *Snapshot[T]) {
	a.endProbation()
	a.journal, a.good = a.journal.withGood(s), snapshot
	a.applied.Add(1)
	a.swap(snapshot)
	a.saveOrLog()
}

func (a *Applier[T]) swap(snapshot *Snapshot[T]) {
	a.current.Store(snapshot)
	a.opts.Logger.Info("configuration swapped", "version", snapshot.Version)
	if a.opts.OnSwap == nil {
		return
	}
	if err := guard.Call(func() error { a.opts.OnSwap(snapshot); return nil }); err != nil {
		a.opts.Logger.Error("OnSwap failed", "version", snapshot.Version, "error", err)
	}
}

func (a *Applier[T]) reject(r Rejection) {
	r.Reason, r.Time = clip(r.Reason), time.Now()
	if r.Reverted {
		a.reverted.Add(1)
	} else {
		a.rejected.Add(1)
	}
	if last := a.rejection.Load(); r.Reverted || last == nil || !last.Reverted || last.Version != r.Version {
		a.rejection.Store(&r) // or else it was offered again, and the revert says more
	}
	a.opts.Logger.Warn("configuration rejected", "version", r.Version, "reason", r.Reason, "reverted", r.Reverted)
}

// LastRejection returns the latest rejection or revert, if there has been one. OnSwap sees that of its own revert.
func (a *Applier[T]) LastRejection() (Rejection, bool) {
	if r := a.rejection.Load(); r != nil {
		return *r, true
	}
	return Rejection{}, false
}

// Stats returns the counts since NewApplier.
func (a *Applier[T]) Stats() ApplierStats {
	return ApplierStats{a.applied.Load(), a.rejected.Load(), a.reverted.Load(), a.diskErrors.Load()}
}

// Close releases Dir. A version on probation stays current, and the next Applier there starts its probation again.
func (a *Applier[T]) Close() error {
	defer a.watching.Wait()
	a.turn.wait()
	defer a.turn.release()
	if a.closed {
		return nil
	}
	a.closed = true
	a.endProbation()
	if a.dirLock == nil {
		return nil
	}
	var err error
	if a.journal.Running {
		a.journal.Running = false
		err = a.save(a.journal)
	}
	return errors.Join(err, a.dirLock.Close())
}
