// Package site assembles the request path. It finds a request's site, runs that site's chain of
// handlers, and records the outcome.
package site

import (
	"cmp"
	"io"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/foreshore-go/foreshore/cache"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/bots"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/edgecode"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/origin"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/overload"
	"github.com/foreshore-go/foreshore/internal/clientip"
	"github.com/foreshore-go/foreshore/ratelimit"
	"github.com/foreshore-go/foreshore/waf"
)

// Options configures a Router.
type Options struct {
	// Node must have its defaults filled in.
	Node  config.Node
	Pool  *origin.Pool
	Cache *cache.Cache
	// RateLimits returns the table that all sites' limits share.
	RateLimits func() (*ratelimit.Table, error)
	// Without a Verifier no crawler is looked up, and without a Shedder no load is shed.
	Verifier *bots.Verifier
	Shedder  *overload.Shedder
	// Workers is needed if a site has one.
	Workers *edgecode.Host
	// LoopID names this node in CDN-Loop.
	LoopID string
	// AffinityKeys make the values of affinity cookies. There must be one if a site has such a cookie.
	AffinityKeys [][]byte
	// HTTPSPort is where redirects send clients.
	HTTPSPort int
	// AccessLog gets one Write for each request, and must not block. Nil turns it off.
	AccessLog io.Writer
	Logger    *slog.Logger

	// buffers only holds the bound on the bodies that all firewalls keep.
	buffers *waf.Firewall
	events  *recentEvents
}

// Router serves one set of sites at a time. It is safe for concurrent use.
type Router struct {
	opts Options
	set  atomic.Pointer[Set]
	// nowhere stands in for the site of a host that nobody claims.
	nowhere *Site
	// hasSites is closed by the first Swap.
	hasSites chan struct{}

	mu       sync.Mutex // guards the rest, and what sites have been switched to
	local    []Switch
	checks   sync.WaitGroup
	isClosed bool
}

// NewRouter returns a router that refuses every request until its first Swap.
func NewRouter(opts Options) (*Router, error) {
	rt := &Router{opts: opts, hasSites: make(chan struct{}), nowhere: &Site{selfSigned: selfSigner([]string{config.AnyHost}), counters: new(counters)}}
	rt.opts.events = new(recentEvents)
	var err error
	rt.opts.buffers, err = waf.New(waf.Options{Limits: waf.Limits{BufferedBytes: int(opts.Node.Limits.InspectedBodies)}})
	return rt, err
}

func (rt *Router) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	start, set := time.Now(), rt.set.Load()
	s := cmp.Or(set.find(r.Host), rt.nowhere)
	rec := &recorder{ResponseWriter: w, start: start}
	s.counters.active.Add(1)
	defer rt.record(s, rec, r, start) // deferred, since aborting a response is a panic

	switch {
	case set == nil:
		refuse(rec, unconfigured)
	case s == rt.nowhere:
		refuse(rec, unknownHost)
	case r.TLS != nil && r.TLS.ServerName != "" && cmp.Or(set.find(r.TLS.ServerName), s) != s:
		refuse(rec, misdirected)
	default:
		s.handler.ServeHTTP(rec, r)
	}
	rec.returned = true
}

func (rt *Router) record(s *Site, rec *recorder, r *http.Request, start time.Time) {
	elapsed, panicValue := time.Since(start), rec.answerPanic(recover())
	rec.settle(r, panicValue)
	if rt.opts.AccessLog != nil {
		entry := logEntry{start: start, elapsed: elapsed, site: s.name, client: clientip.Trusted(rt.opts.Node.TrustedProxies).Client(r), request: r, response: rec}
		entry.writeTo(rt.opts.AccessLog)
	}
	s.counters.add(r, rec, elapsed)
	s.observe(rec, elapsed)
	if s.counters.active.Add(-1); panicValue != nil {
		panic(panicValue)
	}
}

// SiteOf returns the name of the site that claims a host, or "".
func (rt *Router) SiteOf(host string) string {
	return cmp.Or(rt.set.Load().find(host), rt.nowhere).name
}
