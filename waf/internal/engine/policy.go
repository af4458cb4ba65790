package engine

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/foreshore-go/foreshore/regex"
	"github.com/foreshore-go/foreshore/waf/internal/message"
)

// Settings are the parts of a firewall that a swap leaves alone.
type Settings struct {
	Site     message.Site
	Work     regex.Budget
	LogOnly  bool
	FailOpen bool
	Secrets  Secrets
	// Switched is set for good once a kill switch has been used.
	Switched atomic.Bool
}

// Policy is a firewall's rulesets with their counters. It is immutable.
type Policy struct {
	*Settings
	bindings  []binding
	limits    [message.FaultCount]*Counter
	responses bool
}

type binding struct {
	*Ruleset
	counters []*Counter
}

// NewPolicy checks that rulesets fit together. Rules with an ID that previous has keep their counters.
func NewPolicy(settings *Settings, rulesets []*Ruleset, previous *Policy) (*Policy, error) {
	if err := check(settings, rulesets); err != nil {
		return nil, err
	}
	counters := map[string]*Counter{}
	if previous != nil {
		for id, counter := range previous.Counters {
			counters[id] = counter
		}
	}
	counterFor := func(id string) *Counter {
		if counters[id] == nil {
			counters[id] = new(Counter)
		}
		return counters[id]
	}
	p := &Policy{Settings: settings, bindings: make([]binding, len(rulesets))}
	for i, ruleset := range rulesets {
		d := ruleset.description
		p.bindings[i] = binding{ruleset, make([]*Counter, len(d.Rules))}
		for j := range d.Rules {
			p.bindings[i].counters[j] = counterFor(d.Rules[j].ID)
		}
		p.responses = p.responses || d.Responses
	}
	for i := range limits {
		p.limits[i] = counterFor(limits[i].info.ID)
	}
	return p, nil
}

// Counters yields the counter of each rule and then of each limit. An ID in two rulesets comes twice.
func (p *Policy) Counters(yield func(id string, counter *Counter) bool) {
	for _, b := range p.bindings {
		for i, counter := range b.counters {
			if !yield(b.description.Rules[i].ID, counter) {
				return
			}
		}
	}
	for i, counter := range p.limits {
		if !yield(limits[i].info.ID, counter) {
			return
		}
	}
}

func check(settings *Settings, rulesets []*Ruleset) error {
	for i, ruleset := range rulesets {
		if ruleset == nil || ruleset.description == nil {
			return fmt.Errorf("ruleset %d is nil or was not compiled", i)
		}
	}
	var errs []error
	for i, ruleset := range rulesets {
		d := ruleset.description
		if d.NeedsLookup != "" && settings.Site.LookupGeo == nil {
			errs = append(errs, fmt.Errorf("rule %s uses a country or an ASN, but Options.LookupGeo is not set", d.NeedsLookup))
		}
		if d.NeedsBotLookup != "" && settings.Site.LookupBot == nil {
			errs = append(errs, fmt.Errorf("rule %s uses a bot field, but Options.LookupBot is not set", d.NeedsBotLookup))
		}
		for j, rule := range d.Rules {
			for _, name := range rule.Skips {
				if !skippable(name, d.Rules[j+1:], rulesets[i+1:]) {
					errs = append(errs, fmt.Errorf("rule %s skips %q, but no later rule has that name", rule.ID, name))
				}
			}
		}
	}
	return errors.Join(errs...)
}

// skippable lets a number or a tag pass when there are no SecLang rules, so that those can be turned off in a hurry.
func skippable(name string, rules []RuleInfo, rulesets []*Ruleset) bool {
	named := func(rule RuleInfo) bool { return rule.ID == name }
	if slices.ContainsFunc(rules, named) || slices.ContainsFunc(limits[:], func(l limit) bool { return named(l.info) }) {
		return true
	}
	secLang := false
	for _, ruleset := range rulesets {
		if ruleset.description.Dormant[name] || slices.ContainsFunc(ruleset.description.Rules, named) {
			return true
		}
		secLang = secLang || ruleset.description.Dormant != nil
	}
	return !secLang && (strings.HasPrefix(name, TagPrefix) || strings.Trim(name, "0123456789") == "")
}
