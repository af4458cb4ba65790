package httpflood

import "time"

// Action is what a rule does to the requests that it matches.
type Action string

// The actions.
const (
	Block Action = "block"
	Limit Action = "limit" // to what the origin can answer
)

// Rule is a rule in force.
type Rule struct {
	ID string `json:"id"`
	// Match is printable ASCII, with clients' text quoted and cut short.
	Match  string `json:"match"`
	Action Action `json:"action"`
	// Limit and Rate are requests a second: those let through, and those that match.
	Limit int     `json:"limit"`
	Rate  float64 `json:"rate"`
	// Collateral is the share of the site's normal traffic that matches. It is not known without a baseline.
	Collateral      float64   `json:"collateral"`
	CollateralKnown bool      `json:"collateral_known"`
	Matched         uint64    `json:"matched"`
	Since           time.Time `json:"since"`
	// Expires moves on while the flood lasts.
	Expires time.Time `json:"expires"`
}

// Stats describes a site as of its last window.
type Stats struct {
	// Blocked and Limited count refused requests, and Logged those that log-only mode let pass.
	Blocked   uint64 `json:"blocked"`
	Limited   uint64 `json:"limited"`
	Logged    uint64 `json:"logged"`
	RulesMade uint64 `json:"rules_made"`
	// NormalRate is the baseline's requests a second, or zero while there is none.
	NormalRate       float64 `json:"normal_rate"`
	Learning         bool    `json:"learning"`
	OriginStruggling bool    `json:"origin_struggling"`
	// LogOnly says that the rules refuse nothing.
	LogOnly bool   `json:"log_only"`
	Rules   []Rule `json:"rules"`
}

// Stats returns the counters, and the rules in force at now.
func (d *Detector) Stats(now time.Time) Stats {
	s := d.site
	s.mu.Lock()
	defer s.mu.Unlock()
	stats := Stats{
		Blocked: s.blocked.Load(), Limited: s.limited.Load(), Logged: s.logged.Load(), RulesMade: s.rulesMade, Learning: s.isLearning, LogOnly: d.opts.LogOnly,
	}
	epoch := s.epoch.Load()
	if epoch == nil {
		return stats
	}
	if s.normal.isReady() {
		stats.NormalRate = s.normal.rate
	}
	// Only requests end windows, so the last one may be long past.
	isRecent := now.Sub(*epoch)-time.Duration(s.windowStart.Load()) <= 2*maxWindow
	stats.OriginStruggling = isRecent && s.health.isStruggling
	for _, r := range s.inForce() {
		description, expires := r.description.Load(), epoch.Add(r.renewed+d.opts.Hold)
		if description == nil || !now.Before(expires) {
			continue
		}
		shown := Rule{
			ID: r.id, Match: *description, Action: r.action, Limit: int(r.limit.Load()),
			Collateral: r.collateral, CollateralKnown: r.collateralKnown, Matched: r.matched.Load(), Since: epoch.Add(r.since), Expires: expires,
		}
		if isRecent {
			shown.Rate = r.rate
		}
		stats.Rules = append(stats.Rules, shown)
	}
	return stats
}
