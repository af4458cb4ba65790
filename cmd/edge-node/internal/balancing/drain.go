package balancing

import (
	"context"
	"encoding/binary"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/foreshore-go/foreshore/forwarding/conductor"
)

// Drain withdraws the routes and asks for no new connections, or with false, undoes that.
func (b *Balancer) Drain(draining bool) {
	b.opts.Logger.Info("draining", "now", draining)
	b.agent.Load().SetDraining(draining)
}

// Force has the conductor make the moves that wait for live connections.
func (b *Balancer) Force() { b.agent.Load().Force() }

// Withdraw is the first step of stopping. It returns once new connections go elsewhere, or if they
// have nowhere to go, after two seconds. It does nothing after a Release.
func (b *Balancer) Withdraw(ctx context.Context) {
	const patience, pause = 2 * time.Second, 200 * time.Millisecond
	if b.lent != nil || ctx.Err() != nil && b.isSuccessor {
		return
	}
	b.hasWithdrawn = true
	agent := b.agent.Load()
	agent.SetDraining(true)
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	// Once more after its own table says so, for the other balancers to get the same.
	for takes := takesConnections(agent.Status()); takes && ctx.Err() == nil; {
		takes = takesConnections(agent.Status())
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}

func takesConnections(status conductor.Status) bool {
	return slices.ContainsFunc(status.Sets, func(set conductor.SetStatus) bool { return set.First > 0 })
}

// Connection is a QUIC connection.
type Connection interface {
	Context() context.Context
	LocalAddr() net.Addr
}

// Count makes a drain wait for a connection, if it is to a VIP. No bucket stands for it.
func (b *Balancer) Count(conn Connection) {
	local, _ := conn.LocalAddr().(*net.UDPAddr)
	addr := local.AddrPort().Addr().Unmap()
	if addr.IsUnspecified() || slices.ContainsFunc(b.opts.Config.VIPs, func(vips netip.Prefix) bool { return vips.Contains(addr) }) {
		b.quic.Add(1)
		context.AfterFunc(conn.Context(), func() { b.quic.Add(-1) })
	}
}

// tend tells clients to leave once they would land elsewhere, and tells the other nodes its setup and
// which tables most have. The leader does the latter, and with etcd away, when there may be none, all do.
func (b *Balancer) tend(ctx context.Context) {
	ticker := time.NewTicker(b.interval())
	defer ticker.Stop()
	for wasLeaving, turn := false, 0; ; turn++ {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if turn%setupIntervals == 0 {
			b.opts.AnnounceSetup(b.setups.own.message(b.opts.Name))
		}
		status := b.agent.Load().Status()
		isLeaving := status.Draining && !takesConnections(status)
		if isLeaving == wasLeaving { // which gives the other balancers an interval to follow
			b.opts.Dismiss(isLeaving)
		}
		if wasLeaving = isLeaving; b.conductor.Stats().Leading || status.Faults != nil {
			b.opts.Announce(binary.BigEndian.AppendUint64([]byte{serialFormat}, status.Agreed))
		}
	}
}

const serialFormat = 1

// Hear takes another node's message. It is how a node that is cut off from etcd learns that it is behind.
func (b *Balancer) Hear(message []byte) {
	if len(message) >= 9 && message[0] == serialFormat {
		b.agent.Load().Learn(binary.BigEndian.Uint64(message[1:]))
	}
}
