package waf

import (
	"net/http"

	"github.com/foreshore-go/foreshore/waf/internal/engine"
	"github.com/foreshore-go/foreshore/waf/internal/expr"
	"github.com/foreshore-go/foreshore/waf/internal/ownrule"
)

// Action is what a rule does when it matches.
type Action string

// The actions.
const (
	Block Action = "block" // answer the request, and run no more rules
	Log   Action = "log"   // report the match and go on
	Allow Action = "allow" // pass the request, and run no more rules of any ruleset
	Skip  Action = "skip"  // go on without the rules that Rule.Skip names
)

// Rule is a rule of your own.
type Rule struct {
	// ID names the rule in events, counters and skips. It has up to 128 letters, digits, '-', '_' and '.'.
	ID string
	// Description becomes the message of the rule's events.
	Description string
	// Expression is the condition, such as `http.request.uri.path contains "/admin"`.
	Expression string
	// Action must be set.
	Action Action
	// Response is the answer of a Block rule.
	Response Response
	// Skip lists what a Skip rule turns off: later rules of this or another ruleset ("942100"), every
	// SecLang rule with a tag ("tag:attack-sqli"), or a limit ("limit:body"), which then fails open.
	Skip []string
	// Simulate makes the rule report what it would do, and do nothing.
	Simulate bool
}

// Response answers a blocked request. The zero value is a plain 403.
type Response struct {
	// Status is from 200 to 599. The default is 403.
	Status int
	// Header is added to the response. Content-Type defaults to plain text, and Cache-Control to no-store.
	Header http.Header
	// Body has up to 64 KiB. The default is the text of the status.
	Body string
}

// List is a named set of values, which an expression tests with `in $name`. It is immutable, and rulesets
// share its memory. To change one, make a new List, compile the rules again and call [Firewall.SetRulesets].
type List struct{ list *expr.List }

// NewList copies up to a million items. Each is read as the type of the field that it is compared with:
// an address, a CIDR prefix or a range such as "10.0.0.1..10.0.0.9"; a number or a range of numbers; or a
// string, as it is. [Compile] reports an item that does not fit.
func NewList(name string, items []string) *List { return &List{expr.NewList(name, items)} }

// Ruleset is a compiled set of rules. It is immutable and safe to share. The zero value is not usable.
type Ruleset engine.Ruleset

// Compile compiles up to 10,000 rules, which run in order. If any are at fault, the error is a [*CompileError].
func Compile(rules []Rule, lists ...*List) (*Ruleset, error) {
	sources := make([]ownrule.Source, len(rules))
	for i, r := range rules {
		sources[i] = ownrule.Source{
			ID: r.ID, Description: r.Description, Expression: r.Expression, Action: string(r.Action),
			Response: engine.Verdict(r.Response), Skip: r.Skip, Simulate: r.Simulate,
		}
	}
	var named []*expr.List
	for _, l := range lists {
		if l != nil && l.list != nil {
			named = append(named, l.list)
		}
	}
	ruleset, problems := ownrule.Compile(sources, named)
	if len(problems) > 0 {
		err := &CompileError{}
		for _, problem := range problems {
			err.Problems = append(err.Problems, Problem(problem))
		}
		return nil, err
	}
	return (*Ruleset)(ruleset), nil
}

// Simulated returns the same rules in log mode: they report what they would do, and neither block nor affect
// other rulesets. It costs nothing, so one site can log with the rules that another blocks with.
func (r *Ruleset) Simulated() *Ruleset {
	if r == nil {
		return nil
	}
	return (*Ruleset)((*engine.Ruleset)(r).Simulated())
}
