package site

import (
	"net/http"
	"time"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/httpflood"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/origin"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/overload"
)

const (
	flooding   origin.Cause = "flood"
	overloaded origin.Cause = "overload"
)

// makeDefences takes the site's earlier version, which may be nil, and goes on with its baseline, rules and share.
func (s *Site) makeDefences(opts *Options, earlier *Site) (err error) {
	floods := s.config.Floods.Options()
	if floods.Logger = s.logger; earlier != nil {
		floods.Previous, s.share = earlier.floods, earlier.share
	}
	if s.share == nil && opts.Shedder != nil {
		s.share = opts.Shedder.NewShare()
	}
	if s.config.Floods.Mode != config.Off {
		s.floods, err = httpflood.New(floods)
	}
	s.floodBlock = block{name: HTTPFloodsBlock, depth: floodDepth, failsOpen: true}
	s.shedBlock = block{name: SheddingBlock, depth: shedDepth, failsOpen: true}
	return err
}

// watchingOrigin holds the site to its part of the room to wait for origins, and tells the detector how the origin
// fares. Running out of room counts as struggling.
func (s *Site) watchingOrigin(proxy http.Handler) http.Handler {
	if s.share != nil {
		refused := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { refuse(w, overloaded) })
		proxy = unlessOff(&s.shedBlock.isOff, s.share.Origin(proxy, refused), proxy)
	}
	if s.floods != nil {
		proxy = unlessOff(&s.floodBlock.isOff, s.floods.Origin(proxy), proxy)
	}
	return proxy
}

// defended stops floods before it sheds, so that they do not use up the site's share.
func (s *Site) defended(next http.Handler) http.Handler {
	if s.share != nil {
		next = s.guard(&s.shedBlock, s.shedding(next), next)
	}
	if s.floods != nil {
		next = s.guard(&s.floodBlock, s.stoppingFloods(next), next)
	}
	return next
}

func (s *Site) shedding(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.share.Admit(recorderUnder(w).start) {
			next.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Retry-After", overload.RetryAfter)
		refuse(w, overloaded)
	})
}

func (s *Site) stoppingFloods(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		rec := recorderUnder(w)
		verdict := s.floods.Check(r, rec.start)
		if !verdict.Refuse {
			rec.simulated = verdict.Rule
			next.ServeHTTP(w, r)
			return
		}
		rec.rule = verdict.Rule
		w.Header().Set("Retry-After", httpflood.RetryAfter)
		refuse(w, flooding)
	})
}

func (s *Site) floodStats() *httpflood.Stats {
	if s.floods == nil {
		return nil
	}
	return new(s.floods.Stats(time.Now()))
}

// FloodRule is one site's rule against an HTTP flood.
type FloodRule struct {
	Site    string `json:"site"`
	LogOnly bool   `json:"log_only"`
	httpflood.Rule
}

// FloodRules returns the rules in force at all sites. It is much cheaper than Stats.
func (rt *Router) FloodRules(now time.Time) (rules []FloodRule) {
	for _, m := range rt.set.Load().Members() {
		if m.floods == nil {
			continue
		}
		stats := m.floods.Stats(now)
		for _, rule := range stats.Rules {
			rules = append(rules, FloodRule{m.name, stats.LogOnly, rule})
		}
	}
	return rules
}
