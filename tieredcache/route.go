package tieredcache

import (
	"context"
	"hash/maphash"
	"maps"
	"slices"
	"time"

	"github.com/foreshore-go/foreshore/cache"
)

// triesPerTier is how many servers of a data centre are asked before it is passed over.
const triesPerTier = 2

// Route is where a site's misses go.
type Route struct {
	Site string
	// Upper and Fallback are data centres. Either may be empty.
	Upper, Fallback string
	// Latency is the upper tier's median connect time when it was last looked at, or zero if it was set by hand.
	Latency time.Duration
}

// Stats describes the tiers as this server knows them. The counters are in [cache.Cache.Stats].
type Stats struct {
	// Routes has one for each origin, in order of site.
	Routes []Route
}

// Stats returns the current routes.
func (t *Tiers) Stats() Stats {
	var stats Stats
	for _, site := range slices.Sorted(maps.Keys(t.origins.Load().bySite)) {
		stats.Routes = append(stats.Routes, t.route(site))
	}
	return stats
}

func (t *Tiers) route(site string) Route {
	o := t.origins.Load().bySite[site]
	if o.Upper != "" {
		return Route{Site: site, Upper: o.Upper, Fallback: o.Fallback}
	}
	choice := t.plan.Load().Choices[o.Address]
	return Route{Site: site, Upper: choice.Upper, Fallback: choice.Fallback, Latency: choice.Latency}
}

func (t *Tiers) parents(site, key string) (parents []cache.Parent) {
	top, route := t.topology.Load(), t.route(site)
	here, spread := top.self.DataCentre, maphash.String(t.seed, key)>>1
	add := func(dataCentre string, regional bool) {
		servers := top.dataCentres[dataCentre]
		for i := range uint64(min(len(servers), triesPerTier)) {
			parents = append(parents, cache.Parent{URL: servers[(spread+i)%uint64(len(servers))].URL, Regional: regional})
		}
	}
	if route.Upper == "" || route.Upper == here {
		return nil
	}
	if regional := top.self.Regional; regional != here && regional != route.Upper && here != route.Fallback && !top.regionals[here] {
		add(regional, true)
	}
	if add(route.Upper, false); route.Fallback != here {
		add(route.Fallback, false)
	}
	return parents
}

// Purge is [cache.Cache.Purge] for every server of every data centre: the site's upper tier and the
// reserve, then its fallback, then the regional tiers, then the rest. A [*cache.PurgeError] names the servers that it could not reach.
func (t *Tiers) Purge(ctx context.Context, p cache.Purge) (int, error) {
	top, route := t.topology.Load(), t.route(p.Site)
	var tiers [4][]cache.Peer
	for _, name := range top.names {
		rank := 3
		switch {
		case name == route.Upper:
			rank = 0
		case name == route.Fallback:
			rank = 1
		case top.regionals[name] && route.Upper != "":
			rank = 2
		}
		tiers[rank] = append(tiers[rank], top.dataCentres[name]...)
	}
	return t.cache.PurgeTiers(ctx, p, slices.DeleteFunc(tiers[:], func(tier []cache.Peer) bool { return len(tier) == 0 }))
}
