package node

import (
	"fmt"
	"net/http"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/caching"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/cluster"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/control"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/origin"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/site"
)

// sitePath holds the parts that follow the sites' configuration.
type sitePath struct {
	pool   *origin.Pool
	cache  *caching.Cache
	router *site.Router
}

func (n *Node) openCache() (err error) {
	n.cache, err = caching.Open(caching.Options{
		Node: n.config.Node, Sites: n.config.Sites, DefaultDir: n.dir.File("cache"), Cluster: n.cluster, Dial: n.opts.Origins.Dial, Logger: n.opts.Logger,
	})
	if err == nil {
		n.onStop(n.cache.Close)
	}
	return err
}

func (n *Node) buildSites() (err error) {
	n.pool = origin.NewPool(n.opts.Origins)
	n.onStop(n.pool.Close)
	loopKey := n.identity.Key("cdn-loop")
	opts := site.Options{
		Sites:     n.config.Sites,
		Pool:      n.pool,
		Cache:     n.cache.Cache(),
		Node:      n.config.Node,
		LoopID:    fmt.Sprintf("foreshore-%x", loopKey[:6]),
		HTTPSPort: n.server.PublicHTTPSPort(),
		Logger:    n.opts.Logger,
	}
	if n.accessLog != nil {
		opts.AccessLog = n.accessLog
	}
	n.router, err = site.NewRouter(opts)
	return err
}

func (n *Node) hear(topic cluster.Topic, message []byte) {
	if topic == cluster.FloodFinding && n.packets != nil {
		n.packets.Hear(message)
	}
}

func (n *Node) clusterHandlers() cluster.Handlers {
	return cluster.Handlers{Peers: n.cache.PeerHandler(), OnChange: n.cache.SetMembers, OnRumour: n.hear}
}

func (n *Node) addSiteRoutes(routes *http.ServeMux) {
	routes.Handle("POST "+control.PurgePath, control.PurgeHandler(n.cache, n.router.SiteOf))
}
