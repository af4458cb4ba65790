package cache

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/foreshore-go/foreshore/cache/internal/wire"
	"github.com/foreshore-go/foreshore/internal/cachekey"
)

const maxConcurrentPurges = 64

// Purge selects responses of one site: all that match any item. It has at most 10,000 items, of 512 KiB together.
type Purge struct {
	// Site is the name of a [Site], or empty for that of [Cache.Handler]. A name that no site has selects nothing.
	Site string
	// URLs are absolute, and spelt as clients send them. Each covers both schemes and all variants.
	URLs []string
	// Prefixes are the starts of such URLs, such as "https://shop.example/images/". Unlike URLs,
	// they are not put through the policy: they match what its Target gave.
	Prefixes []string
	// Hosts are names, such as "shop.example". Each covers all ports.
	Hosts []string
	// Tags are matched, in any letter case, with those that the origin listed in Cache-Tag or Surrogate-Key.
	Tags []string
	// Everything selects the whole site.
	Everything bool
}

// PurgeError reports that a purge is incomplete. It is safe to repeat.
type PurgeError struct {
	// Unreached has the cause for each server, by name, that may still hold what was selected.
	Unreached map[string]error
	// Reserve is the reserve's failure, or nil.
	Reserve error
}

// Error names each server and the reserve, with the causes.
func (e *PurgeError) Error() string {
	var places []string
	for _, name := range slices.Sorted(maps.Keys(e.Unreached)) {
		places = append(places, fmt.Sprintf("server %q (%v)", name, e.Unreached[name]))
	}
	if e.Reserve != nil {
		places = append(places, fmt.Sprintf("the reserve (%v)", e.Reserve))
	}
	return "cache: the purge did not reach " + strings.Join(places, ", ")
}

// Unwrap returns the causes, for [errors.Is] and [errors.As].
func (e *PurgeError) Unwrap() []error {
	causes := slices.Collect(maps.Values(e.Unreached))
	if e.Reserve != nil {
		causes = append(causes, e.Reserve)
	}
	return causes
}

// Purge removes responses from this server, its peers and the reserve, and returns how many the servers
// held. Once it returns nil, no new request gets one of them, not even from a fetch that was in flight.
// The error is a [*PurgeError], unless p is invalid and nothing was done.
//
// A server that is not among the peers at the time is not purged, and keeps what it has if it comes back.
// URLs are looked up. For any other item, each server goes through its whole index.
func (c *Cache) Purge(ctx context.Context, p Purge) (int, error) {
	if set := c.peers.Load(); set != nil {
		return c.PurgeTiers(ctx, p, [][]Peer{set.peers})
	}
	return c.PurgeTiers(ctx, p, nil)
}

// PurgeHere is Purge for this server alone, as when it catches up with purges that it has missed.
func (c *Cache) PurgeHere(ctx context.Context, p Purge) (int, error) {
	selector, err := c.compile(ctx, &p)
	if err != nil {
		return 0, err
	}
	return c.purgeHere(selector)
}

func (c *Cache) compile(ctx context.Context, p *Purge) (*cachekey.Selector, error) {
	if c.closed.Load() {
		return nil, ErrClosed
	}
	if err := (*cachekey.Purge)(p).CheckSize(); err != nil {
		return nil, fmt.Errorf("cache: %w", err)
	}
	p.URLs = c.withKeyedURLs(ctx, *p)
	selector, err := cachekey.Compile(cachekey.Purge(*p))
	if err != nil {
		return nil, fmt.Errorf("cache: %w", err)
	}
	return selector, nil
}

// PurgeTiers is Purge for servers that fill from each other, as package tieredcache arranges them.
// Each tier is finished before the next begins, so list those nearest the origin first. This server
// is known by its name in SetPeers, and comes last if it is not listed.
func (c *Cache) PurgeTiers(ctx context.Context, p Purge, tiers [][]Peer) (int, error) {
	selector, err := c.compile(ctx, &p)
	if err != nil {
		return 0, err
	}
	run := purgeRun{cache: c, purge: p, selector: selector, failure: PurgeError{Unreached: map[string]error{}}}
	if set := c.peers.Load(); set != nil {
		run.self = set.self
	}
	if !slices.ContainsFunc(slices.Concat(tiers...), func(p Peer) bool { return p.Name == run.self }) {
		tiers = append(slices.Clip(tiers), []Peer{{Name: run.self}})
	}
	for _, tier := range tiers {
		run.round(ctx, tier)
		withReserve := run.purgeReserve(ctx)
		// Meanwhile a server may have copied from another, or from the reserve.
		if len(tier) > 1 || withReserve {
			run.round(ctx, tier)
		}
	}
	if len(run.failure.Unreached) > 0 || run.failure.Reserve != nil {
		return run.count, &run.failure
	}
	return run.count, nil
}

