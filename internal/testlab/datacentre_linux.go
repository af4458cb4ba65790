package testlab

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// hostSettings come before a namespace's links, which inherit the defaults.
// A new namespace copies the machine's IPv4 settings, so none can be assumed.
var hostSettings = []setting{
	{"net.ipv4.conf.all.rp_filter", "0"}, {"net.ipv4.conf.default.rp_filter", "0"},
	{"net.ipv4.conf.all.send_redirects", "0"}, {"net.ipv4.conf.default.send_redirects", "0"},
	{"net.ipv6.conf.default.router_solicitations", "0"}, {"net.ipv6.conf.default.accept_dad", "0"},
	{"net.ipv4.ip_forward", "0"},
}

var routerSettings = []setting{
	{"net.ipv4.ip_forward", "1"}, {"net.ipv6.conf.all.forwarding", "1"},
	// The usual layer-4 policy, 1, would trust the hash that a packet brings over a veth from its
	// socket. That ignores the seed, and changes when TCP retransmits.
	{"net.ipv4.fib_multipath_hash_policy", "3"}, {"net.ipv4.fib_multipath_hash_fields", fiveTuple},
	{"net.ipv6.fib_multipath_hash_policy", "3"}, {"net.ipv6.fib_multipath_hash_fields", fiveTuple},
	// Only the lack of a link-local address stops IPv6 redirects. It also stops the router from
	// soliciting neighbours, so it is told of each.
	{"net.ipv6.conf.default.addr_gen_mode", "1"},
}

func (h *Host) boot(settings ...setting) error {
	if err := h.namespace.create(); err != nil {
		return err
	}
	return h.Do(func() error {
		return errors.Join(apply(hostSettings...), apply(settings...), withLink("lo", netlink.LinkSetUp))
	})
}

func (dc *DataCentre) create() error {
	if err := errors.Join(dc.Router.boot(routerSettings...), dc.Clients.boot()); err != nil {
		return err
	}
	gateway := dc.clientLAN.host(routerID)
	var clients []*Host
	for i := range dc.ClientsIPv4 {
		clients = append(clients, dc.clientLAN.host(firstClientID+i))
	}
	err := dc.Router.Do(func() error {
		snooping := false
		bridge := &netlink.Bridge{LinkAttrs: linkAttrs(Interface, dc.Router.MAC, dc.mtu), MulticastSnooping: &snooping}
		return errors.Join(
			netlink.LinkAdd(bridge),
			raise(Interface, dc.serverLAN, 0, dc.Router),
			addVeth(linkAttrs(clientPort, gateway.MAC, clientMTU), dc.Clients, Interface, dc.Clients.MAC),
			raise(clientPort, dc.clientLAN, unix.IFA_F_NOPREFIXROUTE, gateway),
			dc.routeClients(clientMTU),
			addNeighbours(clientPort, dc.Clients.MAC, clients...),
		)
	})
	if err != nil {
		return fmt.Errorf("set up the router: %w", err)
	}
	err = dc.Clients.Do(func() error {
		return errors.Join(raise(Interface, dc.clientLAN, 0, clients...), routeDefault(gateway), awaitLink(Interface, clients...))
	})
	if err != nil {
		return fmt.Errorf("set up the clients: %w", err)
	}
	return dc.Router.Do(func() error { return awaitLink(clientPort, gateway) })
}

func (s *Server) create(lan subnet, mtu int) error {
	if err := s.boot(); err != nil {
		return err
	}
	err := s.router.Do(func() error {
		return errors.Join(
			addVeth(linkAttrs(s.Name, nil, mtu), s.Host, Interface, s.MAC),
			withLink(s.Name, actLikeWire),
			withLink(Interface, func(bridge netlink.Link) error {
				return withLink(s.Name, func(port netlink.Link) error { return netlink.LinkSetMaster(port, bridge) })
			}),
			addNeighbours(Interface, s.MAC, s.Host),
		)
	})
	if err != nil {
		return err
	}
	if err := s.Do(func() error { return errors.Join(raise(Interface, lan, 0, s.Host), routeDefault(s.router)) }); err != nil {
		return err
	}
	return s.Restore()
}

// link joins two routers, and routes each one's servers to the other.
func (dc *DataCentre) link(other *DataCentre) error {
	here, there := backbone.host(routerID), backbone.host(routerID+1)
	err := dc.Router.Do(func() error {
		return addVeth(linkAttrs(backbonePort, here.MAC, dc.mtu), other.Router, backbonePort, there.MAC)
	})
	connect := func(near, far *Host, beyond subnet) func() error {
		return func() error {
			return errors.Join(
				raise(backbonePort, backbone, 0, near),
				addNeighbours(backbonePort, far.MAC, far),
				netlink.RouteAdd(&netlink.Route{Dst: ipNet(beyond[0]), Gw: far.IPv4.AsSlice()}),
				netlink.RouteAdd(&netlink.Route{Dst: ipNet(beyond[1]), Gw: far.IPv6.AsSlice()}),
			)
		}
	}
	if err == nil {
		err = errors.Join(
			dc.Router.Do(connect(here, there, other.serverLAN)),
			other.Router.Do(connect(there, here, dc.serverLAN)),
			dc.Router.Do(func() error { return awaitLink(backbonePort, here) }),
			other.Router.Do(func() error { return awaitLink(backbonePort, there) }),
		)
	}
	if err != nil {
		return fmt.Errorf("link the routers: %w", err)
	}
	return nil
}

