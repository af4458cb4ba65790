package waf_test

import (
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/waf"
	"github.com/foreshore-go/foreshore/waf/internal/waftest"
)

func onQuery(word string, action waf.Action, skip ...string) waf.Rule {
	return waf.Rule{ID: word, Expression: `http.request.uri.query contains "` + word + `"`, Action: action, Skip: skip}
}

func statsOf(firewall *waf.Firewall, id string) waf.RuleStats {
	for _, rule := range firewall.Stats().Rules {
		if rule.ID == id {
			return rule
		}
	}
	return waf.RuleStats{}
}

func TestActions(t *testing.T) {
	trial := onQuery("trial", waf.Block)
	trial.Simulate = true
	first := waftest.Compile(t, onQuery("note", waf.Log), trial, onQuery("friend", waf.Allow), onQuery("pardon", waf.Skip, "bad", "worse"), onQuery("bad", waf.Block))
	second := waftest.Compile(t, onQuery("worse", waf.Block), onQuery("worst", waf.Block))
	for _, c := range []struct {
		query, fired string
		status       int
	}{
		{"", "", 200},
		{"note,trial", "note trial", 200},
		{"note,bad,worse", "note bad", 403},
		{"friend,bad,worse", "friend", 200},
		{"pardon,bad,worse", "pardon", 200},
		{"pardon,bad,worst", "pardon worst", 403},
	} {
		firewall, r := waftest.New(t, waf.Options{}, first, second), waftest.Get("/?"+c.query)
		assert.Equal(t, c.fired, waftest.Fired(firewall, r))
		assert.Equal(t, c.status, waftest.Serve(firewall, r).Code, c.query)
		assert.Equal(t, 200, waftest.Serve(waftest.New(t, waf.Options{Simulate: true}, first, second), r).Code, c.query)
	}
	// A ruleset on trial can neither block nor let a request off.
	firewall := waftest.New(t, waf.Options{}, first.Simulated(), second)
	assert.Equal(t, 200, waftest.Serve(firewall, waftest.Get("/?bad")).Code)
	assert.Equal(t, 403, waftest.Serve(firewall, waftest.Get("/?friend,pardon,worse")).Code)
}

func TestACustomResponse(t *testing.T) {
	rule := onQuery("bad", waf.Block)
	rule.Response = waf.Response{Status: 451, Body: `{"no":1}`, Header: http.Header{"content-type": {"application/json"}}}
	response := waftest.Serve(waftest.New(t, waf.Options{}, waftest.Compile(t, rule)), waftest.Get("/?bad"))
	assert.Equal(t, 451, response.Code)
	assert.JSONEq(t, `{"no":1}`, response.Body.String())
	assert.Equal(t, "application/json", response.Header().Get("Content-Type"))
	assert.Equal(t, "no-store", response.Header().Get("Cache-Control"))
}

func TestCountersAndKillSwitchesOutliveASwap(t *testing.T) {
	firewall := waftest.New(t, waf.Options{}, waftest.Compile(t, onQuery("bad", waf.Block)))
	assert.Equal(t, 403, waftest.Serve(firewall, waftest.Get("/?bad")).Code)
	firewall.Explain(waftest.Get("/?bad"))
	require.NoError(t, firewall.SetEnabled("bad", false))
	require.ErrorIs(t, firewall.SetEnabled("good", false), waf.ErrUnknownRule)
	require.NoError(t, firewall.SetRulesets(waftest.Compile(t, onQuery("new", waf.Block), onQuery("bad", waf.Block))))
	assert.Equal(t, 200, waftest.Serve(firewall, waftest.Get("/?bad")).Code)

	stats := statsOf(firewall, "bad")
	assert.Equal(t, waf.RuleStats{ID: "bad", Matches: 1, Work: stats.Work, Disabled: true}, stats)
	assert.Positive(t, stats.Work)
	require.NoError(t, firewall.SetEnabled("bad", true))
	assert.Equal(t, 403, waftest.Serve(firewall, waftest.Get("/?bad")).Code)
	assert.EqualValues(t, 3, firewall.Stats().Requests)
	assert.EqualValues(t, 2, firewall.Stats().Blocked)
}

