package site

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/edgecode"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/origin"
	"github.com/foreshore-go/foreshore/internal/canonical"
	"github.com/foreshore-go/foreshore/internal/clientip"
)

const workerFailed origin.Cause = "worker"

const workerBlock = "worker"

// makeWorker takes the site's earlier version, which may be nil, and keeps its Worker if that has not changed.
func (s *Site) makeWorker(rt *Router, earlier *Site) (err error) {
	var previous *edgecode.Worker
	if earlier != nil {
		previous = earlier.worker
	}
	name := s.name // a Worker outlasts this version of the site, and must not hold on to it
	s.worker, err = rt.opts.Workers.Load(edgecode.Script{
		Site: name, Worker: s.config.Worker, ErrorPage: workerErrorPage,
		Route: func(host string) (http.Handler, bool) { return rt.routeFetch(name, host) },
	}, previous)
	if err != nil {
		return fmt.Errorf("%w: %w", errWorker, err)
	}
	return nil
}

var errWorker = errors.New("its Worker does not load")

// WorkerFault says why a site serves only an error page, if that is for want of its Worker.
func (rt *Router) WorkerFault() error {
	for _, m := range rt.set.Load().Members() {
		if errors.Is(m.Fault, errWorker) {
			return fmt.Errorf("site %s: %w", m.name, m.Fault)
		}
	}
	return nil
}

// scripted puts the Worker before next, which is the cache.
func (s *Site) scripted(trusted clientip.Trusted, next http.Handler) http.Handler {
	script := s.worker.Handler(s.fetching(next))
	s.fromWorker = s.guard(&block{name: workerBlock, depth: workerDepth}, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		v := &visit{host: r.Host}
		recorderUnder(w).visit = v
		script.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), visitKey{}, v)))
	}), nil)
	return stripClaims(trusted, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !s.forward(w, r) {
			s.fromWorker.ServeHTTP(w, r)
		}
	}))
}

// fetching takes the script's fetches to its own site, and a request that is passed on after an exception.
func (s *Site) fetching(next http.Handler) http.Handler {
	var named hostTable // empty unless the site takes any host
	if slices.Contains(s.hosts, config.AnyHost) {
		named = newHostTable(1)
		_ = named.add(s) // one site cannot clash
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		v := visitOf(r.Context())
		if named.catchAll != nil && named.findNamed(r.Host) == nil && canonical.Host(r.Host) != canonical.Host(v.host) {
			s.refuseStrayFetch(w, r, v)
			return
		}
		if recorderUnder(w) != nil { // only the visitor's own writer has one
			v.noteFailure()
		}
		serveAside(next, w, r, func(rec *recorder) { v.note(rec.outcome, rec.cause, rec.requestID) })
	})
}

// refuseStrayFetch keeps from the origin what a script meant for another server. Were it sent to the network
// instead, a visitor who named that server as the Host could have the origin answer in its place.
func (s *Site) refuseStrayFetch(w http.ResponseWriter, r *http.Request, v *visit) {
	if s.warnings.Allow() {
		s.logger.Warn(`the Worker of a site with the host "*" cannot fetch from the network: name the site's hosts`, "host", r.Host, "request_id", v.id())
	}
	v.note(notCached, workerFailed, v.id())
	writeErrorPage(w, http.StatusBadGateway, "This site takes any host, so its Worker cannot fetch from others.", v.id())
}

// forward reports whether another node has dealt with the request. A chain of Workers stays on one node, where
// its length is known, and so does a request that this node has been told to keep from the cache.
func (s *Site) forward(w http.ResponseWriter, r *http.Request) bool {
	if !s.worker.HasNeighbours() || r.Context().Value(chainedKey{}) != nil || s.cacheBlock.isOff.Load() {
		return false
	}
	rec := recorderUnder(w)
	rec.visit = &visit{isForwarded: true}
	forwarded, err := s.worker.Forward(w, r, s.Source)
	if err == nil {
		return forwarded
	}
	if rec.visit = nil; errors.Is(err, edgecode.ErrBadBody) {
		refuse(w, origin.BadRequest)
	} else if id := refuseFor(w, origin.Failure{Cause: workerFailed}); s.warnings.Allow() {
		s.logger.Warn("a request to the Worker failed", "error", err, "request_id", id)
	}
	return true
}

// ForwardedTo returns the handler of the requests that another node has passed through a site's rules, and will
// log and count. It returns nil unless this node serves the same source.
func (rt *Router) ForwardedTo(name string, source config.Hash) http.Handler {
	s := rt.set.Load().Site(name)
	if s == nil || s.worker == nil || s.Source != source {
		return nil
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		serveAside(s.fromWorker, w, r, func(rec *recorder) {
			w.Header().Set(edgecode.ReportField, fmt.Sprintf("%d %s %s", rec.outcome, rec.cause, rec.requestID))
		})
	})
}

// chainedKey marks the request of another site's Worker.
type chainedKey struct{}

// routeFetch says where a Worker's fetch goes. A site that takes any host gets only its own Worker's for those.
func (rt *Router) routeFetch(from, host string) (handler http.Handler, own bool) {
	set := rt.set.Load()
	switch s := set.find(host); {
	case s == nil:
		return nil, false
	case s.name == from:
		return nil, true
	case set.hosts.findNamed(host) == nil:
		return nil, false
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		rt.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), chainedKey{}, true)))
	}), false
}

func workerErrorPage(w http.ResponseWriter, r *http.Request, status int, message string) {
	v := visitOf(r.Context())
	v.noteFailure()
	writeErrorPage(w, status, message, v.id())
}

// RequestID returns the ID of the request that a Worker is handling, or "".
func RequestID(ctx context.Context) string {
	if v := visitOf(ctx); v != nil {
		return v.id()
	}
	return ""
}

// Warm starts loading the Worker of the site that a TLS handshake names, and returns at once.
func (rt *Router) Warm(serverName string) {
	if !rt.opts.Workers.IsStarted() {
		return
	}
	if s := rt.set.Load().find(serverName); s != nil && s.worker != nil {
		s.worker.Warm()
	}
}