// Cut pulls the server's cable: it loses its carrier, and keeps its addresses and routes.
// The router tells nobody, and goes on using its routes to it.
func (s *Server) Cut() error {
	return s.router.Do(func() error { return withLink(s.Name, netlink.LinkSetDown) })
}

// Restore undoes Cut, and returns when the link carries packets.
func (s *Server) Restore() error {
	err := s.router.Do(func() error {
		return errors.Join(withLink(s.Name, netlink.LinkSetUp), awaitLink(s.Name), awaitLink(Interface, s.router))
	})
	return errors.Join(err, s.Do(func() error { return awaitLink(Interface, s.Host) }))
}

// The functions below act on the calling thread's namespace.

func withLink(name string, f func(netlink.Link) error) error {
	link, err := netlink.LinkByName(name)
	if err == nil {
		err = f(link)
	}
	if err != nil {
		return fmt.Errorf("link %s: %w", name, err)
	}
	return nil
}

func linkAttrs(name string, mac net.HardwareAddr, mtu int) netlink.LinkAttrs {
	attrs := netlink.NewLinkAttrs()
	attrs.Name, attrs.HardwareAddr, attrs.MTU = name, mac, mtu
	return attrs
}

func addVeth(attrs netlink.LinkAttrs, peer *Host, peerName string, peerMAC net.HardwareAddr) error {
	veth := netlink.NewVeth(attrs)
	veth.PeerName, veth.PeerHardwareAddr, veth.PeerMTU = peerName, peerMAC, uint32(attrs.MTU)
	veth.PeerNamespace = netlink.NsFd(*peer.namespace.handle)
	return netlink.LinkAdd(veth)
}

// raise brings a link up with the hosts' addresses.
func raise(name string, on subnet, flags int, hosts ...*Host) error {
	return withLink(name, func(link netlink.Link) error {
		err := netlink.LinkSetUp(link)
		for _, h := range hosts {
			for family, addr := range []netip.Addr{h.IPv4, h.IPv6} {
				address := &netlink.Addr{IPNet: ipNet(netip.PrefixFrom(addr, on[family].Bits())), Flags: flags | unix.IFA_F_NODAD}
				err = errors.Join(err, netlink.AddrAdd(link, address))
			}
		}
		return err
	})
}

func addNeighbours(name string, mac net.HardwareAddr, hosts ...*Host) error {
	return withLink(name, func(link netlink.Link) (err error) {
		for _, h := range hosts {
			for _, addr := range []netip.Addr{h.IPv4, h.IPv6} {
				neighbour := &netlink.Neigh{LinkIndex: link.Attrs().Index, State: netlink.NUD_PERMANENT, IP: addr.AsSlice(), HardwareAddr: mac}
				err = errors.Join(err, netlink.NeighSet(neighbour))
			}
		}
		return err
	})
}

func routeDefault(router *Host) error {
	return errors.Join(netlink.RouteAdd(&netlink.Route{Gw: router.IPv4.AsSlice()}), netlink.RouteAdd(&netlink.Route{Gw: router.IPv6.AsSlice()}))
}

// awaitLink waits for the kernel to notice a link's carrier and to take up the hosts' IPv6 addresses.
// It does both in the background, and drops packets until then.
func awaitLink(name string, hosts ...*Host) error {
	isPending := func(h *Host) bool {
		routes, err := netlink.RouteGet(h.IPv6.AsSlice())
		return err != nil || len(routes) == 0 || routes[0].Type != unix.RTN_LOCAL
	}
	return withLink(name, func(link netlink.Link) (err error) {
		deadline := time.Now().Add(10 * time.Second)
		for err == nil && (link.Attrs().OperState != netlink.OperUp || slices.ContainsFunc(hosts, isPending)) {
			if time.Now().After(deadline) {
				return errors.New("it did not come up")
			}
			time.Sleep(time.Millisecond)
			link, err = netlink.LinkByIndex(link.Attrs().Index)
		}
		return err
	})
}

func ipNet(prefix netip.Prefix) *net.IPNet {
	return &net.IPNet{IP: prefix.Addr().AsSlice(), Mask: net.CIDRMask(prefix.Bits(), prefix.Addr().BitLen())}
}
