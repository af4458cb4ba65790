package waf_test

import (
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/waf"
	"github.com/foreshore-go/foreshore/waf/internal/waftest"
)

var lists = []*waf.List{
	waf.NewList("office", []string{"192.0.2.0/28", "2001:db8::1..2001:db8::9"}),
	waf.NewList("agents", []string{"curl", "Mozilla/5.0"}),
	waf.NewList("hosts", []string{"Shop.Example"}),
	waf.NewList("networks", []string{"64496..64511"}),
}

func noBot(*http.Request, netip.Addr) waf.Bot { return waf.Bot{} }

func british(*http.Request, netip.Addr) waf.Geo {
	return waf.Geo{Country: "GB", Continent: "EU", ASN: 64500}
}

func richRequest() *http.Request {
	return waftest.Post("https://Shop.Example:443/x/..//%61dmin/Index.PHP?q=a%20b&q=%2527&empty=", waftest.JSON+"; charset=utf-8",
		`{"user":{"name":"Ann","ids":[7,8]}}`, "User-Agent: Mozilla/5.0", "Cookie: theme=dark; cart=3", "X-Tag: one", "X-Tag: two")
}

func holds(t *testing.T, expression string, r *http.Request) bool {
	t.Helper()
	ruleset, err := waf.Compile([]waf.Rule{{ID: "r", Expression: expression, Action: waf.Block}}, lists...)
	require.NoError(t, err)
	return waftest.Fired(waftest.New(t, waf.Options{LookupGeo: british, LookupBot: noBot}, ruleset), r) == "r"
}

func TestExpressions(t *testing.T) {
	// Each line is true of the request, and is tried negated too.
	for expression := range strings.Lines(`http.host eq "shop.example" and http.request.method == "POST" && ssl
		http.host eq "Shop.Example" and http.host in {"SHOP.example"} and http.host in $hosts and not http.host ne "SHOP.EXAMPLE"
		http.host contains "Shop" and ends_with(http.host, ".Example") and http.request.uri.path.extension in {"PHP"}
		not http.user_agent in {"mozilla/5.0"} and not http.user_agent contains "mozilla" and not upper(http.host) eq "Shop.Example"
		http.request.version eq "HTTP/1.1"
		http.request.uri.path eq "/admin/Index.PHP" and http.request.uri.path.extension eq "php"
		raw.http.request.uri.path eq "/x/..//%61dmin/Index.PHP"
		http.request.uri.query eq "q=a%20b&q=%2527&empty="
		http.request.full_uri wildcard "HTTPS://*.example/admin/*?q=*"
		not http.request.full_uri strict wildcard "HTTPS://*"
		http.request.uri.path strict wildcard "/*/Index.*" and not http.request.uri.path wildcard "/admin"
		http.request.uri.path matches "^/admin/\w+\.PHP$" and http.user_agent ~ r#"^Mozilla/"?5"#
		http.request.uri.args["q"][0] eq "a b" and http.request.uri.args["q"][1] eq "%27"
		url_decode(http.request.uri.query) contains "%27" and url_decode(http.request.uri.query, "r") contains "'"
		len(http.request.uri.args["q"]) == 2 and len(http.request.uri.args["empty"][0]) == 0
		any(http.request.uri.args.names[*] eq "empty") and not all(http.request.uri.args.values[*] ne "")
		all(http.request.headers["x-tag"][*] in {"one" "two"}) and any(upper(http.request.headers["x-tag"][*]) eq "TWO")
		any(http.request.headers.names[*] eq "X-Tag") and has_key(http.request.headers, "cookie") and not has_key(http.request.headers, "x")
		has_value(http.request.headers["x-tag"], "two")
		http.request.headers["missing"][0] ne "a" and not http.request.headers["missing"][0] eq "" and not http.request.headers["missing"][0] contains ""
		http.cookie contains "theme=dark" and http.request.cookies["cart"][0] eq "3"
		http.request.body.form["json.user.name"][0] eq "Ann" and http.request.body.mime eq "application/json"
		http.request.body.raw contains "\"ids\"" and http.request.body.size gt 30 and not http.request.body.truncated
		lookup_json_string(http.request.body.raw, "user", "name") eq "Ann" and lookup_json_integer(http.request.body.raw, "user", "ids", 1) eq 8
		ip.src eq 192.0.2.1 and ip.src in {192.0.2.0/24 ::1} and ip.src in {192.0.2.1..192.0.2.2} and not ip.src in {192.0.2.2..192.0.2.9 ::/0}
		ip.src in $office and http.user_agent in $agents and ip.src.asnum in $networks
		ip.src.country in {"GB" "IE"} and ip.geoip.continent eq "EU" and ip.src.asnum & 4 and ip.src.asnum le 64500 and ip.src.asnum > 0xff
		not cf.bot_management.score lt 30 and not cf.client.bot
		starts_with(lower(http.user_agent), "mozilla") and ends_with(http.user_agent, "\x35.\060") and !starts_with(http.user_agent, "mozilla")
		substring(http.user_agent, -3) eq "5.0" and substring(http.user_agent, 1, 3) eq "oz" and remove_bytes(http.host, ".e") eq "shopxampl"
		concat(http.request.method, " ", len(http.host)) eq "POST 12" and decode_base64("aGk=") eq "hi"
		ssl or ssl and not ssl
		ssl xor ssl and not ssl
		ssl or ssl ^^ ssl
		not (ssl xor ssl)`) {
		assert.True(t, holds(t, expression, richRequest()), expression)
		assert.False(t, holds(t, "not ("+expression+")", richRequest()), expression)
	}
}

