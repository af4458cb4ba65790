package node

import (
	"time"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/balancing"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/dashboard"
)

// dashboardSource is made before the packet path and the balancer, so it looks for them at each call.
func (n *Node) dashboardSource() dashboard.Source {
	return dashboard.Source{
		Name: n.config.Node.Name, DataCentre: n.config.Node.DataCentre,
		Status: n.Status, Read: n.readCounters, Events: n.router.FirewallEvents, Rollouts: n.plane.Rollouts,
		Shares: func() []balancing.Share { return n.balancer.Shares() },
	}
}

func (n *Node) readCounters() (reading dashboard.Reading) {
	reading.Traffic, reading.HTTPFloods = n.router.TakeTraffic(), n.router.FloodRules(time.Now())
	reading.StalenessSeconds = n.plane.Stats().StalenessSeconds
	if n.dns != nil {
		reading.Queries = n.dns.Queries()
	}
	if n.packets != nil {
		packets := n.packets.Stats()
		reading.Packets, reading.Dropped, reading.PacketFloods = packets.Packets, packets.Dropped, packets.Floods
	}
	return reading
}
