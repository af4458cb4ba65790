package crs_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"runtime"
	"strings"
	"sync"
	"testing"

	coreruleset "github.com/corazawaf/coraza-coreruleset/v4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/internal/testlab/alloctest"
	"github.com/foreshore-go/foreshore/waf"
	"github.com/foreshore-go/foreshore/waf/crs"
	"github.com/foreshore-go/foreshore/waf/internal/waftest"
	"github.com/foreshore-go/foreshore/waf/seclang"
)

const injection = "1' or 1=1 --"

var escaped = url.QueryEscape(injection)

func must(opts crs.Options) *waf.Ruleset {
	ruleset, err := crs.Ruleset(opts)
	if err != nil {
		panic(err)
	}
	return ruleset
}

var (
	stock   = sync.OnceValue(func() *waf.Ruleset { return must(crs.Options{}) })
	lenient = sync.OnceValue(func() *waf.Ruleset {
		return must(crs.Options{
			AllowMethods: []string{"PUT"}, AllowEncodings: []string{"gzip"}, InspectResponses: true,
			AllowContentTypes: []string{"application/grpc+proto", "application/octet-stream"},
		})
	})
)

func TestAnAttackIsFoundInEveryKindOfField(t *testing.T) {
	firewall := waftest.New(t, waf.Options{}, lenient())
	for field, r := range map[string]*http.Request{
		"ARGS:q":                  waftest.Get("/?q=" + escaped),
		"REQUEST_COOKIES:c":       waftest.Get("/", "Cookie: c="+escaped),
		"REQUEST_HEADERS:Referer": waftest.Get("/", "Referer: "+injection),
		"ARGS:form":               waftest.Post("/", waftest.Form, "a=1&form="+escaped),
		"ARGS:json.a.1":           waftest.Post("/", waftest.JSON, `{"a":[0,"1\u0027 or 1=1 --"],"a":2}`),
		"ARGS:json.gzipped":       waftest.Post("/", waftest.JSON, waftest.Gzip(`{"gzipped":"`+injection+`"}`), "Content-Encoding: gzip"),
		"ARGS:part":               waftest.Post("/", waftest.Multipart, waftest.Parts("name=part\n"+injection)),
		"XML:/*":                  waftest.Post("/", "text/xml", "<a><b>1&apos; or 1=1 --</b></a>"),
	} {
		e := firewall.Explain(r)
		require.Len(t, e.Events, 2, field)
		event := e.Events[0]
		assert.Equal(t, []any{"942100", waf.Log, field, 5, "CRITICAL"}, []any{event.Rule, event.Action, event.Field, event.Score, event.Severity})
		assert.Contains(t, []string{injection, "[masked]"}, event.Value)
		assert.Contains(t, event.Tags, "attack-sqli")
		assert.Equal(t, "Inbound Anomaly Score Exceeded (Total Score: 5)", e.Events[1].Message)
		assert.Equal(t, []any{true, 403, 5}, []any{e.Blocked, e.Status, e.Score})
	}
}

func TestOptionsLetInWhatTheStockSetRefuses(t *testing.T) {
	method := func(name string) *http.Request {
		r := waftest.Post("/", waftest.JSON, "[]")
		r.Method = name
		return r
	}
	for _, c := range []struct {
		request        func() *http.Request
		stock, lenient string
	}{
		{func() *http.Request { return method("PUT") }, "911100 949110", ""},
		{func() *http.Request { return method("DELETE") }, "911100 949110", "911100 949110"},
		{func() *http.Request { return waftest.Post("/", "application/grpc+proto", "\x00\x00\x00\x00\x00") }, "920420 949110", ""},
		{func() *http.Request {
			return waftest.Post("/", waftest.JSON, waftest.Gzip("[]"), "Content-Encoding: GZIP")
		}, "920450 949110", ""},
		{func() *http.Request { return waftest.Get("/", "Content-Encoding: br") }, "920450 949110", "920450 949110"},
		{func() *http.Request { return waftest.Post("/", waftest.JSON, "[") }, "200002", "200002"},
	} {
		assert.Equal(t, c.stock, waftest.Fired(waftest.New(t, waf.Options{}, stock()), c.request()))
		assert.Equal(t, c.lenient, waftest.Fired(waftest.New(t, waf.Options{}, lenient()), c.request()))
	}
	assert.Equal(t, "REQUEST_HEADERS_NAMES:Proxy", waftest.New(t, waf.Options{}, stock()).Explain(waftest.Get("/", "Proxy: a", "Zone: b")).Events[0].Field)
}

func TestParanoiaAndThreshold(t *testing.T) {
	r := waftest.Get("/?a=%2541") // doubly encoded: a warning from level 2 up
	assert.Empty(t, waftest.Fired(waftest.New(t, waf.Options{}, stock()), r))
	assert.Equal(t, "920230 949110", waftest.Fired(waftest.New(t, waf.Options{}, must(crs.Options{Paranoia: 2, Threshold: 3})), r))
}

