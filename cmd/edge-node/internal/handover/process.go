// Package handover replaces the running process with another, which inherits its sockets. Until
// the successor is ready, nothing that goes wrong with it can stop this process from serving.
//
// It builds on tableflip, and adds what a node needs besides: any binary and timeout for each
// attempt, the successor's own error text, state that the successor asks for, and a way to
// reach each earlier process that is still draining.
package handover

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/cloudflare/tableflip"
)

// probation is how long a successor serves beside its predecessor, so that one which falls over
// at its first requests replaces nothing.
const probation = 300 * time.Millisecond

// The names of inherited descriptors are part of the protocol.
const (
	channelFile = "channel"
	stderrFile  = "stderr"
)

// Process is this process's place in a line of upgrades. A nil Process inherits nothing and
// cannot be upgraded. It is safe for concurrent use once Ready has returned.
type Process struct {
	flip   *tableflip.Upgrader
	binary string
	// Every successor gets the far ends of these. See predecessor.
	inbox, lifeline socketPair
	predecessors    atomic.Pointer[[]*predecessor]
	ready           atomic.Bool

	parent *channel // nil unless this process is a successor that is not yet ready
}

// Join returns this process's place, or nil on a system without upgrades. Call it once, and early.
func Join() (*Process, error) {
	flip, err := newUpgrader()
	if errors.Is(err, errors.ErrUnsupported) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("preparing for upgrades: %w", err)
	}
	p := &Process{flip: flip, binary: ownPath()}
	p.predecessors.Store(new([]*predecessor))
	if p.inbox, p.lifeline, err = newSocketPairs(); err != nil {
		return nil, fmt.Errorf("preparing for upgrades: %w", err)
	}
	if flip.HasParent() {
		if err := p.greet(); err != nil {
			return nil, fmt.Errorf("taking over from the running node: %w", err)
		}
	}
	return p, nil
}

// ownPath follows no symbolic link, since a release may be installed by changing one.
func ownPath() string {
	path, err := exec.LookPath(os.Args[0])
	if err == nil {
		path, err = filepath.Abs(path)
	}
	if err != nil {
		path, _ = os.Executable() // without one, an upgrade must name its binary
	}
	return path
}

func (p *Process) greet() error {
	conn, err := p.inheritSocket(channelFile)
	if err != nil {
		return err
	}
	p.parent = newChannel(conn)
	generations, _, err := Ask[[]uint16](p, askPredecessors)
	if err != nil {
		return err
	}
	return p.meet(generations)
}

// Ask has the predecessor give up one of its Loans, and returns the state that comes with it.
// held is false if there is no predecessor, or it has no such loan. Call it before Ready.
func Ask[State any](p *Process, name string) (state State, held bool, err error) {
	if p == nil || p.parent == nil {
		return state, false, nil
	}
	if held, err = p.parent.ask(name, &state); err != nil {
		err = fmt.Errorf("asking the running node for %q: %w", name, err)
	}
	return state, held, err
}

// IsSuccessor reports whether an upgrade started this process.
func (p *Process) IsSuccessor() bool { return p != nil && p.flip.HasParent() }

// Ready tells any predecessor that this process is serving, and closes what was inherited in vain.
func (p *Process) Ready() error {
	if p == nil {
		return nil
	}
	if p.parent != nil {
		time.Sleep(probation)
		p.parent.conn.Close()
		p.parent = nil
		if err := p.restoreStderr(); err != nil {
			return fmt.Errorf("taking over standard error: %w", err)
		}
	}
	p.ready.Store(true)
	return p.flip.Ready()
}

// restoreStderr ends the predecessor's listening in.
func (p *Process) restoreStderr() error {
	file, err := p.File(stderrFile)
	if err != nil {
		return err
	}
	defer file.Close()
	return makeStderr(file)
}

// Stop closes the copies of the sockets that were kept for a successor, so that a port closes with its listener.
func (p *Process) Stop() {
	if p != nil {
		p.flip.Stop()
		<-p.flip.Exit()
	}
}

func (p *Process) inheritSocket(name string) (*net.UnixConn, error) {
	file, err := p.File(name)
	if err != nil {
		return nil, err
	}
	return unixConn(file)
}
