package balancing

import (
	"errors"
	"net/netip"
	"slices"
	"time"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/anycast"
	"github.com/foreshore-go/foreshore/forwarding"
)

// Stats is the balancer at one moment.
type Stats struct {
	ID      forwarding.ServerID `json:"id"`
	Address netip.Addr          `json:"address"`
	// Serial numbers the tables in force, and Conductor names the node that last led.
	Serial    uint64 `json:"serial"`
	Conductor string `json:"conductor"`
	Leading   bool   `json:"leading"`
	// Routable says that the router should send packets here.
	Routable bool `json:"routable"`
	Behind   bool `json:"behind"`
	Draining bool `json:"draining"`
	// SafeToStop says that it is drained: no connection to a VIP is left, and none can come.
	SafeToStop bool     `json:"safe_to_stop"`
	Faults     []string `json:"faults,omitempty"`
	// Differences names the nodes that have other VIPs or ports.
	Differences []string   `json:"differences,omitempty"`
	Sets        []SetStats `json:"sets"`
	// Packets and Dropped count by outcome. They are nil if the kernel's counters cannot be read.
	Packets map[string]uint64 `json:"packets,omitempty"`
	Dropped map[string]uint64 `json:"dropped,omitempty"`
	// BGP is nil when off.
	BGP *anycast.Stats `json:"bgp,omitempty"`
}

// SetStats is a conductor.SetStatus.
type SetStats struct {
	Name        string `json:"name"`
	Generation  uint64 `json:"generation"`
	Buckets     int    `json:"buckets"`
	First       int    `json:"first"`
	Second      int    `json:"second"`
	Connections int    `json:"connections"`
	Sick        bool   `json:"sick"`
	Evicted     bool   `json:"evicted"`
	Overloaded  bool   `json:"overloaded"`
	Unmoved     int    `json:"unmoved"`
	Blocked     int    `json:"blocked"`
	Cost        int    `json:"cost"`
	Uncounted   int    `json:"uncounted"`
}

// Stats does not wait for etcd or the routers.
func (b *Balancer) Stats() Stats {
	status, self, quic := b.agent.Load().Status(), b.opts.Config.Self, int(b.quic.Load())
	s := Stats{
		ID: self.ID, Address: self.Addr, Serial: status.Serial, Conductor: status.Conductor, Leading: b.conductor.Stats().Leading,
		Routable: status.Routable, Behind: status.Behind, Draining: status.Draining, SafeToStop: status.Released && quic == 0, Faults: status.Faults,
		Differences: b.setups.list(time.Now()),
	}
	s.SafeToStop = s.SafeToStop && !b.opts.HasPredecessors() // their QUIC connections are not counted here
	for _, set := range status.Sets {
		if set.Name == forwarding.QUIC.String() {
			set.Connections = quic
		}
		s.Sets = append(s.Sets, SetStats(set))
	}
	if b.speaker != nil {
		s.BGP = new(b.speaker.Stats())
		s.SafeToStop = s.SafeToStop && !slices.ContainsFunc(s.BGP.Sessions, func(s anycast.SessionStats) bool { return len(s.Prefixes) > 0 })
	}
	in, inErr := b.forwarder.Stats()
	out, outErr := b.redirector.Load().Stats()
	if err := errors.Join(inErr, outErr); err != nil {
		s.Faults = append(s.Faults, err.Error())
		return s
	}
	s.Packets = map[string]uint64{
		"forwarded": in.Forwarded, "kept": in.Kept, "by_connection_id": in.ByConnectionID, "icmp_error": in.ICMPErrors, "fragment": in.Fragments,
		"unwrapped": out.Kept, "sent_on": out.SentOn, "syn_cookie": out.Cookies,
	}
	s.Dropped = map[string]uint64{
		"fragment": in.DroppedFragments, "too_big": in.DroppedTooBig, "unwrappable": in.DroppedUnwrappable + out.Failed,
		"malformed": out.Malformed, "bad_tag": out.BadTag, "not_vip": out.NotVIP, "not_member": out.NotMember,
	}
	return s
}
