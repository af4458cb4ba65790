package node

import (
	"fmt"
	"net/http"
	"net/netip"
	"os"

	"github.com/quic-go/quic-go"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/admin"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/cluster"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/control"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/datadir"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/handover"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/logsink"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/packetpath"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/server"
)

func (n *Node) onStop(closePart func()) {
	n.closers = append(n.closers, closePart)
}

// sharedPart is something that only one process can hold, and that serves from memory while it is released.
type sharedPart interface {
	Release() error
	Reclaim() error
}

// onHandOver has an upgrade release parts last to first, and reclaim them first to last if it fails.
func (n *Node) onHandOver(part sharedPart) {
	n.shared = append(n.shared, part)
}

func (n *Node) openDataDir() (err error) {
	if n.dir, err = datadir.Open(n.config.Node.DataDir); err != nil {
		return err
	}
	n.onStop(n.dir.Close)
	n.onHandOver(n.dir)
	n.dir.Succeed(n.opts.Process.HasPredecessors)
	return n.takeIdentity()
}

func (n *Node) openAccessLog() error {
	switch path := n.config.Node.AccessLog; path {
	case config.LogOff:
		return nil
	case config.LogToStdout:
		n.accessLog = logsink.New(n.opts.Stdout)
	default:
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o640)
		if err != nil {
			return fmt.Errorf("opening the access log: %w: make its directory writable, or change node.access_log", err)
		}
		n.onStop(func() { file.Close() })
		n.accessLog = logsink.New(file)
	}
	n.onStop(n.accessLog.Close)
	return nil
}

func (n *Node) listen() error {
	ids, err := n.connectionIDs()
	if err != nil {
		return err
	}
	n.server, err = server.Listen(server.Options{
		Node:          n.config.Node,
		ConnectionIDs: ids,
		Generation:    n.identity.Generation,
		Process:       n.opts.Process,
		TokenKey:      n.identity.Key("quic address tokens"),
		ResetKey:      n.identity.Key("quic stateless resets"),
		Logger:        n.opts.Logger,
		OnHello:       func(serverName string) { n.router.Warm(serverName) },
		OnQUIC: func(conn *quic.Conn) {
			if n.packets != nil {
				n.packets.Spare(conn)
			}
			if n.balancer != nil {
				n.balancer.Count(conn)
			}
		},
	})
	return err
}

func (n *Node) listenToCluster() (err error) {
	c := &n.config.Node
	if c.Cluster.Secrets == nil {
		return nil
	}
	inherited, _, err := handover.Ask[cluster.Handover](n.opts.Process, gossipLoan)
	if err != nil {
		return err
	}
	n.cluster, err = cluster.Listen(cluster.Options{
		Cluster: c.Cluster, Name: c.Name, DataCentre: c.DataCentre, RegionalTier: c.RegionalTier, Dir: n.dir, Logger: n.opts.Logger,
		Process: n.opts.Process, Inherited: inherited,
	})
	if err == nil {
		n.onStop(n.cluster.Close)
	}
	return err
}

func (n *Node) listenAdmin() (err error) {
	if n.config.Node.Admin == "" {
		return nil
	}
	n.admin, err = admin.Listen(admin.Options{
		Address:   n.config.Node.Admin,
		TokenFile: n.config.Node.AdminTokenFile,
		Dir:       n.dir,
		Status:    n.Status,
		Dashboard: n.dashboardSource(),
		Process:   n.opts.Process,
		Logger:    n.opts.Logger,
	})
	if err == nil {
		n.onStop(n.admin.Close)
	}
	return err
}

func (n *Node) filterPackets() (err error) {
	c := &n.config.Node
	if c.Interface == "" {
		if len(c.Packets.Rules) > 0 {
			n.opts.Logger.Warn("node.packets.rules are not in force: set node.interface or --interface")
		}
		return nil
	}
	opts := packetpath.Options{Interface: c.Interface, Packets: c.Packets, MaxQUIC: c.Limits.Connections, Logger: n.opts.Logger}
	opts.Balanced = c.Cluster.Balancing != nil
	if admin, err := netip.ParseAddrPort(n.Listeners().Admin); err == nil && !admin.Addr().IsLoopback() {
		opts.OwnPorts = append(opts.OwnPorts, admin.Port())
	}
	if n.cluster != nil {
		opts.OwnPorts = append(opts.OwnPorts, n.cluster.Ports()...)
		opts.Tell = func(finding []byte) error { return n.cluster.Tell(cluster.FloodFinding, finding) }
	}
	defer func() { packetpath.CloseFiles(opts.Chain) }()
	if err := n.takePackets(&opts); err != nil {
		return err
	}
	start := func() (err error) {
		n.packets, err = packetpath.Start(opts)
		return err
	}
	if err = n.opts.AtInterface(start); err == nil {
		n.onStop(n.packets.Close)
		n.plane.ControlFloods(n.packets.SwitchFloods)
		n.onStop(func() { n.plane.ControlFloods(nil) })
	}
	return err
}

// serve comes last: from here on, other goroutines read every part.
func (n *Node) serve() error {
	n.upgrading.Lock() // n.shared is not complete yet
	defer n.upgrading.Unlock()
	commands, err := control.Start(n.dir, n.controlRoutes())
	if err != nil {
		return err
	}
	n.onStop(commands.Close)
	n.onHandOver(commands)
	if err := n.takeQUIC(); err != nil {
		return err
	}
	if n.admin != nil {
		n.admin.Serve()
	}
	if n.dns != nil {
		n.dns.Serve()
	}
	if n.cluster != nil {
		n.cluster.Serve(n.clusterHandlers())
		n.onStop(n.cluster.Close) // again, so that it stops calling the other parts before they close
	}
	if err = n.server.Serve(n.plane.Certificates()); err == nil && n.balancer != nil {
		n.balancer.Serve()
	}
	return err
}

func (n *Node) controlRoutes() http.Handler {
	routes := http.NewServeMux()
	routes.Handle("GET "+control.StatusPath, control.StatusHandler(n.Status))
	routes.Handle("GET "+control.CapturePath, control.CaptureHandler(n.packets))
	routes.HandleFunc("POST "+control.UpgradePath, n.serveUpgrade)
	routes.Handle("POST "+control.DrainPath, control.DrainHandler(n.balancer))
	n.addSiteRoutes(routes)
	return routes
}
