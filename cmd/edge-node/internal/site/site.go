package site

import (
	"cmp"
	"crypto/tls"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/foreshore-go/foreshore/cache"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/bots"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/edgecode"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/httpflood"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/origin"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/overload"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/upstream"
	"github.com/foreshore-go/foreshore/internal/canonical"
	"github.com/foreshore-go/foreshore/internal/clientip"
)

// Site is one version of a site, ready to serve.
type Site struct {
	// Source is zero for a site that was not read from one.
	Source config.Hash
	// Fault says why it serves only an error page, if it does.
	Fault error

	name   string
	hosts  []string
	config config.Site
	// sharedWAF keeps the original of a WAF that it has copied, for other sites to find.
	sharedWAF    *config.WAF
	handler      http.Handler
	fromWorker   http.Handler // the part of that chain that starts at the Worker
	certificates []tls.Certificate
	selfSigned   func() (*tls.Certificate, error)
	// counters pass from each version of a site to the next.
	counters *counters
	store    *cache.Site        // nil if it has no cache
	firewall *firewall          // nil if it has none
	balancer *upstream.Balancer // nil if there is one origin, and no more to say of it
	worker   *edgecode.Worker   // nil if it has none
	observer atomic.Pointer[Observer]
	logger   *slog.Logger
	// warnings keeps a dead origin from flooding the log.
	warnings *rate.Limiter

	floods *httpflood.Detector // nil if it is off
	share  *overload.Share     // nil if the node never sheds
	bots   bots.Detector
	limits []*limit

	floodBlock, shedBlock, botsBlock, wafBlock, limitBlock, cacheBlock, originBlock block

	// These need the router's lock.
	switches                []Switch
	isPrivate, isRegistered bool
}

// Name returns the site's name.
func (s *Site) Name() string { return s.name }

// Config returns what it was built from, which the caller must not change.
func (s *Site) Config() *config.Site { return &s.config }

func (rt *Router) newSite(c config.Site) *Site {
	s := &Site{
		name: c.Name, hosts: c.Hosts, config: c, selfSigned: selfSigner(c.Hosts), counters: new(counters), isPrivate: true,
		logger: rt.opts.Logger.With("site", c.Name), warnings: rate.NewLimiter(rate.Every(10*time.Second), 3),
	}
	if earlier := rt.set.Load().Site(c.Name); earlier != nil {
		s.counters = earlier.counters
	}
	return s
}

// Broken returns a site that keeps its hosts from any other, and serves only an error page.
func (rt *Router) Broken(name string, hosts []string, fault error) *Site {
	s := rt.newSite(config.Site{Name: name, Hosts: hosts, Cache: config.Cache{Off: true}})
	s.Fault, s.handler = fault, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { refuse(w, unconfigured) })
	return s
}

// Build loads a site's certificates and builds its chain. Nothing changes until a set with it is swapped in.
func (rt *Router) Build(c config.Site) (*Site, error) {
	c = c.WithDefaults()
	s, opts := rt.newSite(c), &rt.opts
	earlier := rt.set.Load().Site(c.Name)
	if err := cmp.Or(s.loadCertificates(c.Certificates), s.makeDefences(opts, earlier), s.makeLimits(opts)); err != nil {
		return nil, err
	}
	s.makeDetector(opts, earlier)

	// The chain is built from the origin outwards.
	var err error
	if s.handler, err = s.makeOrigins(opts, earlier); err != nil {
		return nil, err
	}
	s.originBlock = block{name: originBlock, depth: originDepth}
	s.handler = s.guard(&s.originBlock, s.watchingOrigin(s.handler), nil)
	if !c.Cache.Off {
		if s.store, err = opts.Cache.NewSite(cache.SiteOptions{Name: c.Name, Policy: cachePolicy(c.Cache, opts.LoopID), Private: true}); err != nil {
			return nil, err
		}
		s.cacheBlock = block{name: CacheBlock, depth: cacheDepth, failsOpen: !c.OnPanic.FailCache}
		s.handler = s.guard(&s.cacheBlock, s.store.Handler(s.handler), s.handler)
	}
	s.handler = stripClaims(opts.Node.TrustedProxies, s.pinning(s.handler))
	if c.Worker != nil {
		if err := s.makeWorker(rt, earlier); err != nil {
			return nil, err
		}
		s.handler = s.scripted(opts.Node.TrustedProxies, s.handler)
	}
	if c.WAF == nil {
		s.handler = s.limited(s.handler)
	} else {
		s.wafBlock = block{name: WAFBlock, depth: wafDepth, failsOpen: c.OnPanic.PassWAF || c.WAF.FailOpen}
		if s.firewall, err = s.newFirewall(opts); err != nil {
			return nil, err
		}
		s.handler = s.inspectedAndLimited(s.handler)
	}
	if c.Bots != nil {
		s.handler = s.assessing(s.handler)
	}
	s.handler = limitBody(c.MaxBodySize, s.handler)
	if c.RedirectToHTTPS {
		s.handler = redirectToHTTPS(opts, s.handler)
	}
	s.handler = s.defended(s.handler)
	return s, nil
}

func limitBody(limit int64, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength > limit {
			refuse(w, origin.BodyTooLarge)
			return
		}
		if r.ContentLength < 0 {
			r.Body = http.MaxBytesReader(nil, r.Body, limit) // no writer: it is read on another goroutine
		}
		next.ServeHTTP(w, r)
	})
}

func redirectToHTTPS(opts *Options, next http.Handler) http.Handler {
	port := ""
	if opts.HTTPSPort != 443 {
		port = ":" + strconv.Itoa(opts.HTTPSPort)
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if clientip.Trusted(opts.Node.TrustedProxies).Scheme(r) == "https" {
			next.ServeHTTP(w, r)
			return
		}
		host, target := canonical.Host(r.Host), origin.Target(r)
		if host == "" || target[0] != '/' {
			refuse(w, origin.BadRequest)
			return
		}
		if strings.Contains(host, ":") {
			host = "[" + host + "]"
		}
		w.Header().Set("Location", "https://"+host+port+target)
		w.WriteHeader(http.StatusPermanentRedirect)
	})
}
