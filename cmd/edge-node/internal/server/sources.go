package server

import (
	"net"
	"net/netip"
	"slices"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
	"github.com/foreshore-go/foreshore/internal/clientip"
)

// uncappedNetworks are those where one address may speak for any number of visitors.
func uncappedNetworks(node *config.Node) clientip.Trusted {
	loopback := []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8"), netip.MustParsePrefix("::1/128")}
	return slices.Concat(loopback, node.TrustedProxies, node.ProxyProtocolFrom)
}

// sourceOf returns what a peer's connections are counted under: its IPv4 address, its /64, or the zero Addr for no cap.
func (s *Server) sourceOf(peer net.Addr) netip.Addr {
	withPort, ok := peer.(interface{ AddrPort() netip.AddrPort })
	if !ok || s.opts.Node.Limits.ConnectionsPerClient < 0 {
		return netip.Addr{}
	}
	address := withPort.AddrPort().Addr().Unmap()
	switch {
	case s.uncapped.Contains(address):
		return netip.Addr{}
	case address.Is6():
		return netip.PrefixFrom(address, 64).Masked().Addr()
	}
	return address
}
