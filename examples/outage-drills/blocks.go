package main

import (
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/foreshore-go/foreshore/waf"
)

// config is what travels to the nodes. Each field feeds a block with a fault of its own.
type config struct {
	Pattern      string   `json:"pattern"`
	Features     []string `json:"features"`
	SkipTestTool bool     `json:"skip_test_tool"`
}

func goodConfig(generation int) config {
	c := config{Pattern: "<script"}
	for i := range 120 {
		c.Features = append(c.Features, fmt.Sprint("f", generation+i))
	}
	return c
}

// blocks is a parsed config.
type blocks struct {
	pattern  string
	features [200]string
	testTool *testTool
	firewall http.Handler
}

type testTool struct{ header string }

func parse(data []byte) (*blocks, error) {
	var c config
	if err := json.Unmarshal(data, &c); err != nil {
		return nil, err
	}
	b := &blocks{pattern: c.Pattern}
	for i, name := range c.Features {
		b.features[i] = "bot:" + name // the second fault: it panics past 200
	}
	if !c.SkipTestTool {
		b.testTool = &testTool{header: "X-Test"}
	}
	rules, err := waf.Compile([]waf.Rule{{ID: "no-admin", Expression: `http.request.uri.path contains "/admin"`, Action: waf.Block}})
	if err != nil {
		return nil, err
	}
	firewall, err := waf.New(waf.Options{Rulesets: []*waf.Ruleset{rules}})
	if err != nil {
		return nil, err
	}
	b.firewall = firewall.Handler(http.HandlerFunc(b.inspect))
	return b, nil
}

func (b *blocks) inspect(w http.ResponseWriter, r *http.Request) {
	agent := r.UserAgent()
	for start := range agent {
		if backtrack(b.pattern, agent[start:]) {
			w.Header().Set("X-Would-Block", "1")
			break
		}
	}
	if r.URL.Path == "/checkout" {
		w.Header().Set(b.testTool.header, "seen") // the third fault: nobody has ever turned the tool off
	}
}

// backtrack matches literals and ".*". The first fault: two ".*" take cubic time on text that does not match.
func backtrack(pattern, text string) bool {
	switch {
	case pattern == "":
		return true
	case len(pattern) >= 2 && pattern[:2] == ".*":
		for rest := len(text); rest >= 0; rest-- {
			if backtrack(pattern[2:], text[rest:]) {
				return true
			}
		}
		return false
	}
	return text != "" && text[0] == pattern[0] && backtrack(pattern[1:], text[1:])
}
