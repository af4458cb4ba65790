package testlab

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
)

// These ports are below those that systems pick by themselves, for port 0 or for a connection.
const firstLastingPort, lastingPortPairs = 20000, 6000

// LastingAddress returns a loopback address that is free for TCP and UDP, and that no other test takes while
// nothing listens there: before a server starts, between its runs, or for a client to be refused.
func LastingAddress(t TB) netip.AddrPort {
	t.Helper()
	address, release, err := reserveAddress()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(release)
	return address
}

// reserveAddress holds the odd port after the one that it returns, which tells other processes that the pair is taken.
func reserveAddress() (address netip.AddrPort, release func(), err error) {
	loopback := netip.AddrFrom4([4]byte{127, 0, 0, 1})
	for range 100 {
		address = netip.AddrPortFrom(loopback, firstLastingPort+2*rand.N[uint16](lastingPortPairs))
		var claim *net.UDPConn
		if claim, err = net.ListenUDP("udp", net.UDPAddrFromAddrPort(netip.AddrPortFrom(loopback, address.Port()+1))); err != nil {
			continue
		}
		if err = checkFree(address); err == nil {
			return address, func() { _ = claim.Close() }, nil
		}
		claim.Close()
	}
	return address, nil, fmt.Errorf("no free port on loopback: %w", err)
}

func checkFree(address netip.AddrPort) error {
	tcp, err := net.Listen("tcp", address.String())
	if err != nil {
		return err
	}
	udp, err := net.ListenPacket("udp", address.String())
	if err == nil {
		err = udp.Close()
	}
	return errors.Join(err, tcp.Close())
}
