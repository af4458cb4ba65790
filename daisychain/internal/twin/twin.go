// Package twin is the redirector's decision in plain Go, which the tests hold the kernel's program to.
package twin

import (
	"encoding/binary"
	"net/netip"
	"slices"

	"github.com/foreshore-go/foreshore/daisychain"
	"github.com/foreshore-go/foreshore/forwarding"
	"github.com/foreshore-go/foreshore/packet"
)

// Action is what becomes of a tunnel packet.
type Action uint8

const (
	// Keep gives the inner packet to this server.
	Keep Action = iota + 1
	// SendOn tunnels it to the header's Next, with no Next after that.
	SendOn
	// DropNotVIP is for a packet to an address that no traffic set has.
	DropNotVIP
	// DropNotMember is for a packet that is for another server, or whose second hop is not another member.
	DropNotMember
)

// Sockets reports whether this server holds a flow: whether it has a TCP socket for it, even a
// half-open one, or a connected UDP socket. A listener does not count. segment starts at the
// TCP header, so that a SYN cookie can be checked; it is nil for UDP and for ICMP errors.
type Sockets func(protocol packet.Protocol, flow forwarding.Flow, segment []byte) bool

// Decide decides on a header and a packet from [daisychain.Codec.Parse] that have reached the server self.
func Decide(self forwarding.ServerID, sets []forwarding.TrafficSet, h daisychain.Header, inner []byte, holds Sockets) Action {
	src, dst := addresses(inner, inner[0]>>4 == 6)
	isVIP, isMember := false, false
	for i := range sets {
		isVIP = isVIP || slices.ContainsFunc(sets[i].VIPs, func(vips netip.Prefix) bool { return vips.Contains(dst) })
		if table := sets[i].Table; !isMember && table != nil {
			_, isMember = table.Addr(h.Next)
		}
	}
	switch {
	case !isVIP:
		return DropNotVIP
	case h.To != self || h.Next == self || h.Next != 0 && !isMember:
		return DropNotMember
	case h.Next == 0 || h.TransportOffset == 0 || belongsHere(h.Protocol, src, dst, inner[h.TransportOffset:], holds):
		return Keep
	}
	return SendOn
}

func belongsHere(protocol packet.Protocol, src, dst netip.Addr, transport []byte, holds Sockets) bool {
	switch {
	case protocol == packet.TCP:
		return len(transport) < 20 || packet.TCPFlags(transport[13])&(packet.SYN|packet.ACK) == packet.SYN ||
			holds(protocol, flowOf(src, dst, transport), transport)
	case protocol == packet.UDP:
		return holds(protocol, flowOf(src, dst, transport), nil)
	case protocol == packet.ICMP && dst.Is4(), protocol == packet.ICMPv6 && dst.Is6():
		protocol, sent, isError := quoted(transport, dst.Is6())
		return !isError || holds(protocol, forwarding.Flow{Src: sent.Dst, Dst: sent.Src}, nil)
	}
	return true
}

// quoted reads the TCP or UDP packet that an ICMP error is about.
func quoted(icmp []byte, isIPv6 bool) (protocol packet.Protocol, flow forwarding.Flow, ok bool) {
	const unreachable, timeExceeded, parameterProblem, lastIPv6Error, fragmentHeader = 3, 11, 12, 4, 44
	kind, ip, headers := icmp[0], icmp[8:], 0
	switch {
	case isIPv6 && len(ip) >= 44 && kind >= 1 && kind <= lastIPv6Error:
		if protocol, headers = packet.Protocol(ip[6]), 40; protocol == fragmentHeader && binary.BigEndian.Uint16(ip[42:])>>3 == 0 {
			protocol, headers = packet.Protocol(ip[40]), 48
		}
	case !isIPv6 && len(ip) >= 20 && (kind == unreachable || kind == timeExceeded || kind == parameterProblem):
		if binary.BigEndian.Uint16(ip[6:])&0x1fff == 0 {
			protocol, headers = packet.Protocol(ip[9]), int(ip[0]&0x0f)*4
		}
	}
	if headers < 20 || len(ip) < headers+4 || protocol != packet.TCP && protocol != packet.UDP {
		return 0, forwarding.Flow{}, false
	}
	src, dst := addresses(ip, isIPv6)
	return protocol, flowOf(src, dst, ip[headers:]), true
}

func addresses(ip []byte, isIPv6 bool) (src, dst netip.Addr) {
	if isIPv6 {
		return netip.AddrFrom16([16]byte(ip[8:])), netip.AddrFrom16([16]byte(ip[24:]))
	}
	return netip.AddrFrom4([4]byte(ip[12:])), netip.AddrFrom4([4]byte(ip[16:]))
}

func flowOf(src, dst netip.Addr, ports []byte) forwarding.Flow {
	return forwarding.Flow{
		Src: netip.AddrPortFrom(src, binary.BigEndian.Uint16(ports)),
		Dst: netip.AddrPortFrom(dst, binary.BigEndian.Uint16(ports[2:])),
	}
}