func TestBadOptionsAreNamed(t *testing.T) {
	for want, opts := range map[string]crs.Options{
		"from 1 to 4":             {Paranoia: 5},
		"negative":                {Threshold: -1},
		"not a method":            {AllowMethods: []string{`PUT',deny,msg:'`}},
		"without parameters":      {AllowContentTypes: []string{"text/plain; charset=utf-8"}},
		"could not be inspected":  {AllowEncodings: []string{"br"}},
		"mine.conf:1:1: unknown ": {After: []seclang.Source{seclang.Text("mine.conf", "SecRul")}},
	} {
		_, err := crs.Ruleset(opts)
		assert.ErrorContains(t, err, want)
	}
}

func TestExistingTuning(t *testing.T) {
	ruleset := must(crs.Options{
		Before: []seclang.Source{seclang.Files(coreruleset.FS, "@crs-setup.conf.example"), seclang.Text("before", `
			SecRule REQUEST_FILENAME "@beginsWith /off" "id:1,phase:1,pass,nolog,ctl:ruleRemoveByTag=OWASP_CRS"
			SecRule REQUEST_FILENAME "@beginsWith /cms" "id:2,phase:1,pass,nolog,ctl:ruleRemoveTargetByTag=attack-sqli;ARGS:text"
			SecRule REQUEST_FILENAME "@beginsWith /api" "id:3,phase:1,pass,nolog,setvar:'tx.allowed_methods=DELETE'"
			SecRule REQUEST_FILENAME "@beginsWith /new" "id:4,phase:1,pass,nolog,ctl:ruleEngine=DetectionOnly"`)},
		After: []seclang.Source{seclang.Text("after", `
			SecRuleRemoveById 913100 123456
			SecRuleUpdateTargetById 942100 "!ARGS:/^raw_/"
			SecRuleUpdateActionById 949110 "t:none,deny,status:406"`)},
	})
	firewall := waftest.New(t, waf.Options{}, ruleset)
	for target, status := range map[string]int{
		"/?text=": 406, "/off?text=": 200, "/cms?text=": 200, "/cms?title=": 406, "/?RAW_sql=": 200, "/new?text=": 200, "/api?raw_a=": 406,
	} {
		assert.Equal(t, status, waftest.Serve(firewall, waftest.Get(target+escaped, "User-Agent: sqlmap")).Code, target)
	}
	assert.Less(t, len(firewall.Stats().Rules), len(waftest.New(t, waf.Options{}, stock()).Stats().Rules)+10, "the higher levels are still settled")
}

func TestOwnRulesSkipAndSwitchesStopOWASPRules(t *testing.T) {
	own := waftest.Compile(t,
		waf.Rule{ID: "id", Expression: `http.request.uri.path eq "/id"`, Action: waf.Skip, Skip: []string{"942100", "942440"}},
		waf.Rule{ID: "tag", Expression: `http.request.uri.path eq "/tag"`, Action: waf.Skip, Skip: []string{"tag:attack-sqli"}})
	firewall := waftest.New(t, waf.Options{}, own, stock())
	// As a name it is remembered between requests, and what a skip let through must not be.
	for _, c := range [][2]string{{"/id", "id"}, {"/tag", "tag"}, {"/", "942100 949110"}, {"/id", "id"}, {"/", "942100 949110"}} {
		assert.Equal(t, c[1], waftest.Fired(firewall, waftest.Get(c[0]+"?2"+escaped)))
	}
	require.NoError(t, firewall.SetEnabled("942100", false))
	assert.Empty(t, waftest.Fired(firewall, waftest.Get("/?q="+escaped)))
	assert.NotEmpty(t, waftest.Fired(waftest.New(t, waf.Options{}, stock()), waftest.Get("/?q="+escaped)), "another site keeps the rule")
}

func noise(size int) string {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	return string(content)
}

func TestUploadsPassWhole(t *testing.T) {
	firewall := waftest.New(t, waf.Options{}, lenient())
	for contentType, body := range map[string]string{
		"application/octet-stream": "a=" + escaped + "&" + noise(3<<20),
		waftest.Multipart:          waftest.Parts("name=a; filename=a.txt\n--\r\n-- a comment\r\n--edgy\r\n--edge-\r\n"+injection, "name=b; filename=b.png\n"+noise(3<<20)),
	} {
		response := waftest.Serve(firewall, waftest.Post("/", contentType, body))
		assert.True(t, response.Code == 200 && response.Body.String() == body, contentType)
	}
}

