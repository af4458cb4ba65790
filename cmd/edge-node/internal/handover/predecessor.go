package handover

import (
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"syscall"
)

// maxPredecessors bounds the processes that drain at once, each with its memory.
const maxPredecessors = 32

// predecessor is an earlier process that is still alive. Every later process holds the far ends
// of its two sockets. The inbox takes datagrams. The lifeline carries nothing: it ends for the
// later ones when that process exits, and for that process when all the later ones have.
type predecessor struct {
	generation uint16
	inbox      syscall.RawConn
}

func inboxFile(generation uint16) string    { return fmt.Sprint("inbox ", generation) }
func lifelineFile(generation uint16) string { return fmt.Sprint("lifeline ", generation) }

func (p *Process) meet(generations []uint16) error {
	var changing sync.Mutex
	changing.Lock()
	defer changing.Unlock()
	for _, generation := range generations {
		inbox, err := p.inheritSocket(inboxFile(generation))
		if err != nil {
			return err
		}
		lifeline, err := p.inheritSocket(lifelineFile(generation))
		if err != nil {
			return err
		}
		earlier := &predecessor{generation: generation}
		if earlier.inbox, err = inbox.SyscallConn(); err != nil {
			return err
		}
		p.predecessors.Store(new(append(p.alive(), earlier)))
		go func() {
			awaitEnd(lifeline)
			changing.Lock()
			defer changing.Unlock()
			p.predecessors.Store(new(slices.DeleteFunc(slices.Clone(p.alive()), func(other *predecessor) bool { return other == earlier })))
			inbox.Close()
		}()
	}
	return nil
}

func awaitEnd(lifeline *net.UnixConn) {
	_, _ = io.Copy(io.Discard, lifeline) // an error is an end too
	lifeline.Close()
}

func (p *Process) alive() []*predecessor {
	if p == nil {
		return nil
	}
	return *p.predecessors.Load()
}

// HasPredecessors reports whether any earlier process is alive. It costs one atomic load.
func (p *Process) HasPredecessors() bool { return len(p.alive()) > 0 }

// Predecessors returns the generations of the earlier processes that are alive, oldest first.
func (p *Process) Predecessors() []uint16 {
	var generations []uint16
	for _, earlier := range p.alive() {
		generations = append(generations, earlier.generation)
	}
	return generations
}

// Send puts a datagram in a predecessor's Inbox, and reports whether that generation is alive.
// It never waits: a full inbox loses the datagram.
func (p *Process) Send(generation uint16, datagram []byte) bool {
	for _, earlier := range p.alive() {
		if earlier.generation == generation {
			sendNow(earlier.inbox, datagram)
			return true
		}
	}
	return false
}

// Inbox receives what successors Send to this process.
func (p *Process) Inbox() net.Conn { return p.inbox.near }
