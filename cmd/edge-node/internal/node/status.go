package node

import (
	"os"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/control"
)

// Status returns the node's state and counters.
func (n *Node) Status() control.Status {
	status := control.Status{
		Version:           control.StatusVersion,
		PID:               os.Getpid(),
		Generation:        n.identity.Generation,
		Started:           n.started,
		Stopping:          n.stopping.Load(),
		Listeners:         n.Listeners(),
		Connections:       n.server.Stats(),
		OriginConnections: n.pool.Stats(),
		Sites:             n.router.Stats(),
		Cache:             n.cache.Stats(),
		Configuration:     n.plane.Stats(),
		TLS:               n.plane.Certificates().Stats(),
		RateLimits:        n.limits.Stats(),
		Workers:           n.workers.Stats(),
	}
	if n.verifier != nil {
		status.ReverseDNS = new(n.verifier.Stats())
	}
	if n.shedder != nil {
		status.Overload = new(n.shedder.Stats())
	}
	if n.dns != nil {
		status.DNS = new(n.dns.Stats())
	}
	if n.cluster != nil {
		status.Cluster = new(n.cluster.Stats())
	}
	if n.accessLog != nil {
		status.AccessLogDropped = n.accessLog.Dropped()
	}
	if n.balancer != nil {
		status.Balancing = new(n.balancer.Stats())
	}
	if n.packets != nil {
		status.Packets = new(n.packets.Stats())
	}
	return status
}
