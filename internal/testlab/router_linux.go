package testlab

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"slices"
	"strconv"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// Values of fib_multipath_hash_fields.
const (
	fiveTuple         = "0x37"
	addressesAndPorts = "0x33"
)

// staticMetric beats BIRD's 32.
const staticMetric = 16

// RouteVIPs makes the router spread a prefix over these servers, in place of an earlier choice
// and ahead of any that BIRD learns. With no server it removes the route.
func (dc *DataCentre) RouteVIPs(prefix netip.Prefix, servers ...*Server) error {
	if err := checkPrefix(prefix); err != nil {
		return err
	}
	route := &netlink.Route{Dst: ipNet(prefix), Priority: staticMetric}
	return dc.Router.Do(func() error {
		if len(servers) == 0 {
			if err := netlink.RouteDel(route); !errors.Is(err, unix.ESRCH) {
				return err
			}
			return nil
		}
		return withLink(Interface, func(bridge netlink.Link) error {
			for _, s := range servers {
				route.MultiPath = append(route.MultiPath, &netlink.NexthopInfo{LinkIndex: bridge.Attrs().Index, Gw: s.AddrFor(prefix.Addr()).AsSlice()})
			}
			return netlink.RouteReplace(route)
		})
	})
}

// NextHops returns, in order, the gateways of the router's kernel routes for exactly this prefix.
func (dc *DataCentre) NextHops(prefix netip.Prefix) ([]netip.Addr, error) {
	if err := checkPrefix(prefix); err != nil {
		return nil, err
	}
	family := netlink.FAMILY_V6
	if prefix.Addr().Is4() {
		family = netlink.FAMILY_V4
	}
	var routes []netlink.Route
	err := dc.Router.Do(func() (err error) {
		for range 100 {
			routes, err = netlink.RouteListFiltered(family, &netlink.Route{Dst: ipNet(prefix)}, netlink.RT_FILTER_DST)
			if !errors.Is(err, netlink.ErrDumpInterrupted) {
				break
			}
		}
		return err
	})
	var hops []netip.Addr
	add := func(gateway net.IP) {
		if hop, ok := netip.AddrFromSlice(gateway); ok {
			hops = append(hops, hop.Unmap())
		}
	}
	for _, route := range routes {
		add(route.Gw)
		for _, path := range route.MultiPath {
			add(path.Gw)
		}
	}
	slices.SortFunc(hops, netip.Addr.Compare)
	return slices.Compact(hops), err
}

func checkPrefix(prefix netip.Prefix) error {
	if !prefix.IsValid() || prefix != prefix.Masked() {
		return fmt.Errorf("%s is not a prefix without host bits", prefix)
	}
	return nil
}

// Rehash makes the router choose a server afresh for every flow, of both families.
// Before Linux 6.11, which has no seed, it alternates between two choices.
func (dc *DataCentre) Rehash() error {
	dc.mu.Lock()
	defer dc.mu.Unlock()
	dc.rehashes++
	return dc.Router.Do(func() error {
		err := apply(setting{"net.ipv4.fib_multipath_hash_seed", strconv.Itoa(dc.rehashes)})
		if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		fields := []string{fiveTuple, addressesAndPorts}[dc.rehashes%2]
		return apply(setting{"net.ipv4.fib_multipath_hash_fields", fields}, setting{"net.ipv6.fib_multipath_hash_fields", fields})
	})
}

// SetClientMTU narrows the path toward the clients, so that the router answers a larger packet with
// ICMP "too big". The clients do not know, and still offer and send 1500 bytes.
func (dc *DataCentre) SetClientMTU(mtu int) error {
	if mtu < smallestMTU || mtu > clientMTU {
		return fmt.Errorf("the clients' MTU must be from %d to %d, not %d", smallestMTU, clientMTU, mtu)
	}
	return dc.Router.Do(func() error { return dc.routeClients(mtu) })
}

func (dc *DataCentre) routeClients(mtu int) error {
	return withLink(clientPort, func(link netlink.Link) (err error) {
		for _, prefix := range dc.clientLAN {
			// IPv6 forwarding heeds only a locked MTU.
			route := &netlink.Route{LinkIndex: link.Attrs().Index, Dst: ipNet(prefix), Scope: netlink.SCOPE_LINK, MTU: mtu, MTULock: true}
			err = errors.Join(err, netlink.RouteReplace(route))
		}
		return err
	})
}
