package node

import (
	"fmt"
	"net/http"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/bots"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/caching"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/cluster"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/control"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/edgecode"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/limiting"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/origin"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/overload"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/plane"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/site"
)

// sitePath holds the parts that follow the sites' configuration.
type sitePath struct {
	pool     *origin.Pool
	cache    *caching.Cache
	router   *site.Router
	plane    *plane.Plane
	workers  *edgecode.Host
	limits   *limiting.Ledger
	verifier *bots.Verifier    // nil when off
	shedder  *overload.Shedder // nil when off
}

func (n *Node) openCache() (err error) {
	n.cache, err = caching.Open(caching.Options{
		Node: n.config.Node, DefaultDir: n.dir.File("cache"), Cluster: n.cluster, Dial: n.opts.Origins.Dial, Logger: n.opts.Logger,
	})
	if err == nil {
		n.onStop(n.cache.Close)
		n.onHandOver(n.cache)
	}
	return err
}

// startDefences starts what the sites share against bad traffic.
func (n *Node) startDefences() (err error) {
	c := &n.config.Node
	n.limits = limiting.New(limiting.Options{Node: c, Cluster: n.cluster, Logger: n.opts.Logger})
	n.onStop(n.limits.Close)
	if !c.ReverseDNS.Off {
		n.verifier = bots.NewVerifier(c.ReverseDNS.Server)
		n.onStop(n.verifier.Close)
	}
	if c.Overload.Off {
		return nil
	}
	opts := c.Overload.Options
	opts.Logger = n.opts.Logger
	if n.shedder, err = overload.New(opts); err == nil {
		n.onStop(n.shedder.Close)
	}
	return err
}

func (n *Node) hostWorkers() {
	opts := edgecode.Options{Node: &n.config.Node, RequestID: site.RequestID, Logger: n.opts.Logger}
	if n.cluster != nil {
		opts.Peers = n.cluster.Transport()
	}
	n.workers = edgecode.NewHost(opts)
	n.onStop(n.workers.Close)
}

func (n *Node) buildSites() (err error) {
	n.pool = origin.NewPool(n.opts.Origins)
	n.onStop(n.pool.Close)
	n.hostWorkers()
	loopKey := n.identity.Key("cdn-loop")
	opts := site.Options{
		Pool:       n.pool,
		Cache:      n.cache.Cache(),
		RateLimits: n.limits.Table,
		Verifier:   n.verifier,
		Shedder:    n.shedder,
		Workers:    n.workers,
		Node:       n.config.Node,
		LoopID:     fmt.Sprintf("foreshore-%x", loopKey[:6]),
		HTTPSPort:  n.server.PublicHTTPSPort(),
		Logger:     n.opts.Logger,
	}
	if opts.AffinityKeys = cluster.Keys(n.config.Node.Cluster.Secrets, "affinity"); len(opts.AffinityKeys) == 0 {
		own := n.identity.Key("affinity")
		opts.AffinityKeys = [][]byte{own[:]}
	}
	if n.accessLog != nil {
		opts.AccessLog = n.accessLog
	}
	if n.router, err = site.NewRouter(opts); err != nil {
		return err
	}
	n.onStop(n.router.Close)
	for _, s := range n.config.Sites {
		if s.Bots != nil && s.Bots.Fault != nil {
			n.opts.Logger.Error("the feature file is ignored", "site", s.Name, "error", s.Bots.Fault)
		}
	}
	n.plane, err = plane.Open(plane.Options{
		HTTP: n.server.HTTPAddr(), HTTPS: n.server.HTTPSAddr(),
		Config: n.config, Dir: n.dir, Cluster: n.cluster, Router: n.router, DNS: n.dns, Cache: n.cache, Logger: n.opts.Logger,
	})
	if err == nil {
		n.onStop(n.plane.Close)
		n.onHandOver(n.plane)
	}
	// A successor knows the others already. Its cache must not go to origins for their keys while it builds the ring.
	if err == nil && n.cluster != nil {
		n.setMembers(n.cluster.Members())
	}
	// Any other node serves the sites that it can, but a successor would replace one that serves them all.
	if err == nil && n.opts.Process.IsSuccessor() {
		return n.router.WorkerFault()
	}
	return err
}

func (n *Node) hear(topic cluster.Topic, message []byte) {
	if topic == cluster.FloodFinding && n.packets != nil {
		n.packets.Hear(message)
	} else if topic == cluster.NewRoot {
		n.plane.HearOfRoot(message)
	}
}

func (n *Node) clusterHandlers() cluster.Handlers {
	return cluster.Handlers{
		Peers:    n.plane.PeerHandler(edgecode.PeerHandler(n.router.ForwardedTo, n.cache.PeerHandler())),
		OnRumour: n.hear,
		OnBulletin: func(topic cluster.Topic, message []byte) {
			switch {
			case topic == cluster.RateCounts:
				n.limits.Hear(message)
			case topic == cluster.TableSerial && n.balancer != nil:
				n.balancer.Hear(message)
			case topic == cluster.BalancerSetup && n.balancer != nil:
				n.balancer.HearSetup(message)
			}
		},
		OnChange: n.setMembers,
	}
}

func (n *Node) setMembers(members []cluster.Member) {
	n.plane.SetMembers(members)
	n.cache.SetMembers(members)
	n.workers.SetMembers(members)
}

func (n *Node) addSiteRoutes(routes *http.ServeMux) {
	routes.Handle("POST "+control.PurgePath, control.PurgeHandler(n.cache, n.plane, n.router.SiteOf))
	n.plane.AddRoutes(routes)
}
