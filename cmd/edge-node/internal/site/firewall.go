package site

import (
	"context"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/time/rate"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/origin"
	"github.com/foreshore-go/foreshore/waf"
)

const blockedByFirewall origin.Cause = "firewall"

// A site may log so many events a second, and at once.
const eventRate, eventBurst = 10, 100

type firewall struct {
	*waf.Firewall
	// blockers has the rule that blocked each request, until that is recorded.
	blockers sync.Map
	unlogged atomic.Uint64
}

// panicLimit is the ID under which the firewall reports a panic that it has contained itself.
const panicLimit = "limit:panic"

func (s *Site) newFirewall(opts *Options) (f *firewall, err error) {
	f = &firewall{}
	kept := rate.NewLimiter(eventRate, eventBurst)
	if s.config.OnPanic.PassWAF {
		passing := *s.config.WAF
		passing.Disabled = append(slices.Clip(passing.Disabled), panicLimit)
		s.config.WAF, s.sharedWAF = &passing, s.config.WAF
	}
	f.Firewall, err = s.config.WAF.New(&opts.Node, waf.Options{
		BuffersOf: opts.buffers,
		LookupBot: s.lookUpBot,
		Logger:    slog.New(&throttle{s.logger.Handler(), rate.NewLimiter(eventRate, eventBurst), &f.unlogged}),
		OnEvent: func(r *http.Request, event waf.Event) {
			if event.Rule == panicLimit {
				s.counters.notePanic(WAFBlock)
			}
			if event.Action == waf.Block && !event.Simulated {
				f.blockers.LoadOrStore(r, event.Rule)
			}
			if (event.Action == waf.Block || event.Action == waf.Log) && kept.Allow() {
				opts.events.add(newFirewallEvent(s.name, opts.Node.TrustedProxies, r, &event))
			}
		},
	})
	return f, err
}

// inspectedAndLimited puts the rate limits after the site's own rules, and before the OWASP rules.
func (s *Site) inspectedAndLimited(next http.Handler) http.Handler {
	f, rules := s.firewall, s.config.WAF
	switch limited := s.limited(next); {
	case len(s.limits) == 0 || rules.OwnRules > 0 && len(rules.Rulesets) == 1:
		return s.guard(&s.wafBlock, f.recording(f.Handler(limited)), limited)
	case rules.OwnRules == 0:
		return s.limited(s.guard(&s.wafBlock, f.recording(f.Handler(next)), next))
	default:
		// A panic in the second half is the firewall's, and must not be passed over as the limits' would be.
		secondHalf := &block{name: WAFBlock, depth: owaspDepth}
		between := func(rest http.Handler) http.Handler { return s.limited(s.guard(secondHalf, rest, nil)) }
		return s.guard(&s.wafBlock, f.recording(f.HandlerWith(1, between, next)), limited)
	}
}

// recording notes which rule blocked a request.
func (f *firewall) recording(inspect http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer func() {
			if rule, blocked := f.blockers.LoadAndDelete(r); blocked {
				if rec := recorderUnder(w); rec != nil {
					rec.cause, rec.rule = blockedByFirewall, rule.(string)
				}
			}
		}()
		inspect.ServeHTTP(w, r)
	})
}

func (f *firewall) hasRule(id string) bool {
	return slices.ContainsFunc(f.Stats().Rules, func(rule waf.RuleStats) bool { return rule.ID == id })
}

// throttle keeps an attack from flooding the log.
type throttle struct {
	slog.Handler
	limiter *rate.Limiter
	dropped *atomic.Uint64
}

func (t *throttle) Handle(ctx context.Context, record slog.Record) error {
	if !t.limiter.Allow() {
		t.dropped.Add(1)
		return nil
	}
	return t.Handler.Handle(ctx, record)
}

// FirewallStats counts what a site's firewall has done.
type FirewallStats struct {
	Requests uint64 `json:"requests"`
	Blocked  uint64 `json:"blocked"`
	Work     uint64 `json:"work"`
	// Unlogged counts the events that came too fast for the log.
	Unlogged uint64 `json:"unlogged"`
	// Rules has those that have run or are switched off.
	Rules []RuleStats `json:"rules"`
}

// RuleStats counts one rule's events and work.
type RuleStats struct {
	ID       string `json:"id"`
	Matches  uint64 `json:"matches"`
	Work     uint64 `json:"work"`
	Disabled bool   `json:"disabled,omitempty"`
}

func (f *firewall) stats() *FirewallStats {
	if f == nil {
		return nil
	}
	all := f.Stats()
	stats := &FirewallStats{Requests: all.Requests, Blocked: all.Blocked, Work: all.Work, Unlogged: f.unlogged.Load(), Rules: []RuleStats{}}
	for _, rule := range all.Rules {
		if rule.Matches > 0 || rule.Work > 0 || rule.Disabled {
			stats.Rules = append(stats.Rules, RuleStats(rule))
		}
	}
	return stats
}