func TestAFailedSwapLeavesTheOldRules(t *testing.T) {
	firewall := waftest.New(t, waf.Options{}, waftest.Compile(t, onQuery("bad", waf.Block)))
	broken, err := waf.Compile([]waf.Rule{{ID: "a", Expression: "(", Action: waf.Block}})
	require.Error(t, err)
	for want, ruleset := range map[string]*waf.Ruleset{
		"is nil":                       broken,
		"Options.LookupGeo is not set": waftest.Compile(t, waf.Rule{ID: "a", Expression: `ip.src.country eq "GB"`, Action: waf.Block}),
		`skips "typo"`:                 waftest.Compile(t, onQuery("a", waf.Skip, "typo")),
	} {
		assert.ErrorContains(t, firewall.SetRulesets(ruleset), want)
		assert.Equal(t, 403, waftest.Serve(firewall, waftest.Get("/?bad")).Code)
	}
}

func TestSwapsAreAtomic(t *testing.T) {
	// Each pair blocks. Half of one with half of the other would not.
	pairs := [2][]*waf.Ruleset{
		{waftest.Compile(t, onQuery("a", waf.Block)), waftest.Compile(t, onQuery("a", waf.Log))},
		{waftest.Compile(t, onQuery("a", waf.Log)), waftest.Compile(t, onQuery("a", waf.Block))},
	}
	firewall := waftest.New(t, waf.Options{}, pairs[0]...)
	var running sync.WaitGroup
	for worker := range 4 {
		running.Go(func() {
			for i := range 1000 {
				if worker == 0 {
					assert.NoError(t, firewall.SetRulesets(pairs[i%2]...))
				}
				assert.Equal(t, 403, waftest.Serve(firewall, waftest.Get("/?a")).Code)
			}
		})
	}
	running.Wait()
	assert.EqualValues(t, 4000, firewall.Stats().Blocked)
}

func TestAPanicInLookupIsContained(t *testing.T) {
	ruleset := waftest.Compile(t, waf.Rule{ID: "r", Expression: `ip.src.asnum eq 1`, Action: waf.Block})
	for failOpen, status := range map[bool]int{false: 500, true: 200} {
		firewall := waftest.New(t, waf.Options{FailOpen: failOpen, LookupGeo: func(*http.Request, netip.Addr) waf.Geo { panic("a bug") }}, ruleset)
		assert.Equal(t, status, waftest.Serve(firewall, waftest.Get("/")).Code)
		assert.EqualValues(t, 1, statsOf(firewall, "limit:panic").Matches)
	}
}

func TestBadOptions(t *testing.T) {
	for name, limits := range map[string]waf.Limits{
		"BodyBytes": {BodyBytes: -1}, "Work": {Work: -1}, "Depth": {Depth: 10_001}, "UploadBytes": {UploadBytes: 1<<30 + 1},
	} {
		_, err := waf.New(waf.Options{Limits: limits})
		assert.ErrorContains(t, err, "Limits."+name)
	}
}

func TestARuleThatOnlyLogsCannotSpendTheBudgetOfOneThatBlocks(t *testing.T) {
	costly := waf.Rule{ID: "costly", Expression: `url_decode(http.request.uri.query, "r") eq "a"`, Action: waf.Log}
	ruleset, opts := waftest.Compile(t, costly, onQuery("bad", waf.Block)), waf.Options{Limits: waf.Limits{Work: 100_000}}
	padding := "%" + strings.Repeat("25", 2000)
	firewall := waftest.New(t, opts, ruleset)
	assert.Equal(t, "limit:work", waftest.Fired(firewall, waftest.Get("/?"+padding)))
	assert.Equal(t, 200, waftest.Serve(firewall, waftest.Get("/?"+padding)).Code)
	assert.Equal(t, 403, waftest.Serve(firewall, waftest.Get("/?bad"+padding)).Code)
	assert.Less(t, firewall.Stats().Work, uint64(2*150_000))

	costly.Action = waf.Block
	assert.Equal(t, 403, waftest.Serve(waftest.New(t, opts, waftest.Compile(t, costly)), waftest.Get("/?"+padding)).Code)
}
