package site

import (
	"crypto/tls"
	"fmt"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/foreshore-go/foreshore/cache"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/origin"
	"github.com/foreshore-go/foreshore/internal/canonical"
	"github.com/foreshore-go/foreshore/internal/clientip"
)

type site struct {
	name         string
	hosts        []string
	handler      http.Handler
	certificates []tls.Certificate
	selfSigned   func() (*tls.Certificate, error)
	counters     counters
	cached       bool
	firewall     *firewall // nil if it has none
	logger       *slog.Logger
	// warnings keeps a dead origin from flooding the log.
	warnings *rate.Limiter
}

func newSite(c config.Site, opts *Options) (*site, error) {
	if len(c.Origins) != 1 {
		return nil, fmt.Errorf("has %d origins: give it one", len(c.Origins))
	}
	s := &site{
		name:       c.Name,
		hosts:      c.Hosts,
		selfSigned: selfSigner(c.Hosts),
		logger:     opts.Logger.With("site", c.Name),
		warnings:   rate.NewLimiter(rate.Every(10*time.Second), 3),
	}
	if err := s.loadCertificates(c.Certificates); err != nil {
		return nil, err
	}

	// The chain is built from the origin outwards.
	s.handler = opts.Pool.Proxy(origin.Options{
		URL:             c.Origins[0].URL,
		HostHeader:      c.Origins[0].HostHeader,
		MaxConnections:  c.Origins[0].MaxConnections,
		ConnectTimeout:  c.Timeouts.Connect,
		ResponseTimeout: c.Timeouts.Response,
		StreamTimeout:   c.Timeouts.Stream,
		TrustedProxies:  opts.Node.TrustedProxies,
		LoopID:          opts.LoopID,
		OnFailure:       s.onFailure,
	})
	if s.cached = !c.Cache.Off; s.cached {
		cached, err := opts.Cache.NewSite(cache.SiteOptions{Name: c.Name, Policy: cachePolicy(c.Cache, opts.LoopID)})
		if err != nil {
			return nil, err
		}
		s.handler = cached.Handler(s.handler)
	}
	s.handler = stripClaims(opts.Node.TrustedProxies, s.handler)
	if c.WAF != nil {
		var err error
		if s.firewall, err = newFirewall(c.WAF, opts, s.logger); err != nil {
			return nil, err
		}
		s.handler = s.firewall.handler(s.handler)
	}
	s.handler = limitBody(c.MaxBodySize, s.handler)
	if c.RedirectToHTTPS {
		s.handler = redirectToHTTPS(opts, s.handler)
	}
	return s, nil
}

func (s *site) onFailure(w http.ResponseWriter, failure origin.Failure, begun bool) {
	if failure.Err != nil && s.warnings.Allow() {
		s.logger.Warn("a request to the origin failed", "cause", failure.Cause, "error", failure.Err)
	}
	if begun {
		noteFailure(w, failure.Cause)
	} else {
		refuse(w, failure.Cause)
	}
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
