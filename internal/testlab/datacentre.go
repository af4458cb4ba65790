package testlab

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
)

// Ranges that a DataCentre leaves free for anycast addresses. Clients send them to the router.
var (
	VIPsIPv4 = netip.MustParsePrefix("203.0.113.0/24")
	VIPsIPv6 = netip.MustParsePrefix("2001:db8:a::/64")
)

// A subnet is the IPv4 and the IPv6 prefix of one link.
type subnet [2]netip.Prefix

func parseSubnet(ipv4, ipv6 string) subnet {
	return subnet{netip.MustParsePrefix(ipv4), netip.MustParsePrefix(ipv6)}
}

// lans are the subnets of one data centre.
type lans struct{ serverLAN, clientLAN subnet }

var (
	firstLANs  = lans{parseSubnet("192.0.2.0/24", "2001:db8:1::/64"), parseSubnet("198.51.100.0/24", "2001:db8:c::/64")}
	secondLANs = lans{parseSubnet("198.18.1.0/24", "2001:db8:2::/64"), parseSubnet("198.18.2.0/24", "2001:db8:d::/64")}
	backbone   = parseSubnet("198.18.0.0/24", "2001:db8:b::/64")
)

// The last byte of an address. The router has the same one on both subnets.
const (
	routerID      = 1
	firstClientID = 2
	firstServerID = 11
	lastID        = 254
)

const (
	clientPort    = "clients"
	backbonePort  = "backbone"
	clientMTU     = 1500
	smallestMTU   = 1280 // IPv6 needs it
	largestMTU    = 9216
	defaultLANMTU = 1600
)

// host describes a member of the subnet, and makes no namespace.
func (s subnet) host(id int) *Host {
	v4, v6 := s[0].Addr().As4(), s[1].Addr().As16()
	v4[3], v6[15] = byte(id), byte(id)
	return &Host{IPv4: netip.AddrFrom4(v4), IPv6: netip.AddrFrom16(v6), MAC: net.HardwareAddr{2, 0, 0, 0, v6[5], byte(id)}}
}

// DataCentreOptions shape a DataCentre.
type DataCentreOptions struct {
	// Servers is how many it starts with.
	Servers int
	// ClientAddresses is how many the clients have of each family. The default is 8.
	ClientAddresses int
	// MTU is that of the servers' LAN. The default is 1600, which leaves room to wrap a client's 1500 bytes.
	MTU int
}

// DataCentre is clients, a router, and servers on a bridge in the router:
//
//	Clients ── Router ─┬─ Server 0
//	                   └─ Server 1 …
//
// Every host calls its link Interface; the router's is the bridge. Servers receive frames as a wire would
// carry them, whole and checksummed, and may bounce them off the router with XDP_TX in either mode.
// The router spreads flows by their addresses, protocol and ports. Its methods are safe for concurrent use.
type DataCentre struct {
	Clients, Router *Host
	// ClientsIPv4 and ClientsIPv6 are all the clients' addresses.
	ClientsIPv4, ClientsIPv6 []netip.Addr

	lans
	mtu int

	mu       sync.Mutex
	servers  []*Server
	daemons  []*daemon
	rehashes int
}

// Server is a host on a DataCentre's LAN, whose default routes lead to the router.
type Server struct {
	*Host
	// Name is "server0" for the first, and so on. The router's end of its link is called the same.
	Name   string
	router *Host
}

// NewDataCentre makes a data centre. It needs Linux and root.
func NewDataCentre(opts DataCentreOptions) (*DataCentre, error) {
	return newDataCentre(opts, firstLANs)
}

// NewDataCentrePair makes two data centres with a link between their routers, over which their servers
// and routers reach each other. Both have the same VIPs, and clients reach those of their own, as with anycast.
func NewDataCentrePair(opts DataCentreOptions) (first, second *DataCentre, err error) {
	if first, err = newDataCentre(opts, firstLANs); err != nil {
		return nil, nil, err
	}
	if second, err = newDataCentre(opts, secondLANs); err == nil {
		if err = first.link(second); err == nil {
			return first, second, nil
		}
		second.Close()
	}
	first.Close()
	return nil, nil, err
}

