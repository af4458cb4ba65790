// Package balancing makes a node one of its data centre's layer-4 balancers. It joins the
// forwarder and the redirector to the conductor, and announces the VIPs while the node can serve.
package balancing

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"path"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"

	"github.com/foreshore-go/foreshore/bpf"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/anycast"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
	"github.com/foreshore-go/foreshore/daisychain"
	"github.com/foreshore-go/foreshore/forwarding"
	"github.com/foreshore-go/foreshore/forwarding/conductor"
	"github.com/foreshore-go/foreshore/forwarding/conductor/etcdstore"
)

// Ports are the ports to balance, by mode. Each mode is a traffic set, named after it.
type Ports map[forwarding.Mode][]uint16

// Options configure a Balancer. All are required.
type Options struct {
	Config           config.Balancing
	Name, DataCentre string
	Chain            *bpf.Chain
	// Secrets tag the tunnel's packets, and QUICSecrets read connection IDs.
	Secrets, QUICSecrets [][]byte
	Ports                Ports
	// File keeps the last tables.
	File string
	// Health is the node's own, and that of single modes.
	Health func() (conductor.Health, map[string]conductor.Health)
	// Dismiss is called again and again with true while a drain waits for clients, and with false when it is undone.
	Dismiss func(bool)
	// HasPredecessors reports whether an earlier process still has connections.
	HasPredecessors func() bool
	// Announce passes a message to the other nodes' Hear, and AnnounceSetup to their HearSetup.
	Announce, AnnounceSetup func([]byte)
	// Inherit has the last process Release, if there is one. The routers then start to count, so it is called late.
	Inherit func() (from Handover, isHeld bool, err error)
	Logger  *slog.Logger

	// beforeApply lets a test delay or spoil the tables.
	beforeApply func([]forwarding.TrafficSet)
}

// Balancer is safe for concurrent use, but for Serve, Release, Reclaim, Withdraw and Close among themselves.
type Balancer struct {
	opts      Options
	forwarder *forwarding.Forwarder
	etcd      *clientv3.Client
	store     conductor.Store
	conductor *conductor.Conductor
	speaker   *anycast.Speaker // nil without BGP
	setups    *comparison
	load      processorLoad
	isLocal   atomic.Bool
	quic      atomic.Int64
	inForce   atomic.Pointer[[]forwarding.TrafficSet]

	// These two are made afresh when a failed upgrade is taken back.
	redirector atomic.Pointer[daisychain.Redirector]
	agent      atomic.Pointer[conductor.Agent]

	stopRunning func()
	// lent is what Release returned, until Reclaim.
	lent                      *Handover
	hasWithdrawn, isSuccessor bool
}

// Start puts the last tables in force, if there are any. The others hear of this node at Serve.
func Start(opts Options) (*Balancer, error) {
	b := &Balancer{opts: opts, setups: newComparison(&opts), stopRunning: func() {}}
	if err := b.open(); err != nil {
		b.Close()
		return nil, fmt.Errorf("node.cluster.balancing: %w", err)
	}
	return b, nil
}

func (b *Balancer) open() (err error) {
	c := &b.opts.Config
	if len(b.opts.Ports) == 0 {
		return errors.New("no listener is on a fixed port of every address: write them as in https: \":443\"")
	}
	if err := checkOwn(b.opts.Chain.Interface(), c.Self.Addr); err != nil {
		return err
	}
	b.forwarder, err = forwarding.New(forwarding.Options{
		Chain: b.opts.Chain, Self: c.Self, Secrets: b.opts.Secrets, QUICSecrets: b.opts.QUICSecrets, Port: c.TunnelPort, ClientMTU: c.ClientMTU,
	})
	if err != nil {
		return err
	}
	if err := b.connect(); err != nil {
		return err
	}
	if err := b.attach(); err != nil {
		return err
	}
	from, isHeld, err := b.opts.Inherit()
	if b.isSuccessor = isHeld; err != nil {
		return err
	}
	if err := b.resume(from); err != nil || c.BGP == nil {
		return err
	}
	bgp := *c.BGP
	bgp.Restarting, bgp.Logger = isHeld, b.opts.Logger
	b.speaker, err = anycast.Start(bgp)
	return err
}

// connect does not wait for etcd, without which the node must still start.
func (b *Balancer) connect() (err error) {
	c := &b.opts.Config
	retries := backoff.DefaultConfig
	retries.BaseDelay, retries.MaxDelay = b.interval()/4, b.interval()
	b.etcd, err = clientv3.New(clientv3.Config{
		Endpoints: c.Etcd.Endpoints, TLS: c.Etcd.TLS, Logger: zap.NewNop(),
		DialKeepAliveTime: 10 * time.Second, DialKeepAliveTimeout: 3 * time.Second,
		DialOptions: []grpc.DialOption{grpc.WithConnectParams(grpc.ConnectParams{Backoff: retries, MinConnectTimeout: 3 * time.Second})},
	})
	if err != nil {
		return fmt.Errorf("etcd: %w", err)
	}
	lease := max(c.Planner.EvictAfter/2, 2*time.Second).Truncate(time.Second)
	if b.store, err = etcdstore.New(etcdstore.Options{Client: b.etcd, Prefix: path.Join(c.Etcd.Prefix, b.opts.DataCentre), Lease: lease}); err != nil {
		return err
	}
	b.conductor, err = conductor.New(conductor.Options{
		Store: b.store, Name: b.opts.Name, Buckets: c.Buckets, Planner: c.Planner, DeadAfter: c.DeadAfter, Loads: c.Loads, Logger: b.opts.Logger,
	})
	return err
}

