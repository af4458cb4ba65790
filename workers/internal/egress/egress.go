// Package egress connects scripts to the public Internet and to nothing else.
package egress

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"time"
)

// Beside what netip knows as private, loopback, link-local or multicast.
var internal = []netip.Prefix{
	netip.MustParsePrefix("0.0.0.0/8"),
	netip.MustParsePrefix("100.64.0.0/10"),    // carriers' NAT, and some clouds' own services
	netip.MustParsePrefix("168.63.129.16/32"), // Azure's host agent
	netip.MustParsePrefix("192.0.0.0/24"),
	netip.MustParsePrefix("198.18.0.0/15"),
	netip.MustParsePrefix("240.0.0.0/4"),
	netip.MustParsePrefix("2001::/32"), // Teredo and 6to4 wrap any IPv4 address
	netip.MustParsePrefix("2002::/16"),
}

var (
	globalIPv6 = netip.MustParsePrefix("2000::/3")
	nat64      = netip.MustParsePrefix("64:ff9b::/96")
)

// Dialer checks each address after the name is resolved, and dials that very address, so no DNS
// answer can change between the two.
type Dialer struct {
	Allowed  []netip.Prefix
	Resolver *net.Resolver
	Dial     func(ctx context.Context, network, address string) (net.Conn, error)
}

func (d Dialer) permits(addr netip.Addr) bool {
	addr = addr.Unmap().WithZone("")
	contains := func(p netip.Prefix) bool { return p.Contains(addr) }
	switch {
	case slices.ContainsFunc(d.Allowed, contains):
		return true
	case nat64.Contains(addr):
		return d.permits(netip.AddrFrom4([4]byte(addr.AsSlice()[12:])))
	case addr.Is6() && !globalIPv6.Contains(addr):
		return false
	}
	return addr.IsGlobalUnicast() && !addr.IsPrivate() && !slices.ContainsFunc(internal, contains)
}

const (
	maxAddresses = 4 // tried for one name
	dialTimeout  = 5 * time.Second
)

// DialContext connects to the first permitted address that answers. Its errors are shown to
// scripts, so they name no resolver and no address that was refused.
func (d Dialer) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	addrs, err := d.resolve(ctx, host)
	if err != nil {
		return nil, fmt.Errorf("the name %s does not resolve", host)
	}
	addrs = slices.DeleteFunc(addrs, func(addr netip.Addr) bool { return !d.permits(addr) })
	if len(addrs) == 0 {
		return nil, fmt.Errorf("%s is a private, loopback or link-local address, which Workers are not allowed to reach", host)
	}
	dial := d.Dial
	if dial == nil {
		dial = new(net.Dialer).DialContext
	}
	for _, addr := range addrs[:min(len(addrs), maxAddresses)] {
		attempt, cancel := context.WithTimeout(ctx, dialTimeout)
		var conn net.Conn
		conn, err = dial(attempt, network, net.JoinHostPort(addr.Unmap().String(), port))
		cancel()
		if err == nil {
			return conn, nil
		}
	}
	return nil, err
}

func (d Dialer) resolve(ctx context.Context, host string) ([]netip.Addr, error) {
	if addr, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{addr}, nil
	}
	return cmp.Or(d.Resolver, net.DefaultResolver).LookupNetIP(ctx, "ip", host)
}

// NewTransport returns a transport that uses no proxy and leaves bodies as they are.
func NewTransport(d Dialer, config *tls.Config) *http.Transport {
	return &http.Transport{
		DialContext:            d.DialContext,
		TLSClientConfig:        config.Clone(),
		ForceAttemptHTTP2:      true,
		DisableCompression:     true,
		TLSHandshakeTimeout:    10 * time.Second,
		IdleConnTimeout:        time.Minute,
		MaxIdleConns:           1024,
		MaxIdleConnsPerHost:    64,
		MaxResponseHeaderBytes: 128 << 10,
	}
}