func newDataCentre(opts DataCentreOptions, on lans) (*DataCentre, error) {
	dc, err := planDataCentre(opts, on)
	if err != nil {
		return nil, err
	}
	err = dc.create()
	for i := 0; i < opts.Servers && err == nil; i++ {
		_, err = dc.AddServer()
	}
	if err != nil {
		dc.Close()
		return nil, err
	}
	return dc, nil
}

func planDataCentre(opts DataCentreOptions, on lans) (*DataCentre, error) {
	const maxServers, maxClients = lastID - firstServerID + 1, lastID - firstClientID + 1
	dc := &DataCentre{Clients: on.clientLAN.host(firstClientID), Router: on.serverLAN.host(routerID), lans: on, mtu: cmp.Or(opts.MTU, defaultLANMTU)}
	switch {
	case opts.Servers < 0 || opts.Servers > maxServers:
		return nil, fmt.Errorf("a data centre has 0 to %d servers, not %d", maxServers, opts.Servers)
	case opts.ClientAddresses < 0 || opts.ClientAddresses > maxClients:
		return nil, fmt.Errorf("the clients have 1 to %d addresses, not %d", maxClients, opts.ClientAddresses)
	case dc.mtu < smallestMTU || dc.mtu > largestMTU:
		return nil, fmt.Errorf("the LAN's MTU must be from %d to %d, not %d", smallestMTU, largestMTU, dc.mtu)
	}
	for i := range cmp.Or(opts.ClientAddresses, 8) {
		client := on.clientLAN.host(firstClientID + i)
		dc.ClientsIPv4, dc.ClientsIPv6 = append(dc.ClientsIPv4, client.IPv4), append(dc.ClientsIPv6, client.IPv6)
	}
	return dc, nil
}

// RequireDataCentre makes a data centre that lasts as long as the test. Without namespaces it skips the test.
func RequireDataCentre(t TB, opts DataCentreOptions) *DataCentre {
	t.Helper()
	var probe namespace
	if err := probe.create(); err != nil {
		Skip(t, "network namespaces need Linux and root: "+err.Error())
	}
	probe.close()
	dc, err := NewDataCentre(opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(dc.Close)
	return dc
}

// Servers returns the servers, oldest first.
func (dc *DataCentre) Servers() []*Server {
	dc.mu.Lock()
	defer dc.mu.Unlock()
	return slices.Clone(dc.servers)
}

// AddServer plugs in one more server.
func (dc *DataCentre) AddServer() (*Server, error) {
	dc.mu.Lock()
	defer dc.mu.Unlock()
	id := firstServerID + len(dc.servers)
	if id > lastID {
		return nil, fmt.Errorf("the LAN is full, with %d servers", len(dc.servers))
	}
	s := &Server{Host: dc.serverLAN.host(id), Name: fmt.Sprint("server", len(dc.servers)), router: dc.Router}
	if err := s.create(dc.serverLAN, dc.mtu); err != nil {
		s.namespace.close()
		return nil, fmt.Errorf("add %s: %w", s.Name, err)
	}
	dc.servers = append(dc.servers, s)
	return s, nil
}

// Dial connects over "tcp" or "udp" from the clients' nth address of the target's family. n wraps around.
func (dc *DataCentre) Dial(ctx context.Context, network string, n uint, to netip.AddrPort) (conn net.Conn, err error) {
	sources := dc.ClientsIPv6
	if to.Addr().Is4() {
		sources = dc.ClientsIPv4
	}
	from := netip.AddrPortFrom(sources[n%uint(len(sources))], 0)
	var dialer net.Dialer
	switch network {
	case "tcp":
		dialer.LocalAddr = net.TCPAddrFromAddrPort(from)
	case "udp":
		dialer.LocalAddr = net.UDPAddrFromAddrPort(from)
	default:
		return nil, fmt.Errorf("the network is tcp or udp, not %q", network)
	}
	err = dc.Clients.Do(func() error {
		conn, err = dialer.DialContext(ctx, network, to.String())
		return err
	})
	return conn, err
}

// Close kills BIRD and etcd, and deletes the namespaces once the sockets and other processes in them have gone.
func (dc *DataCentre) Close() {
	dc.mu.Lock()
	defer dc.mu.Unlock()
	for _, d := range dc.daemons {
		d.kill()
	}
	for _, s := range dc.servers {
		s.namespace.close()
	}
	dc.Clients.namespace.close()
	dc.Router.namespace.close()
}