func TestEverySpellingOfAPathIsOne(t *testing.T) {
	for _, target := range []string{"/admin", "/%61dmin", "//admin", "/x/../admin", "/./admin", "/x/%2e%2e/admin", "/x/..;/admin", `/\admin`, "http://a.example/admin"} {
		assert.True(t, holds(t, `http.request.uri.path eq "/admin"`, waftest.Get(target)), target)
	}
}

func TestForwardingHeadersCountOnlyFromTrustedProxies(t *testing.T) {
	ruleset := waftest.Compile(t, waf.Rule{ID: "r", Expression: `ip.src eq 198.51.100.7`, Action: waf.Block})
	r := waftest.Get("/", "X-Forwarded-For: 198.51.100.7")
	assert.Empty(t, waftest.Fired(waftest.New(t, waf.Options{}, ruleset), r))
	assert.Equal(t, "r", waftest.Fired(waftest.New(t, waf.Options{TrustedProxies: []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24")}}, ruleset), r))
}

func TestManyPatternsOnOneFieldShareAScan(t *testing.T) {
	var rules []waf.Rule
	for i := range 200 {
		rules = append(rules, waf.Rule{ID: fmt.Sprint(i), Expression: fmt.Sprintf(`any(http.request.uri.args.values[*] matches "\bw%d[a-z]*$")`, i), Action: waf.Log})
	}
	firewall := waftest.New(t, waf.Options{}, waftest.Compile(t, rules...))
	assert.Equal(t, "7 130", waftest.Fired(firewall, waftest.Get("/?a=w130x&b=w7&c=w8+no")))
	long := waftest.Get("/?a=" + strings.Repeat("x", 10_000))
	assert.Less(t, firewall.Explain(long).Work, uint64(20*10_000))
}

func TestEveryProblemIsReportedWithItsPlace(t *testing.T) {
	block := func(id, expression string) waf.Rule {
		return waf.Rule{ID: id, Expression: expression, Action: waf.Block}
	}
	_, err := waf.Compile([]waf.Rule{
		block("a", "http.hots eq \"é\" or\n  ip.src contains \"1\""),
		block("a", `ssl`),
		block("quote", `http.host eq 'a'`),
		block("rx", `http.host matches "a(?=b)"`),
		block("array", `http.request.headers["a"] eq "b"`),
		block("cidr", `ip.src in {10.0.0.1/8} or ip.src in $offce or ip.src in $agents`),
		block("deep", strings.Repeat("(", 200)),
		block("empty", ""),
		{Expression: "ssl", Action: "deny"},
		{ID: "skip", Expression: "ssl", Action: waf.Skip, Response: waf.Response{Header: http.Header{"A": {"b\r\nC: d"}}}},
	}, lists...)
	var faults *waf.CompileError
	require.ErrorAs(t, err, &faults)
	assert.Equal(t, waf.Problem{Index: 0, Rule: "a", Line: 2, Column: 10, Reason: "contains needs a string, and ip.src is an address"}, faults.Problems[1])
	assert.Equal(t, `waf: rule a: line 1, column 1: unknown field "http.hots": did you mean http.host?
waf: rule a: line 2, column 10: contains needs a string, and ip.src is an address
waf: rule a: an earlier rule has the same ID
waf: rule quote: line 1, column 14: unexpected '\'': strings take plain double quotes
waf: rule rx: line 1, column 21: a lookahead is not supported: it cannot be matched in linear time
waf: rule array: line 1, column 1: http.request.headers["a"] is an array: compare one element, as with [0], or use any(…[*] …)
waf: rule cidr: line 1, column 12: "10.0.0.1/8" has bits set beyond its length: did you mean 10.0.0.0/8?
waf: rule cidr: line 1, column 37: unknown list $offce: did you mean office?
waf: rule cidr: line 1, column 57: list $agents: item 1: "curl" is not an IP address
waf: rule deep: line 1, column 102: the expression is nested more than 100 deep
waf: rule empty: line 1, column 1: expected a field or a function, not the end
waf: rule at index 8: the ID must have 1 to 128 letters, digits, '-', '_' and '.'
waf: rule at index 8: the action is "deny", and must be block, log, allow or skip
waf: rule skip: a skip rule must name the rules to skip
waf: rule skip: only a block rule can have a response
waf: rule skip: the response's header "A" is not valid`, err.Error())
}

func FuzzExpression(f *testing.F) {
	f.Add(`any(lower(http.request.headers["x-tag"][*]) wildcard "o*") xor not ip.src in {::1 192.0.2.0/24}`)
	f.Add(`lookup_json_string(http.request.body.raw, "user", 0) ~ r#"a"# || len(concat(http.host, 1)) >= 0x10 && ip.src in $office`)
	f.Add(`substring(url_decode(http.request.uri.args.values[1], "ru"), -2, 5) eq "\x27" or has_key(http.request.body.form, "a")`)
	f.Fuzz(func(t *testing.T, expression string) {
		ruleset, err := waf.Compile([]waf.Rule{{ID: "r", Expression: expression, Action: waf.Block}}, lists...)
		if err != nil {
			var faults *waf.CompileError
			require.ErrorAs(t, err, &faults)
			require.Positive(t, faults.Problems[0].Column)
			return
		}
		require.NotContains(t, waftest.Fired(waftest.New(t, waf.Options{LookupGeo: british}, ruleset), richRequest()), "limit:panic")
	})
}
