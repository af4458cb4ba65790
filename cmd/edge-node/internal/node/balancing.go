package node

import (
	"errors"
	"net/netip"
	"slices"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/anycast"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/balancing"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/cluster"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/handover"
	"github.com/foreshore-go/foreshore/forwarding"
	"github.com/foreshore-go/foreshore/forwarding/conductor"
	"github.com/foreshore-go/foreshore/forwarding/quicid"
)

const tablesFile = "forwarding-tables"

func (n *Node) sharedQUICSecrets() [][]byte {
	return cluster.Keys(n.config.Node.Cluster.Secrets, "quic connection ids")
}

// connectionIDs are for every balancer to read, if there are any.
func (n *Node) connectionIDs() (*quicid.Codec, error) {
	own := n.identity.Key("quic connection ids")
	opts := quicid.Options{Secrets: [][]byte{own[:]}, Owner: quicid.Owner{Generation: n.identity.Generation}}
	if b := n.config.Node.Cluster.Balancing; b != nil {
		const most = 4
		secrets := append(n.sharedQUICSecrets(), own[:]) // a predecessor that did not balance used its own
		opts.Secrets, opts.Owner.Server = secrets[:min(len(secrets), most)], uint16(b.Self.ID)
	}
	return quicid.New(opts)
}

func (n *Node) balance() (err error) {
	c := &n.config.Node
	if c.Cluster.Balancing == nil {
		return nil
	}
	if n.packets == nil {
		return errors.New("node.cluster.balancing needs the interface that packets arrive on: set node.interface or --interface")
	}
	if socket := n.server.UDPSocket(); socket != nil {
		raw, err := socket.SyscallConn()
		if err == nil {
			err = anycast.AllowLocalSources(raw)
		}
		if err != nil {
			return err
		}
	}
	opts := balancing.Options{
		Config: *c.Cluster.Balancing, Name: c.Name, DataCentre: c.DataCentre, Chain: n.packets.Chain(),
		Secrets: cluster.Keys(c.Cluster.Secrets, "tunnel"), QUICSecrets: n.sharedQUICSecrets(), Ports: n.balancedPorts(),
		File: n.dir.File(tablesFile), Health: n.health, Dismiss: n.server.Dismiss, HasPredecessors: n.opts.Process.HasPredecessors, Logger: n.opts.Logger,
		Announce:      func(message []byte) { n.cluster.Announce(cluster.TableSerial, message) },
		AnnounceSetup: func(message []byte) { n.cluster.Announce(cluster.BalancerSetup, message) },
		Inherit: func() (balancing.Handover, bool, error) {
			return handover.Ask[balancing.Handover](n.opts.Process, balancingLoan)
		},
	}
	if n.balancer, err = balancing.Start(opts); err == nil {
		n.onStop(n.balancer.Close)
	}
	return err
}

// balancedPorts are those of the listeners that take every address, and so the VIPs.
func (n *Node) balancedPorts() balancing.Ports {
	c, ports := &n.config.Node, balancing.Ports{}
	add := func(listener string, modes ...forwarding.Mode) {
		if listener != "" && listener[0] == ':' {
			listener = "[::]" + listener
		}
		if at, err := netip.ParseAddrPort(listener); err == nil && at.Addr().IsUnspecified() && at.Port() != 0 {
			for _, mode := range modes {
				ports[mode] = append(ports[mode], at.Port())
			}
		}
	}
	add(c.HTTP, forwarding.TCP)
	add(c.HTTPS, forwarding.TCP, forwarding.QUIC)
	add(c.DNS, forwarding.TCP, forwarding.UDP)
	return ports
}

// firstVIPs returns one address of each family, for DNS to give out unless a zone says otherwise.
func firstVIPs(vips []netip.Prefix) (addrs []netip.Addr) {
	for _, prefix := range vips {
		addr := prefix.Masked().Addr()
		if !prefix.IsSingleIP() {
			addr = addr.Next()
		}
		if !slices.ContainsFunc(addrs, func(a netip.Addr) bool { return a.Is4() == addr.Is4() }) {
			addrs = append(addrs, addr)
		}
	}
	return addrs
}

func (n *Node) health() (health conductor.Health, services map[string]conductor.Health) {
	switch {
	case len(n.config.Sites) == 0 && n.plane.Stats().Version == "":
		health = conductor.Down // its root has sent no sites yet
	case n.shedder != nil && n.shedder.Stats().Shedding:
		health = conductor.Degraded
	}
	if n.server.HasLostQUIC() {
		services = map[string]conductor.Health{forwarding.QUIC.String(): conductor.Down}
	}
	return health, services
}
