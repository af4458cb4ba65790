package node

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/control"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/handover"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/sdnotify"
)

// A successor that is dying may hold a lock or a port for a moment.
const reclaimTime, reclaimPause = 5 * time.Second, 20 * time.Millisecond

var errStopping = errors.New("the node is stopping")

// succession is the state of a node's upgrades.
type succession struct {
	// upgrading is held through an attempt and the sending of its result.
	upgrading sync.Mutex
	// isAttempting ends before the result is sent, since whoever has that may try again at once.
	isAttempting atomic.Bool
	// released are the places in Node.shared that this process does not hold.
	released map[int]bool
	replaced chan struct{}
	// stopped ends an attempt when the node stops.
	stopped      context.Context
	stopUpgrades context.CancelCauseFunc
}

func (s *succession) prepareUpgrades() {
	s.released, s.replaced = map[int]bool{}, make(chan struct{})
	s.stopped, s.stopUpgrades = context.WithCancelCause(context.Background())
}

// Replaced is closed when a successor has taken over. Call Shutdown then.
func (n *Node) Replaced() <-chan struct{} { return n.replaced }

func (n *Node) isReplaced() bool {
	select {
	case <-n.replaced:
		return true
	default:
		return false
	}
}

// endUpgrades kills a successor that is not yet ready, and lets no other start.
func (n *Node) endUpgrades() {
	n.stopUpgrades(errStopping)
	n.upgrading.Lock()
	defer n.upgrading.Unlock()
	n.opts.Process.Stop()
}

func (n *Node) serveUpgrade(w http.ResponseWriter, r *http.Request) {
	n.serveAttempt(w, r, n.opts.Process.CanUpgrade, n.upgrade)
}

func (s *succession) serveAttempt(w http.ResponseWriter, r *http.Request, check func() error, attempt func(control.UpgradeRequest) (control.Upgraded, error)) {
	if !s.isAttempting.CompareAndSwap(false, true) {
		http.Error(w, "another upgrade is in progress", http.StatusConflict)
		return
	}
	end := sync.OnceFunc(func() { s.isAttempting.Store(false) })
	defer end()
	s.upgrading.Lock()
	defer s.upgrading.Unlock()
	err := check()
	if s.stopped.Err() != nil {
		err = errStopping
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusConflict)
		return
	}
	control.UpgradeHandler(func(request control.UpgradeRequest) (control.Upgraded, error) {
		defer end()
		return attempt(request)
	}).ServeHTTP(w, r)
}

func (n *Node) upgrade(request control.UpgradeRequest) (control.Upgraded, error) {
	n.opts.Logger.Info("upgrading")
	successor, err := n.handOver(request)
	if err != nil {
		outcome := "the node goes on serving"
		if lost := n.takeBack(); n.stopped.Err() != nil {
			outcome = "the node stops"
		} else if lost != nil {
			outcome = fmt.Sprintf("the node goes on serving, but restart it: it could not take everything back (%v)", lost)
		}
		err = fmt.Errorf("the upgrade failed, and %s: %w", outcome, err)
		n.opts.Logger.Error("not upgraded", "error", err)
		return control.Upgraded{}, err
	}
	// Before the result is out, so that systemd knows the main process by the end of a reload.
	if err := sdnotify.Send(sdnotify.MainPID(successor.PID)); err != nil {
		n.opts.Logger.Error("systemd will take this process's exit for the service's", "error", err)
	}
	go n.readIfOrphaned(successor)
	close(n.replaced)
	return control.Upgraded{Binary: successor.Binary, PID: successor.PID, PreviousPID: os.Getpid()}, nil
}

func (n *Node) handOver(request control.UpgradeRequest) (handover.Successor, error) {
	loans, err := n.loans()
	if err == nil {
		err = n.releaseParts()
	}
	if err != nil {
		return handover.Successor{}, err
	}
	ctx, cancel := context.WithTimeoutCause(n.stopped, request.Timeout, fmt.Errorf("it was not ready within %v", request.Timeout))
	defer cancel()
	return n.opts.Process.Upgrade(ctx, handover.Attempt{Binary: request.Binary, Generation: n.identity.Generation, Loans: loans})
}

// releaseParts stops at a part that fails, which counts as still held.
func (n *Node) releaseParts() error {
	for i, part := range slices.Backward(n.shared) {
		if n.released[i] {
			continue
		}
		if err := part.Release(); err != nil {
			return err
		}
		n.released[i] = true
	}
	return nil
}

// takeBack goes on past a failure, since each part that is back is of use.
func (n *Node) takeBack() error {
	errs := []error{n.recallLoans()}
	for i, part := range n.shared {
		if n.released[i] {
			err := persist(part.Reclaim)
			n.released[i], errs = err != nil, append(errs, err)
		}
	}
	return errors.Join(errs...)
}

func persist(reclaim func() error) error {
	for deadline := time.Now().Add(reclaimTime); ; time.Sleep(reclaimPause) {
		if err := reclaim(); err == nil || time.Now().After(deadline) {
			return err
		}
	}
}

// readIfOrphaned keeps the draining QUIC connections going when nobody is left to pass their packets on.
func (n *Node) readIfOrphaned(successor handover.Successor) {
	<-successor.Gone
	n.opts.Logger.Warn("the process that took over has gone, and this one is only finishing its connections")
	if route := n.server.QUICRoute(); route != nil {
		route.Take(nil)
	}
}
