package handover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// MaxTimeout is the longest that a successor may take.
const MaxTimeout = 10 * time.Minute

// Loans are what a successor may Ask for, by name. Each function stops using its thing and returns
// the state that goes with it, which is sent as JSON. They are called one at a time.
type Loans map[string]func() any

// Attempt describes one upgrade.
type Attempt struct {
	// Binary defaults to the path that this process was started from. It gets the same arguments.
	Binary string
	// Generation is this process's, by which successors Send to it.
	Generation uint16
	Loans      Loans
}

// Successor is a process that has taken over.
type Successor struct {
	PID    int
	Binary string
	// Gone is closed when no later process is alive: neither this one, nor any that replaced it.
	Gone <-chan struct{}
}

// CanUpgrade returns the reason why an upgrade would be refused now, or nil.
func (p *Process) CanUpgrade() error {
	switch {
	case p == nil:
		return fmt.Errorf("%w: only \"edge-node serve\" can be upgraded, and not on Windows", errors.ErrUnsupported)
	case !p.ready.Load():
		return errors.New("it is still starting: try again")
	case len(p.alive()) >= maxPredecessors:
		return fmt.Errorf("%d earlier processes are still draining, which is the limit: wait for one to exit", maxPredecessors)
	}
	select {
	case <-p.flip.Exit():
		return errors.New("it has handed its sockets over once, and cannot again: restart it")
	default:
		return nil
	}
}

// Upgrade starts a successor and waits until it is ready. If ctx ends first, it kills it. After
// an error the successor is dead, and the caller takes back what it lent. Run one at a time.
func (p *Process) Upgrade(ctx context.Context, a Attempt) (Successor, error) {
	binary := cmp.Or(a.Binary, p.binary)
	link, err := newStreamPair()
	if err != nil {
		return Successor{}, err
	}
	defer link.near.Close()
	if err := errors.Join(
		p.Bequeath(channelFile, link.far), link.far.Close(), p.Bequeath(stderrFile, os.Stderr),
		p.Bequeath(inboxFile(a.Generation), p.inbox.far), p.Bequeath(lifelineFile(a.Generation), p.lifeline.far),
	); err != nil {
		return Successor{}, err
	}
	output, err := overhear(os.Stderr)
	if err != nil {
		return Successor{}, err
	}

	loans := Loans{askPredecessors: func() any { return append(p.Predecessors(), a.Generation) }}
	maps.Copy(loans, a.Loans)
	var pid atomic.Int64
	var answering sync.WaitGroup
	answering.Go(func() { newChannel(link.near).answer(loans, func(met int) { pid.Store(int64(met)) }) })
	err = p.run(ctx, binary, output.pipe, &pid)
	link.near.Close()
	answering.Wait()
	if said := output.end(); err != nil && said != "" {
		return Successor{}, fmt.Errorf("%s: %w. It said:\n%s", binary, err, said)
	} else if err != nil {
		return Successor{}, fmt.Errorf("%s: %w", binary, err)
	}

	p.lifeline.far.Close()
	gone := make(chan struct{})
	go func() {
		defer close(gone)
		awaitEnd(p.lifeline.near)
	}()
	return Successor{PID: int(pid.Load()), Binary: binary, Gone: gone}, nil
}

// run has tableflip start the successor. It takes the binary and standard error from package os,
// and can neither be cancelled nor name its child, hence the swapping and the search.
func (p *Process) run(ctx context.Context, binary string, stderr *os.File, pid *atomic.Int64) error {
	ownArgs, ownStderr, earlier := os.Args, os.Stderr, children()
	os.Args, os.Stderr = append([]string{binary}, ownArgs[1:]...), stderr
	defer func() { os.Args, os.Stderr = ownArgs, ownStderr }()

	result := make(chan error, 1)
	go func() { result <- p.flip.Upgrade() }()
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
	}
	if met := pid.Load(); met > 0 {
		kill(int(met))
	}
	// It may hang before it names itself, be a script's child, or not have been started yet.
	for wait := time.Duration(0); ; wait = 100 * time.Millisecond {
		select {
		case <-result:
			return fmt.Errorf("it was killed: %w", context.Cause(ctx))
		case <-time.After(wait):
		}
		for _, child := range children() {
			if !slices.Contains(earlier, child) {
				kill(child)
			}
		}
	}
}

func kill(pid int) {
	if process, err := os.FindProcess(pid); err == nil {
		_ = process.Kill() // fails only if it has gone
		_ = process.Release()
	}
}