func (b *Balancer) interval() time.Duration { return b.opts.Config.Planner.EvictAfter / 10 }

func (b *Balancer) attach() error {
	redirector, err := daisychain.Attach(daisychain.Options{Chain: b.opts.Chain, Logger: b.opts.Logger})
	if err != nil {
		return err
	}
	if old := b.redirector.Swap(redirector); old != nil {
		_ = old.Close() // it only closes descriptors
	}
	return nil
}

// resume puts this binary's forwarder in the chain, with the tables that any process last saved.
func (b *Balancer) resume(from Handover) error {
	count := func(set forwarding.TrafficSet) (map[int]int, error) { return b.redirector.Load().Count(set) }
	agent, err := conductor.NewAgent(conductor.AgentOptions{
		Store: b.store, Self: b.opts.Config.Self, Sets: b.sets(), Apply: b.apply, Count: count, Check: b.check, Route: b.route,
		File: b.opts.File, Resume: from.Routable, Interval: b.interval(), Logger: b.opts.Logger,
	})
	if err != nil {
		return err
	}
	agent.SetDraining(from.Draining)
	b.agent.Store(agent)
	return nil
}

func (b *Balancer) sets() (sets []forwarding.TrafficSet) {
	for mode := forwarding.TCP; mode <= forwarding.QUIC; mode++ {
		set := forwarding.TrafficSet{Name: mode.String(), Mode: mode, VIPs: b.opts.Config.VIPs}
		for _, port := range b.opts.Ports[mode] {
			set.Ports = append(set.Ports, forwarding.PortRange{First: port})
		}
		if set.Ports != nil {
			sets = append(sets, set)
		}
	}
	return sets
}

// apply accepts the VIPs only once it forwards them all. Before that it would reset others' connections.
func (b *Balancer) apply(sets []forwarding.TrafficSet) error {
	if b.opts.beforeApply != nil {
		b.opts.beforeApply(sets)
	}
	if err := b.forwarder.Set(sets); err != nil {
		return err
	}
	if b.inForce.Store(new(slices.Clone(sets))); len(sets) < len(b.opts.Ports) || b.isLocal.Load() {
		return nil
	}
	err := anycast.AddLocal(b.opts.Config.VIPs...)
	b.isLocal.Store(err == nil)
	return err
}

func (b *Balancer) check() conductor.Condition {
	health, services := b.opts.Health()
	return conductor.Condition{Load: b.load.read(time.Now()), Health: health, Services: services}
}

func (b *Balancer) route(isRoutable bool) {
	b.opts.Logger.Info("the router should send packets here", "now", isRoutable)
	if b.speaker != nil {
		b.speaker.SetAnnounced(isRoutable)
	}
}

// Serve starts reporting, standing for election and announcing, and returns.
func (b *Balancer) Serve() {
	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { b.agent.Load().Run(ctx) })
	running.Go(func() { b.tend(ctx) })
	if !b.opts.Config.NeverConducts {
		running.Go(func() { b.conductor.Run(ctx) })
	}
	b.stopRunning = func() {
		stop()
		running.Wait()
	}
}

// Close leaves the programs on the interface, where they go on passing other nodes' connections
// to them. Unless Withdraw came first, it tells nobody.
func (b *Balancer) Close() {
	b.stopRunning()
	if b.hasWithdrawn {
		b.leave()
	}
	if b.speaker != nil {
		if !b.hasWithdrawn && b.isSuccessor {
			b.speaker.Release() // a successor that gives up leaves the routes to its predecessor
		}
		_ = b.speaker.Close() // the routes then lapse
	}
	if b.etcd != nil {
		_ = b.etcd.Close() // these only close descriptors
	}
	if redirector := b.redirector.Load(); redirector != nil {
		_ = redirector.Close()
	}
	if b.forwarder != nil {
		_ = b.forwarder.Close()
	}
}

func (b *Balancer) leave() {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	// Without its local routes the node drops a late SYN, which is sent again, instead of refusing it.
	if err := errors.Join(b.agent.Load().Leave(ctx), anycast.RemoveLocal(b.opts.Config.VIPs...)); err != nil {
		b.opts.Logger.Warn("the other balancers will have to find out that this one has stopped", "error", err)
	}
}

func checkOwn(iface string, addr netip.Addr) error {
	addrs, err := net.InterfaceAddrs()
	for _, own := range addrs {
		if prefix, err := netip.ParsePrefix(own.String()); err == nil && prefix.Addr() == addr {
			return nil
		}
	}
	return cmp.Or(err, fmt.Errorf("this machine does not have the address %v: give the one at which the other nodes reach %s", addr, iface))
}