// withKeyedURLs adds the URLs that the site's policy rewrites those of the purge to.
func (c *Cache) withKeyedURLs(ctx context.Context, p Purge) []string {
	urls, site := slices.Clone(p.URLs), c.site(p.Site)
	for _, address := range p.URLs {
		if scheme, host, target, ok := cachekey.SplitURL(address); ok && site != nil {
			r := (&http.Request{URL: new(url.URL), Host: host, Header: http.Header{}}).WithContext(ctx)
			if keyed := site.keyedTarget(r, target); keyed != target && keyed[0] == '/' && cachekey.IsPlain(keyed) {
				urls = append(urls, scheme+"://"+host+keyed)
			}
		}
	}
	return urls
}

func (c *Cache) purgeHere(selector *cachekey.Selector) (int, error) {
	c.fills.purge(selector)
	return c.store.Purge(selector)
}

func (c *Cache) answerPurge(ctx context.Context, w http.ResponseWriter, request *wire.Request) {
	count := 0
	selector, err := cachekey.Compile(request.Purge)
	switch {
	case err != nil:
	case request.Op == wire.Purge:
		count, err = c.purgeHere(selector)
	case c.reserve != nil:
		err = c.reserve.Purge(ctx, Purge(request.Purge))
	}
	if c.reserve != nil {
		w.Header().Set("Has-Reserve", "1")
	}
	if w.Header().Set("Purged", strconv.Itoa(count)); err != nil {
		w.Header().Set("Failure", err.Error())
	}
}

type purgeRun struct {
	cache    *Cache
	self     string
	purge    Purge
	selector *cachekey.Selector

	mu      sync.Mutex
	count   int
	failure PurgeError
	// keeper is a server that has a reserve, if one has answered.
	keeper        *Peer
	reservePurged bool
}

// purgeReserve does so once, as soon as it is known that there is one, and then reports true.
func (r *purgeRun) purgeReserve(ctx context.Context) bool {
	switch {
	case r.reservePurged:
		return false
	case r.cache.reserve != nil:
		r.failure.Reserve = r.cache.reserve.Purge(ctx, r.purge)
	case r.keeper != nil:
		_, r.failure.Reserve = r.ask(ctx, *r.keeper, wire.PurgeReserve)
	default:
		return false
	}
	r.reservePurged = true
	return true
}

// round asks each server that has not failed yet, even one that is resting.
func (r *purgeRun) round(ctx context.Context, servers []Peer) {
	var all sync.WaitGroup
	slots := make(chan struct{}, maxConcurrentPurges)
	for _, server := range slices.DeleteFunc(slices.Clone(servers), func(p Peer) bool { return r.failure.Unreached[p.Name] != nil }) {
		slots <- struct{}{}
		all.Go(func() {
			defer func() { <-slots }()
			count, err := r.ask(ctx, server, wire.Purge)
			r.mu.Lock()
			defer r.mu.Unlock()
			if r.count += count; err != nil {
				r.failure.Unreached[server.Name] = err
			}
		})
	}
	all.Wait()
}

func (r *purgeRun) ask(ctx context.Context, server Peer, op wire.Op) (int, error) {
	if server.Name == r.self {
		return r.cache.purgeHere(r.selector)
	}
	answer := newHeadOnly()
	if err := r.cache.endpoint.Do(ctx, server.URL, wire.Request{Op: op, Purge: cachekey.Purge(r.purge)}, answer); err != nil {
		return 0, err
	}
	if answer.header.Get("Has-Reserve") != "" {
		r.mu.Lock()
		r.keeper = &server
		r.mu.Unlock()
	}
	count, err := strconv.Atoi(answer.header.Get("Purged"))
	if failure := answer.header.Get("Failure"); failure != "" {
		err = errors.New(failure)
	}
	return count, err
}
