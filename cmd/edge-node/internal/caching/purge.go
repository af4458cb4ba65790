package caching

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/foreshore-go/foreshore/cache"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
	"github.com/foreshore-go/foreshore/internal/cachekey"
)

// Purge is an operator's. If Site is empty, each URL, prefix and host goes to the site that claims it.
type Purge struct {
	Site       string   `json:"site,omitempty"`
	URLs       []string `json:"urls,omitempty"`
	Prefixes   []string `json:"prefixes,omitempty"`
	Hosts      []string `json:"hosts,omitempty"`
	Tags       []string `json:"tags,omitempty"`
	Everything bool     `json:"everything,omitempty"`
}

// PurgeResult says how far a purge got.
type PurgeResult struct {
	// Purged counts the responses that all nodes held.
	Purged int `json:"purged"`
	// Nodes counts those that were asked.
	Nodes int `json:"nodes"`
	// Unreached has the cause for each node that may still hold some.
	Unreached map[string]string `json:"unreached"`
	// ReserveError is why the reserve may.
	ReserveError string `json:"reserve_error,omitempty"`
	// Logged says that nodes which were not reached will find the purge in the store. Away names those
	// of them that are not serving, and so are not among the unreached.
	Logged bool     `json:"logged"`
	Away   []string `json:"away,omitempty"`
	// LogError is why a node that was away could bring responses back.
	LogError string `json:"log_error,omitempty"`
}

// Divide checks a purge, and returns each site's part of it. siteOf returns the name of a host's site, or "".
func (c *Cache) Divide(p Purge, siteOf func(host string) string) ([]cache.Purge, error) {
	if err := (*cachekey.Purge)(&p).CheckSize(); err != nil {
		return nil, err
	}
	if _, err := cachekey.Compile(cachekey.Purge(p)); err != nil {
		return nil, err
	}
	if sites := *c.sites.Load(); p.Site == "" && len(sites) == 1 {
		p.Site = sites[0].Name
	} else if p.Site != "" && !slices.ContainsFunc(sites, func(s *config.Site) bool { return s.Name == p.Site }) {
		return nil, fmt.Errorf("there is no site %q", p.Site)
	}
	bySite := map[string]cache.Purge{}
	if len(p.Tags) > 0 || p.Everything {
		if p.Site == "" {
			return nil, errors.New("tags and --everything belong to one site: name it with --site")
		}
		bySite[p.Site] = cache.Purge{Site: p.Site, Tags: p.Tags, Everything: p.Everything}
	}
	for kind, items := range [][]string{p.URLs, p.Prefixes, p.Hosts} {
		for _, item := range items {
			_, host, _, isURL := cachekey.SplitURL(item)
			if !isURL {
				host = item
			}
			site := siteOf(host)
			if site == "" {
				return nil, fmt.Errorf("no site has the host %q", host)
			} else if p.Site != "" && site != p.Site {
				return nil, fmt.Errorf("the host %q belongs to the site %s, not %s", host, site, p.Site)
			}
			part := bySite[site]
			list := []*[]string{&part.URLs, &part.Prefixes, &part.Hosts}[kind]
			part.Site, *list = site, append(*list, item)
			bySite[site] = part
		}
	}
	return slices.Collect(maps.Values(bySite)), nil
}

// Purge carries out what Divide returned, on every node and in the reserve.
func (c *Cache) Purge(ctx context.Context, parts []cache.Purge) PurgeResult {
	result := PurgeResult{Nodes: 1, Unreached: map[string]string{}}
	if c.opts.Cluster != nil {
		result.Nodes, result.Unreached = len(c.opts.Cluster.Members()), c.opts.Cluster.Absent()
	}
	for _, part := range parts {
		count, err := c.Tiers.Purge(ctx, part)
		result.Purged += count
		if failure, ok := errors.AsType[*cache.PurgeError](err); ok {
			for name, cause := range failure.Unreached {
				result.Unreached[name] = cause.Error()
			}
			if failure.Reserve != nil {
				result.ReserveError = strings.TrimPrefix(failure.Reserve.Error(), "reserve: ")
			}
		} else if err != nil {
			result.Unreached[c.opts.Node.Name] = err.Error()
		}
	}
	return result
}
