// Package caching assembles the node's cache: its storage, its peers and tiers, and the reserve.
package caching

import (
	"cmp"
	"fmt"
	"log/slog"
	"sync/atomic"

	"github.com/foreshore-go/foreshore/cache"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/cluster"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/origin"
	"github.com/foreshore-go/foreshore/tieredcache"
	"github.com/foreshore-go/foreshore/tieredcache/reserve"
)

// Options configures a Cache.
type Options struct {
	// Node must have its defaults filled in.
	Node config.Node
	// DefaultDir is the disk's, unless the configuration names one.
	DefaultDir string
	// Cluster is nil for a node alone.
	Cluster *cluster.Cluster
	// Dial reaches origins, and may be nil.
	Dial   origin.DialFunc
	Logger *slog.Logger
}

// Cache is the node's. It is safe for concurrent use.
type Cache struct {
	*tieredcache.Tiers
	opts    Options
	sites   atomic.Pointer[[]*config.Site]
	reserve *reserve.Reserve // nil if there is none
}

// Open leaves nothing open if it fails.
func Open(opts Options) (_ *Cache, err error) {
	c, node, storage := &Cache{opts: opts}, &opts.Node, &opts.Node.Cache
	c.sites.Store(new([]*config.Site))
	local := cache.Options{
		MemoryBytes: storage.MemorySize, DiskBytes: storage.DiskSize, MaxObjectBytes: storage.MaxObjectSize,
		CollapseTimeout: storage.CollapseTimeout, PeerTimeout: storage.PeerTimeout, TrustedProxies: node.TrustedProxies, Logger: opts.Logger,
	}
	if storage.DiskSize > 0 {
		local.Dir, local.HoldDisk = cmp.Or(storage.Dir, opts.DefaultDir), true // until the purges are caught up with
	}
	if opts.Cluster != nil {
		local.Name, local.Transport = "foreshore-"+node.DataCentre, opts.Cluster.Transport()
		local.Secrets = cluster.Keys(node.Cluster.Secrets, "cache")
	}
	defer func() {
		if err != nil {
			c.Close()
			err = fmt.Errorf("node.cache: %w", err)
		}
	}()
	if storage.Reserve.Endpoint != "" {
		storage.Reserve.Logger = opts.Logger
		if c.reserve, err = reserve.New(storage.Reserve); err != nil {
			return nil, err
		}
		local.Reserve = c.reserve
	}
	c.Tiers, err = tieredcache.New(tieredcache.Options{
		Self: node.Name, Cache: local, Window: storage.TierWindow, Revisit: storage.TierRevisit, Dial: opts.Dial,
	})
	if err != nil {
		return nil, err
	}
	return c, nil
}

// SetSites follows the configuration.
func (c *Cache) SetSites(sites []*config.Site) {
	if c.sites.Store(&sites); c.opts.Cluster == nil {
		return
	}
	if err := c.SetOrigins(tieredOrigins(sites)); err != nil {
		c.opts.Logger.Error("the cache keeps its earlier tiers", "error", err)
	}
}

// Release frees the disk for another process.
func (c *Cache) Release() error { return c.Cache().Release() }

// Reclaim undoes Release.
func (c *Cache) Reclaim() error { return c.Cache().Reclaim() }

func tieredOrigins(sites []*config.Site) (origins []tieredcache.Origin) {
	for _, s := range sites {
		if !s.Cache.Off && !s.Cache.Untiered && len(s.Origins) > 0 {
			origins = append(origins, tieredcache.Origin{
				Site: s.Name, Address: origin.Address(s.Origins[0].URL), Upper: s.Cache.UpperTier, Fallback: s.Cache.FallbackTier,
			})
		}
	}
	return origins
}

// SetMembers follows the cluster.
func (c *Cache) SetMembers(members []cluster.Member) {
	var servers []tieredcache.Server
	for _, m := range members {
		servers = append(servers, tieredcache.Server{
			Name: m.Name, URL: "https://" + m.Peers.String(), Weight: m.Weight, DataCentre: m.DataCentre, Regional: m.RegionalTier,
		})
	}
	if err := c.SetServers(servers); err != nil {
		c.opts.Logger.Error("the cache keeps its earlier list of nodes", "error", err)
	}
}

// Close releases everything.
func (c *Cache) Close() {
	if c.Tiers != nil {
		_ = c.Tiers.Close() // these never fail
	}
	if c.reserve != nil {
		_ = c.reserve.Close()
	}
}
