package waf_test

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/waf"
	"github.com/foreshore-go/foreshore/waf/internal/waftest"
	"github.com/foreshore-go/foreshore/waf/seclang"
)

var small = waf.Limits{BodyBytes: 1000, UploadBytes: 5000, Values: 20, Depth: 4}

// bothLanguages returns rulesets that block the word "attack" in a body's fields.
func bothLanguages(t *testing.T) map[string]*waf.Ruleset {
	modSecurity, err := seclang.Compile(seclang.Text("", `SecRule ARGS|XML "@contains attack" "id:1,deny"`))
	require.NoError(t, err)
	own := waftest.Compile(t, waf.Rule{ID: "1", Expression: `any(http.request.body.form.values[*] contains "attack")`, Action: waf.Block})
	return map[string]*waf.Ruleset{"own": own, "seclang": modSecurity}
}

func TestLimitsFailClosedOrOpenAndTheBodyArrivesWhole(t *testing.T) {
	padding := strings.Repeat("x", 1000)
	for name, c := range map[string]struct {
		contentType, body, encoding, limit string
		status                             int
	}{
		"form at the limit":  {waftest.Form, "a=" + padding[2:], "", "", 200},
		"form":               {waftest.Form, "a=" + padding[1:], "", "limit:body", 413},
		"JSON":               {waftest.JSON, `["` + padding + `"]`, "", "limit:body", 413},
		"XML":                {"text/xml", `<a>` + padding + `</a>`, "", "limit:body", 413},
		"inflated":           {waftest.JSON, waftest.Gzip(`["` + strings.Repeat(padding, 100) + `"]`), "gzip", "limit:body", 413},
		"multipart field":    {waftest.Multipart, waftest.Parts("name=a\n" + padding), "", "limit:body", 413},
		"file":               {waftest.Multipart, waftest.Parts("name=a; filename=b\n" + strings.Repeat(padding, 4)), "", "", 200},
		"upload":             {waftest.Multipart, waftest.Parts("name=a; filename=b\n" + strings.Repeat(padding, 5)), "", "limit:body", 413},
		"opaque":             {"image/png", strings.Repeat(padding, 100), "", "", 200},
		"values":             {waftest.Form, strings.Repeat("a=1&", 21), "", "limit:values", 413},
		"JSON at its depth":  {waftest.JSON, "[[[[1]]]]", "", "", 200},
		"JSON depth":         {waftest.JSON, "[[[[[1]]]]]", "", "limit:depth", 413},
		"XML depth":          {"text/xml", "<a><a><a><a><a/></a></a></a></a>", "", "limit:depth", 413},
		"encoding":           {waftest.JSON, "?", "br", "limit:encoding", 415},
		"malformed":          {waftest.JSON, `{"a":1,}`, "", "limit:malformed", 400},
		"corrupt gzip":       {waftest.JSON, waftest.Gzip("[1]")[:15], "gzip", "limit:malformed", 400},
		"multipart, cut off": {waftest.Multipart, strings.TrimSuffix(waftest.Parts("name=a\nb"), "--edge--\r\n"), "", "limit:malformed", 400},
	} {
		for language, ruleset := range bothLanguages(t) {
			for _, chunked := range []bool{false, true} {
				request := func() *http.Request {
					r := waftest.Post("/", c.contentType, c.body, "Content-Encoding: "+c.encoding)
					if chunked {
						r.ContentLength, r.Body = -1, io.NopCloser(iotest.HalfReader(r.Body))
					}
					return r
				}
				closed := waftest.New(t, waf.Options{Limits: small}, ruleset)
				assert.Equal(t, c.limit, waftest.Fired(closed, request()), "%s, %s", name, language)
				assert.Equal(t, c.status, waftest.Serve(closed, request()).Code, "%s, %s", name, language)

				open := []*waf.Firewall{
					waftest.New(t, waf.Options{Limits: small, FailOpen: true}, ruleset),
					waftest.New(t, waf.Options{Limits: small, Simulate: true}, ruleset),
					waftest.New(t, waf.Options{Limits: small}, ruleset.Simulated()),
				}
				if c.limit != "" {
					require.NoError(t, closed.SetEnabled(c.limit, false))
					skipper := waftest.Compile(t, waf.Rule{ID: "s", Expression: "not ssl", Action: waf.Skip, Skip: []string{c.limit}})
					open = append(open, closed, waftest.New(t, waf.Options{Limits: small}, skipper, ruleset))
				}
				for i, firewall := range open {
					response := waftest.Serve(firewall, request())
					assert.True(t, response.Code == 200 && response.Body.String() == c.body, "%s, %s, way %d", name, language, i)
					assert.Contains(t, waftest.Fired(firewall, request()), c.limit)
				}
			}
		}
	}
}

