package config

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/rollout"
	"github.com/foreshore-go/foreshore/waf"
)

func writeFiles(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, []byte(strings.ReplaceAll(content, "$DIR", dir)), 0o600))
	}
	return dir
}

func TestASiteIsTheSameAfterItHasTravelled(t *testing.T) {
	for _, file := range []string{"full.yaml", "cache.yaml", "waf.yaml"} {
		c, err := Load("testdata/" + file)
		require.NoError(t, err)
		for _, want := range c.Sites {
			got, err := c.Bundle.Compiler.Site(c.Bundle.Sites[want.Name], c.Bundle.Blobs.Load)
			require.NoError(t, err)
			require.True(t, want.WAF == got.WAF, "rules that are in use are not compiled again")
			want.WAF, got.WAF = nil, nil
			assert.Equal(t, want, got)
		}
	}
}

func TestFilesTravelWithTheirSite(t *testing.T) {
	dir := writeFiles(t, map[string]string{
		"conf/edge.yaml": "version: 1\n" + oneSite + `    waf:
      crs: {mode: block, after: [rules/*.conf]}
      lists: [{name: bad, file: ../bad.txt}]
      rules: [{id: listed, expression: 'ip.src in $bad', action: block, response: {status: 410}}]
`,
		"bad.txt":           "203.0.113.9\n",
		"conf/rules/a.conf": "Include ../../more.conf\nInclude $DIR/absolute/*.conf\n",
		"more.conf":         `SecRule ARGS "@pmFromFile words.txt" "id:1,phase:2,deny,status:411"`,
		"words.txt":         "marmalade\n",
		"absolute/b.conf":   `SecRule ARGS "@streq quince" "id:2,phase:2,deny,status:412"`,
	})
	c, err := Load(filepath.Join(dir, "conf/edge.yaml"))
	require.NoError(t, err)
	require.NoError(t, os.RemoveAll(dir))

	needed, sent := map[Hash]bool{}, Blobs{}
	require.NoError(t, Reach(c.Bundle.Sites["a"], c.Bundle.Blobs.Load, needed))
	for hash := range needed {
		sent[hash] = c.Bundle.Blobs[hash]
	}
	s, err := new(Compiler).Site(c.Bundle.Sites["a"], sent.Load)
	require.NoError(t, err)
	firewall, err := s.WAF.New(&Node{}, waf.Options{})
	require.NoError(t, err)
	for query, want := range map[string]int{"jam": 200, "listed": 410, "marmalade": 411, "quince": 412} {
		r, w := httptest.NewRequest(http.MethodGet, "/?q="+query, nil), httptest.NewRecorder()
		if query == "listed" {
			r.RemoteAddr = "203.0.113.9:1"
		}
		firewall.Handler(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})).ServeHTTP(w, r)
		assert.Equal(t, want, w.Code, query)
	}
}

func TestASourceChangesOnlyWithItsMeaning(t *testing.T) {
	load := func(sites, list string) map[string]Hash {
		c, err := Load(filepath.Join(writeFiles(t, map[string]string{"f": "version: 1\nsites:\n" + sites, "list": list}), "f"))
		require.NoError(t, err)
		return c.Bundle.Sites
	}
	const (
		firewall = "{lists: [{name: l, file: list}], rules: [{id: r, action: block, expression: 'ip.src in $l'}]}"
		plain    = "- {name: a, hosts: [a.example], origins: [{url: 'http://o'}], waf: " + firewall + "}\n- {name: b, hosts: [b.example], origins: [{url: 'http://o'}]}\n"
		restyled = "- origins: &o\n  - url: \"http://o\" # a comment\n  hosts: ['b.example']\n  name: b\n- {waf: " + firewall + ", name: a, hosts: [a.example], origins: *o}\n"
	)
	first, relisted := load(plain, "192.0.2.1"), load(plain, "192.0.2.2")
	assert.Equal(t, first, load(restyled, "192.0.2.1"))
	assert.NotEqual(t, first["a"], relisted["a"])
	assert.Equal(t, first["b"], relisted["b"])
}

func FuzzAnyTextTravels(f *testing.F) {
	for _, text := range []string{"null", "it's", "a: b # c", "two\nlines\t\\ \"q\"", "naïve 日本 😀", "- x", "*a", "...", "1e3", "a\u00a0b\u2028c", "{", "a  b"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		c, err := parseText("version: 1\n" + oneSite + "    cache: {key: {ignore_query: [" + strconv.Quote(text) + "]}}\n")
		if err != nil {
			require.NotContains(t, err.Error(), "cannot be sent", "%q", text)
			return
		}
		got, err := new(Compiler).Site(c.Bundle.Sites["a"], c.Bundle.Blobs.Load)
		require.NoError(t, err)
		require.Equal(t, c.Sites[0], got)
	})
}

func TestTheRolloutSection(t *testing.T) {
	c, err := parseText("version: 1\n" + oneSite + `rollout:
  stages:
    - {name: staff, stage: staff, soak: 30s}
    - {data_centre: porto, node: a, nodes_percent: 5%}
    - {sites: [a], sites_percent: 50}
    - {}
  deadline: 1h
  skip_traffic: true
  min_requests: 50
  max_failure_increase: 2%
  max_latency_ratio: 1.5
  latency_slack: 5ms
`)
	require.NoError(t, err)
	assert.Equal(t, rollout.Plan{
		Stages: []rollout.Stage{
			{Name: "staff", Labels: map[string]string{"stage": "staff"}, Soak: 30 * time.Second},
			{Labels: map[string]string{"data_centre": "porto", "node": "a"}, Percent: 5, Soak: time.Minute},
			{Units: []string{"a"}, UnitPercent: 50, Soak: time.Minute},
			{Soak: time.Minute},
		},
		Deadline: time.Hour, SkipTraffic: true, MinRequests: 50, MaxFailureIncrease: 0.02, MaxCostRatio: 1.5, CostSlack: 5 * time.Millisecond,
	}, c.Bundle.Plan)

	for text, want := range map[string]string{
		oneSite + "rollout: {stages: [{nodes_percent: 10}]}":                                                              "the last stage must take every node and site",
		oneSite + "rollout: {max_failure_increase: 0.5}":                                                                  "not a percentage",
		oneSite + "rollout: {stages: [{nodes_percent: 101}, {}]}":                                                         "from 0.01 to 100",
		oneSite + "node: {root: a}":                                                                                       "root needs a cluster section",
		oneSite + "node: {prometheus_gate: {url: 'nowhere', requests: $nodes, failures: $nodes}}":                         "must be http or https",
		oneSite + "    on_panic: {waf: block}\n    waf: {on_limit: pass, rules: [{id: r, action: log, expression: ssl}]}": "on_panic cannot block",
		"node: {stage: staff}": `needs the key "sites"`,
	} {
		_, err := parseText("version: 1\n" + text)
		assert.ErrorContains(t, err, want)
	}
}
