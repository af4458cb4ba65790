// Package node starts and stops the parts of an edge node.
package node

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/admin"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/authdns"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/balancing"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/cluster"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/control"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/datadir"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/handover"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/logsink"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/origin"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/packetpath"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/plane"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/server"
)

// Options is what a node takes from its process, and not from its configuration.
type Options struct {
	// Logger gets the node's own messages, some from requests, so it should not block. Nil discards them.
	Logger *slog.Logger
	// Stdout is where an access log of "stdout" goes. Nil means os.Stdout.
	Stdout io.Writer
	// Origins says how origins are reached. They are dialled on any goroutine, so a node that was
	// started inside a network namespace needs a Dial that enters it.
	Origins origin.PoolOptions
	// AtInterface runs a function in the network namespace that has the node's interface. Nil means the caller's.
	AtInterface func(func() error) error
	// Process lets the node take over from another process, and hand over to one. Nil does neither.
	Process *handover.Process
}

// Node is a running edge node. It is safe for concurrent use.
type Node struct {
	config  config.Config
	opts    Options
	started time.Time

	dir       *datadir.Dir
	identity  datadir.Identity
	accessLog *logsink.Sink // nil when off
	server    *server.Server
	cluster   *cluster.Cluster // nil when alone
	dns       *authdns.Server  // nil when off
	sitePath
	admin    *admin.Server       // nil when off
	packets  *packetpath.Path    // nil without an interface
	balancer *balancing.Balancer // nil when off

	closers  []func() // run last to first, once the requests have ended
	shared   []sharedPart
	stopping atomic.Bool
	stopOnce sync.Once
	succession
}

// Start opens every listener on the calling goroutine and returns a node that is serving.
// If it fails, it leaves nothing open.
func Start(c config.Config, opts Options) (*Node, error) {
	opts.Logger = cmp.Or(opts.Logger, slog.New(slog.DiscardHandler))
	if opts.Stdout == nil {
		opts.Stdout = os.Stdout
	}
	if opts.AtInterface == nil {
		opts.AtInterface = func(f func() error) error { return f() }
	}
	// An upgrade is watched by someone, and the process before it goes on serving if it fails.
	if c.SitesFault != nil && (opts.Process.IsSuccessor() || !plane.LastStartedFrom(&c)) {
		return nil, c.SitesFault
	}
	n := &Node{config: c.WithDefaults(), opts: opts, started: time.Now()}
	n.prepareUpgrades()
	for _, step := range []func() error{
		n.openDataDir, n.openAccessLog, n.listen, n.listenDNS, n.listenToCluster, n.openCache, n.startDefences, n.buildSites, n.listenAdmin, n.filterPackets, n.balance, n.serve,
	} {
		if err := step(); err != nil {
			n.Close()
			return nil, err
		}
	}
	return n, nil
}

// Listeners returns the bound addresses, with the ports that were picked for port 0.
func (n *Node) Listeners() control.Listeners {
	listeners := control.Listeners{HTTP: n.server.HTTPAddr(), HTTPS: n.server.HTTPSAddr()}
	if n.admin != nil {
		listeners.Admin = n.admin.Addr()
	}
	if n.dns != nil {
		listeners.DNS = n.dns.Addr()
	}
	return listeners
}

// CacheBytes returns the memory that the cache takes.
func (n *Node) CacheBytes() int64 { return n.cache.Cache().Stats().MemoryBytes }

// Shutdown stops accepting, and lets requests finish until the configured timeout or the end of ctx.
// Status and metrics answer until then, unless the node was replaced. Later calls only wait for the first.
func (n *Node) Shutdown(ctx context.Context) {
	n.stopOnce.Do(func() {
		n.stopping.Store(true)
		n.endUpgrades()
		ctx, cancel := context.WithTimeout(ctx, n.config.Node.Timeouts.Shutdown)
		defer cancel()
		if n.plane != nil {
			n.plane.Certificates().StopOrdering()
		}
		if n.balancer != nil {
			n.balancer.Withdraw(ctx)
		}
		var leaving sync.WaitGroup
		if n.cluster != nil {
			leaving.Go(func() { n.cluster.Leave(ctx) })
		}
		if n.isReplaced() {
			leaving.Go(func() { n.retireDNS(ctx) })
			if n.admin != nil {
				n.admin.Retire()
			}
			// The other half is for a request that comes at the last moment.
			n.server.Retire(ctx, n.config.Node.Timeouts.Shutdown/2)
		}
		if n.server != nil {
			if cut := n.server.Shutdown(ctx); cut > 0 {
				n.opts.Logger.Warn("cut off requests that had not finished", "requests", cut)
			}
		}
		leaving.Wait()
		n.workers.Drain(ctx)
		for _, closePart := range slices.Backward(n.closers) {
			closePart()
		}
	})
}

// Close stops the node without waiting for requests.
func (n *Node) Close() {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	n.Shutdown(ctx)
}
