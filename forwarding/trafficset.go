package forwarding

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"

	"github.com/foreshore-go/foreshore/forwarding/internal/kernel"
)

// Mode says which packets a traffic set takes, and how a flow stays with its server.
type Mode uint8

const (
	// TCP connections start on a bucket's first server, and stay with their socket.
	TCP Mode = iota + 1
	// UDP is for a request and its response, as in DNS. Every datagram goes to the first server.
	UDP
	// ConnectedUDP is for flows that the server gives a connected socket each. No packet says
	// that it is a flow's first, so the slots change roles: packets visit the second server,
	// and go on to the first unless they find their socket.
	ConnectedUDP
	// QUIC packets go to the server that their quicid connection ID names, whatever the buckets
	// say and wherever the client has moved. The others go to the first server.
	QUIC
)

// String returns "tcp", "udp", "connected-udp" or "quic".
func (m Mode) String() string {
	if m < TCP || m > QUIC {
		return "mode " + strconv.Itoa(int(m))
	}
	return [...]string{"tcp", "udp", "connected-udp", "quic"}[m-TCP]
}

// PortRange holds the ports from First to Last. A Last of zero means First alone.
type PortRange struct {
	First, Last uint16
}

func (r PortRange) last() uint16 {
	if r.Last == 0 {
		return r.First
	}
	return r.Last
}

// TrafficSet is the traffic of one service, and the table that shares it out.
type TrafficSet struct {
	// Name is used in errors, and by package conductor to pair the set with its table.
	Name string
	Mode Mode
	// VIPs are the destination addresses, of either family.
	VIPs []netip.Prefix
	// Ports are the destination ports. With none, the set takes them all.
	Ports []PortRange
	Table *Table
}

// Contains reports whether a destination is among the set's VIPs and ports.
func (s *TrafficSet) Contains(dst netip.AddrPort) bool {
	addr, port := dst.Addr().Unmap(), dst.Port()
	return slices.ContainsFunc(s.ranges(), func(r PortRange) bool { return r.First <= port && port <= r.last() }) &&
		slices.ContainsFunc(s.VIPs, func(vips netip.Prefix) bool { return vips.Contains(addr) })
}

func (s *TrafficSet) ranges() []PortRange {
	if len(s.Ports) == 0 {
		return []PortRange{{0, 0xffff}}
	}
	return s.Ports
}

// ValidateSets reports what [Forwarder.Set] would refuse in the sets, their tables aside. There can be
// 32 sets with 2,000 different prefixes and 1,000 port ranges in all, and no packet may be in two.
func ValidateSets(sets []TrafficSet) error {
	if _, err := layOutSets(new(kernel.Table), sets); err != nil {
		return fmt.Errorf("forwarding: %w", err)
	}
	return nil
}

// layOutSets fills in the VIPs and the ports. It returns each set's place in the kernel.
func layOutSets(to *kernel.Table, sets []TrafficSet) ([]*kernel.Set, error) {
	const maxPrefixes, maxPortRanges = 2000, 1000
	if len(sets) > kernel.Sets {
		return nil, fmt.Errorf("there are %d traffic sets and the limit is %d", len(sets), kernel.Sets)
	}
	vips, portRanges := map[netip.Prefix]uint32{}, 0
	places := make([]*kernel.Set, len(sets))
	for i := range sets {
		s, bit := &sets[i], uint32(1)<<i
		if err := s.check(); err != nil {
			return nil, fmt.Errorf("traffic set %q: %w", s.Name, err)
		}
		for _, prefix := range s.VIPs {
			vips[prefix.Masked()] |= bit
		}
		if portRanges += len(s.Ports); len(vips) > maxPrefixes || portRanges > maxPortRanges {
			return nil, fmt.Errorf("the traffic sets have more than %d prefixes or %d port ranges: merge neighbours", maxPrefixes, maxPortRanges)
		}
		for _, r := range s.ranges() {
			to.AddPorts(s.Mode == TCP, r.First, r.last(), bit)
		}
		if s.Mode == UDP {
			to.PlainUDP |= bit
		}
		places[i] = to.Set(bit)
		places[i].Mode = uint64(s.Mode)
	}
	to.SetVIPs(vips)
	if a, b, at, found := to.Overlap(); found {
		return nil, fmt.Errorf("the traffic sets %q and %q both take %v", sets[a].Name, sets[b].Name, at)
	}
	return places, nil
}

func (s *TrafficSet) check() error {
	if s.Mode < TCP || s.Mode > QUIC {
		return fmt.Errorf("unknown %v: use TCP, UDP, ConnectedUDP or QUIC", s.Mode)
	}
	if len(s.VIPs) == 0 {
		return errors.New("it has no VIPs")
	}
	for _, prefix := range s.VIPs {
		if !prefix.IsValid() || prefix.Addr().Is4In6() {
			return fmt.Errorf("%v is not an IPv4 or IPv6 prefix", prefix)
		}
	}
	for _, r := range s.Ports {
		if r.First > r.last() {
			return fmt.Errorf("the ports %d-%d run backwards", r.First, r.Last)
		}
	}
	return nil
}