func TestLargeJSONHasABudget(t *testing.T) {
	var rows []string
	for i := range 3000 {
		rows = append(rows, fmt.Sprintf(`{"id":%d,"note":"%s"}`, i, strings.Repeat(fmt.Sprintf("Parcel %d came today, and it's fine. ", i), 8)))
	}
	body := "[" + strings.Join(rows, ",") + "]"
	require.InDelta(t, 950_000, len(body), 90_000)
	e := waftest.New(t, waf.Options{}, stock()).Explain(waftest.Post("/", waftest.JSON, body))
	assert.Empty(t, e.Events, "ordinary text fits the default budget")

	e = waftest.New(t, waf.Options{Limits: waf.Limits{Work: 5e6}}, stock()).Explain(waftest.Post("/", waftest.JSON, body))
	assert.True(t, e.Blocked)
	assert.Equal(t, "limit:work", e.Events[0].Rule)
	assert.InEpsilon(t, 5e6, e.Work, 0.01)
}

func TestSecretsStayOutOfEventsAndLogs(t *testing.T) {
	const secret = "hunter2"
	attack := secret + "<script>alert(1)</script>' or 1=1 -- ;cat /etc/passwd http://a/" + secret
	quoted := url.QueryEscape(attack)
	var log bytes.Buffer
	firewall := waftest.New(t, waf.Options{
		Simulate: true, SecretNames: []string{"Motto"}, Logger: slog.New(slog.NewTextHandler(&log, nil)),
		OnEvent: func(_ *http.Request, e waf.Event) { fmt.Fprintln(&log, e) },
	}, waftest.Compile(t, waf.Rule{ID: "own", Action: waf.Log, Expression: `any(lower(http.request.uri.args.values[*]) contains "script") or
		http.cookie contains "script" or http.request.body.raw contains "script" or any(http.request.headers.values[*] contains "script")`}),
		must(crs.Options{Paranoia: 4}))
	for i, r := range []*http.Request{
		waftest.Get("/?Password=" + quoted),
		waftest.Get("/?my_motto=" + quoted),
		waftest.Get("/?next=" + url.QueryEscape("/a?token="+attack)),
		waftest.Get("/", "Cookie: a="+quoted),
		waftest.Get("/", "Cookie: "+quoted),
		waftest.Get("/", "Authorization: Bearer "+attack),
		waftest.Get("/", "X-Api-Key: "+attack),
		waftest.Get("/", "Referer: https://a.example/?a="+attack),
		waftest.Post("/", waftest.Form, "user=ann&pwd="+quoted),
		waftest.Post("/", waftest.Form, `{"password":"`+attack+`"}`),
		waftest.Post("/", waftest.JSON, `{"auth":{"value":"`+attack+`"}}`),
		waftest.Post("/", waftest.Multipart, waftest.Parts("name=passphrase\n"+attack)),
		waftest.Post("/", "text/xml", "<password><![CDATA["+attack+"]]></password>"),
	} {
		log.Reset()
		waftest.Serve(firewall, r)
		assert.Contains(t, log.String(), "[masked]", i)
		assert.NotContains(t, strings.ToLower(log.String()), secret, i)
	}
	log.Reset()
	waftest.Serve(firewall, waftest.Get("/?keyword=%3Cscript%3E%1b%0a"))
	assert.Contains(t, log.String(), `<script>\x1b\n`, "other values show, as text")
	assert.NotContains(t, log.String(), "\x1b")
}

func TestManySitesAndReloadsDoNotMultiplyMemory(t *testing.T) {
	ruleset := stock()
	before, sites := alloctest.Heap(), make([]*waf.Firewall, 1000)
	for i := range sites {
		sites[i] = waftest.New(t, waf.Options{}, ruleset)
		waftest.Serve(sites[i], waftest.Get("/?q=a"))
	}
	shared := alloctest.Heap()
	assert.Less(t, shared-before, int64(20<<20))
	for range 3 {
		require.NoError(t, sites[0].SetRulesets(must(crs.Options{})))
		waftest.Serve(sites[0], waftest.Get("/?q=a"))
	}
	require.NoError(t, sites[0].SetRulesets(ruleset))
	assert.Less(t, alloctest.Heap()-shared, int64(1<<20))
	runtime.KeepAlive(sites)
}

func TestAnOrdinaryGetHardlyAllocates(t *testing.T) {
	handler := waftest.New(t, waf.Options{}, stock()).Handler(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	w, r := httptest.NewRecorder(), waftest.Get("/shop/list.html?page=2&sort=price", "Referer: https://shop.example/a/b?c=d",
		"User-Agent: Mozilla/5.0 (X11; Linux x86_64) Firefox/140.0", "Cookie: cart=21749c78-a34f-9a15-f219-e01785aabf72; theme=dark")
	if !raceDetector { // which empties pools at random
		assert.Zero(t, alloctest.Count(func() { handler.ServeHTTP(w, r) }))
	}
}
