package admin

import (
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/anycast"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/balancing"
)

func (out emitter) balancing(b *balancing.Stats) {
	if b == nil {
		return
	}
	oneIf := map[bool]float64{true: 1}
	state := out.gauge("balancing_state", "1 for each thing that is true of this balancer.", "state")
	for name, is := range map[string]bool{
		"routable": b.Routable, "behind": b.Behind, "draining": b.Draining, "safe_to_stop": b.SafeToStop, "leading": b.Leading, "faulty": b.Faults != nil,
		"differing": b.Differences != nil,
	} {
		state(oneIf[is], name)
	}
	packets := out.counter("balancing_packets_total", "Packets for VIPs, by what was done with them.", "outcome")
	for outcome, n := range b.Packets {
		packets(n, outcome)
	}
	dropped := out.counter("balancing_dropped_total", "Packets that the forwarder or the redirector dropped.", "cause")
	for cause, n := range b.Dropped {
		dropped(n, cause)
	}
	generation := out.gauge("balancing_generation", "The generation of the table in force.", "set")
	buckets := out.gauge("balancing_buckets", "The table's buckets: all, this node's, and those still to move.", "set", "kind")
	connections := out.gauge("balancing_connections", "This node's connections to VIPs.", "set")
	overloaded := out.gauge("balancing_overloaded", "1 while degraded nodes are kept in, since the rest could not cope.", "set")
	for _, set := range b.Sets {
		generation(float64(set.Generation), set.Name)
		connections(float64(set.Connections), set.Name)
		overloaded(oneIf[set.Overloaded], set.Name)
		for kind, n := range map[string]int{"all": set.Buckets, "first": set.First, "second": set.Second, "unmoved": set.Unmoved, "blocked": set.Blocked} {
			buckets(float64(n), set.Name, kind)
		}
	}
	if b.BGP == nil {
		return
	}
	established := out.gauge("bgp_session_established", "1 while the session with a router is up.", "neighbour")
	announced := out.gauge("bgp_prefixes_announced", "The prefixes that a router has been sent.", "neighbour")
	for _, session := range b.BGP.Sessions {
		established(oneIf[session.State == anycast.Established], session.Neighbour.String())
		announced(float64(len(session.Prefixes)), session.Neighbour.String())
	}
}
