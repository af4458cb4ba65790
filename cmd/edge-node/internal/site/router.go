// Package site assembles the request path. It finds a request's site, runs that site's chain of
// handlers, and records the outcome.
package site

import (
	"cmp"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"time"

	"github.com/foreshore-go/foreshore/cache"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/origin"
	"github.com/foreshore-go/foreshore/internal/clientip"
	"github.com/foreshore-go/foreshore/waf"
)

// Options configures a Router.
type Options struct {
	// Node and Sites must have their defaults filled in.
	Node  config.Node
	Sites []config.Site
	Pool  *origin.Pool
	Cache *cache.Cache
	// LoopID names this node in CDN-Loop.
	LoopID string
	// HTTPSPort is where redirects send clients.
	HTTPSPort int
	// AccessLog gets one Write for each request, and must not block. Nil turns it off.
	AccessLog io.Writer
	Logger    *slog.Logger

	// buffers only holds the bound on the bodies that all firewalls keep.
	buffers *waf.Firewall
}

// Router serves a fixed set of sites. It is safe for concurrent use.
type Router struct {
	opts  Options
	sites []*site
	hosts hostTable
	// nowhere stands in for the site of a host that nobody claims.
	nowhere *site
}

// NewRouter loads the sites' certificates and builds their chains.
func NewRouter(opts Options) (*Router, error) {
	rt := &Router{opts: opts, hosts: newHostTable(), nowhere: &site{selfSigned: selfSigner([]string{config.AnyHost})}}
	var err error
	if rt.opts.buffers, err = waf.New(waf.Options{Limits: waf.Limits{Buffered: int(opts.Node.Limits.InspectedBodies)}}); err != nil {
		return nil, err
	}
	for _, c := range opts.Sites {
		s, err := newSite(c, &rt.opts)
		if err != nil {
			return nil, fmt.Errorf("site %s: %w", c.Name, err)
		}
		rt.sites = append(rt.sites, s)
		rt.hosts.add(s)
	}
	return rt, nil
}

func (rt *Router) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	start := time.Now()
	s := cmp.Or(rt.hosts.find(r.Host), rt.nowhere)
	rec := &recorder{ResponseWriter: w, cached: s.cached}
	s.counters.active.Add(1)
	defer rt.record(s, rec, r, start) // deferred, since aborting a response is a panic

	switch {
	case s == rt.nowhere:
		refuse(rec, unknownHost)
	case r.TLS != nil && r.TLS.ServerName != "" && cmp.Or(rt.hosts.find(r.TLS.ServerName), s) != s:
		refuse(rec, misdirected)
	default:
		s.handler.ServeHTTP(rec, r)
	}
	rec.returned = true
}

func (rt *Router) record(s *site, rec *recorder, r *http.Request, start time.Time) {
	elapsed, panicValue := time.Since(start), recover()
	rec.settle(r, panicValue)
	if rt.opts.AccessLog != nil {
		entry := logEntry{start: start, elapsed: elapsed, site: s.name, client: clientip.Trusted(rt.opts.Node.TrustedProxies).Client(r), request: r, response: rec}
		entry.writeTo(rt.opts.AccessLog)
	}
	s.counters.add(r, rec, elapsed)
	if s.counters.active.Add(-1); panicValue != nil {
		panic(panicValue)
	}
}

// SiteOf returns the name of the site that claims a host, or "".
func (rt *Router) SiteOf(host string) string { return cmp.Or(rt.hosts.find(host), rt.nowhere).name }
