package config

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/waf"
)

func TestEveryFirewallKey(t *testing.T) {
	c, err := Load("testdata/waf.yaml")
	require.NoError(t, err)
	shop, blog := c.Sites[0].WAF, c.Sites[1].WAF
	assert.Equal(t, &WAF{
		Mode: Block, CRSMode: Block, OwnRules: 2, Rulesets: shop.Rulesets, owasp: shop.owasp, FailOpen: true, Disabled: []string{"920350"}, SecretNames: []string{"motto"},
		Limits: waf.Limits{BodyBytes: 2 << 20, UploadBytes: 8 << 20, ResponseBytes: 64 << 10, Values: 500, Depth: 16, Work: 50e6},
	}, shop)
	assert.EqualValues(t, 64<<20, c.Node.Limits.InspectedBodies)
	assert.Same(t, shop.Rulesets[1], blog.Rulesets[0], "sites share one compiled set")
	assert.Equal(t, Log, blog.Mode)
	assert.Nil(t, c.Sites[2].WAF)

	firewall, err := shop.New(&c.Node, waf.Options{})
	require.NoError(t, err)
	for client, status := range map[string]int{"192.0.2.1:1": 200, "198.51.100.9:1": 200, "[2001:db8::1]:1": 200, "203.0.113.1:1": 404} {
		r, response := httptest.NewRequest(http.MethodPut, "/admin?password=%3Cscript%3E", nil), httptest.NewRecorder()
		r.RemoteAddr = client
		firewall.Handler(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})).ServeHTTP(response, r)
		if assert.Equal(t, status, response.Code, client) && status == 404 {
			assert.Equal(t, []string{"Nothing here", "text/html"}, []string{response.Body.String(), response.Header().Get("Content-Type")})
		}
	}
}

func TestFirewallFaults(t *testing.T) {
	for section, want := range map[string]string{
		`{rules: [{id: a, action: block, expression: 'ssl and nope'}]}`:                           `f:6:63: expression: unknown field "nope"`,
		`{rules: [{id: a, action: block, expression: "ssl and\n nope"}]}`:                         `expression, line 2, column 2: unknown field`,
		`{rules: [{id: a, action: deny, expression: nope}]}`:                                      "not one of allow, block, log, skip\ntestdata/f:6:53: expression: unknown field",
		`{rules: [{id: a, action: log, expression: ssl, skip: [b]}]}`:                             "f:6:19: rule a: only a skip rule",
		`{rules: [{id: a, action: skip, expression: ssl, skip: [b]}]}`:                            `rule a skips "b", but no later rule`,
		`{rules: [{id: a, action: block, expression: 'ip.src.asnum eq 1'}]}`:                      "node.mmdb_files names no database",
		`{rules: [{id: a, action: block, expression: ssl}], disabled: [c, 942100, b]}`:            "\"c\"\ntestdata/f:6:10: disabled: no rule or limit has the ID \"b\"",
		`{rules: [{id: a, action: block, expression: ssl, response: {headers: [Content-Type]}}]}`: "is not a header",
		`{lists: [{name: a, file: none.txt}]}`:                                                    "file does not exist",
		`{crs: {paranoia: 5}}`:                                                                    "from 1 to 4",
		`{crs: {allow_encodings: [br]}}`:                                                          "could not be inspected",
		`{crs: {after: [office.txt]}}`:                                                            "office.txt:2:1: unknown or unsupported directive",
	} {
		_, err := parseText("version: 1\n" + oneSite + "    waf: " + section)
		assert.ErrorContains(t, err, want, section)
	}
	_, err := parseText("version: 1\nnode: {mmdb_files: [office.txt]}\n" + oneSite)
	assert.ErrorContains(t, err, "is not an MMDB file")
}