func TestFailingOpenStillInspectsTheStart(t *testing.T) {
	for language, ruleset := range bothLanguages(t) {
		firewall := waftest.New(t, waf.Options{Limits: small, FailOpen: true}, ruleset)
		assert.Equal(t, 403, waftest.Serve(firewall, waftest.Post("/", waftest.JSON, `["attack","`+strings.Repeat("x", 2000)+`"]`)).Code, language)
	}
}

func TestHeldBodiesShareOneBound(t *testing.T) {
	ruleset := bothLanguages(t)["own"]
	first := waftest.New(t, waf.Options{Limits: waf.Limits{BufferedBytes: 200_000}}, ruleset)
	second := waftest.New(t, waf.Options{BuffersOf: first}, ruleset)
	form := func(size int) *http.Request { return waftest.Post("/", waftest.Form, strings.Repeat("x", size)) }
	held := false
	first.Handler(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		held = true
		assert.Equal(t, 503, waftest.Serve(second, form(200_000)).Code)
		assert.Equal(t, 200, waftest.Serve(second, form(60_000)).Code, "a small form always has room")
	})).ServeHTTP(httptest.NewRecorder(), form(200_000))
	assert.True(t, held)
	assert.Equal(t, 200, waftest.Serve(second, form(200_000)).Code)
}

func TestABrokenBodyBreaksAtTheSamePlace(t *testing.T) {
	cause := errors.New("the client left")
	r := waftest.Post("/", waftest.JSON, "")
	r.ContentLength, r.Body = -1, io.NopCloser(io.MultiReader(strings.NewReader(`{"a":`), iotest.ErrReader(cause)))
	waftest.New(t, waf.Options{}, bothLanguages(t)["own"]).Explain(r)
	body, err := io.ReadAll(r.Body)
	assert.Equal(t, `{"a":`, string(body))
	assert.ErrorIs(t, err, cause)
}

type unreadable struct{ t *testing.T }

func (u unreadable) Read([]byte) (int, error) {
	u.t.Error("the firewall waited for the body")
	return 0, io.EOF
}

func TestStreamsAreNotWaitedFor(t *testing.T) {
	raw := waftest.Compile(t, waf.Rule{ID: "r", Expression: `http.request.body.raw contains "a"`, Action: waf.Block})
	for contentType, ruleset := range map[string]*waf.Ruleset{
		"application/grpc+json": raw,
		"application/x-ndjson":  raw.Simulated(),
		waftest.JSON:            waftest.Compile(t, onQuery("bad", waf.Block)),
	} {
		r := waftest.Post("/", contentType, "")
		r.ProtoMajor, r.ContentLength, r.Body = 2, -1, io.NopCloser(unreadable{t})
		assert.Empty(t, waftest.Fired(waftest.New(t, waf.Options{}, ruleset), r))
	}
	// A ruleset that can block still gets what one on trial passed over.
	r := waftest.Post("/", "text/plain", "a")
	r.ContentLength = -1
	assert.True(t, waftest.New(t, waf.Options{}, raw.Simulated(), raw).Explain(r).Blocked)
}

func TestChunksDoNotHideTheSizeOfABody(t *testing.T) {
	firewall := waftest.New(t, waf.Options{Limits: small}, waftest.Compile(t, waf.Rule{ID: "r", Expression: `http.request.body.size gt 5000`, Action: waf.Block}))
	for size, fired := range map[int]string{1000: "", 6000: "limit:body"} {
		r := waftest.Post("/", "image/png", strings.Repeat("x", size))
		r.ContentLength = -1
		assert.Equal(t, fired, waftest.Fired(firewall, r))
	}
}

func TestATrialLeavesTheWholeBudgetToTheRulesThatBlock(t *testing.T) {
	ruleset := bothLanguages(t)["seclang"]
	form := func() *http.Request { return waftest.Post("/", waftest.Form, "a="+strings.Repeat("x", 10_000)) }
	needed := waftest.New(t, waf.Options{}, ruleset).Explain(form()).Work
	firewall := waftest.New(t, waf.Options{Limits: waf.Limits{Work: int64(needed)}}, ruleset.Simulated(), ruleset.Simulated(), ruleset)
	assert.False(t, firewall.Explain(form()).Blocked)
}
