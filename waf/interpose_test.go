package waf_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/waf"
	"github.com/foreshore-go/foreshore/waf/internal/waftest"
)

func TestMiddlewareRunsBetweenRulesets(t *testing.T) {
	var story []string
	firewall, err := waf.New(waf.Options{
		Limits:  waf.Limits{BufferedBytes: 300 << 10}, // room for one of these bodies
		OnEvent: func(_ *http.Request, e waf.Event) { story = append(story, e.Rule) },
		Rulesets: []*waf.Ruleset{
			waftest.Compile(t,
				waf.Rule{ID: "read", Expression: `http.request.body.raw contains "tide"`, Action: waf.Log},
				waf.Rule{ID: "first", Expression: `http.request.uri.path contains "first"`, Action: waf.Block},
				waf.Rule{ID: "allow", Expression: `http.request.uri.path contains "allow"`, Action: waf.Allow},
				waf.Rule{ID: "skip", Expression: `http.request.uri.path contains "skip"`, Action: waf.Skip, Skip: []string{"second"}}),
			waftest.Compile(t, waf.Rule{ID: "second", Expression: `http.request.uri.path contains "second"`, Action: waf.Block}),
		},
	})
	require.NoError(t, err)
	body := strings.Repeat("tide", 50<<10)
	handler := firewall.HandlerWith(1, func(rest http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch story = append(story, "between"); {
			case strings.Contains(r.URL.Path, "refuse"):
				w.WriteHeader(http.StatusTooManyRequests)
			case strings.Contains(r.URL.Path, "lose"):
				rest.ServeHTTP(w, r.WithContext(context.Background()))
			default:
				rest.ServeHTTP(w, r)
			}
		})
	}, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		got, _ := io.ReadAll(r.Body)
		assert.True(t, body == string(got))
	}))
	for _, c := range []struct {
		path   string
		status int
		story  string
	}{
		{"/second/refuse", 429, "between read"},
		{"/", 200, "between read"},
		{"/first", 403, "read first"},
		{"/second", 403, "between read second"},
		{"/second/skip", 200, "between read skip"},
		{"/second/allow", 200, "between read allow"},
		{"/allow/refuse", 429, "between read allow"},
		{"/second/lose", 403, "between second read"},
	} {
		w := httptest.NewRecorder()
		story = nil
		handler.ServeHTTP(w, waftest.Post(c.path, "text/plain", body))
		assert.Equal(t, c.status, w.Code, c.path)
		assert.Equal(t, c.story, strings.Join(story, " "), c.path)
	}
}

func TestBotFieldsHaveALookupOfTheirOwn(t *testing.T) {
	rules := []*waf.Ruleset{waftest.Compile(t, waf.Rule{ID: "a", Action: waf.Block, Expression: `bot.name eq "Tidebot" and bot.purpose eq "search" and
		bot.impostor and not cf.client.bot and cf.bot_management.score eq 1 and cf.bot_management.ja4 wildcard "t13d*"`})}
	_, err := waf.New(waf.Options{Rulesets: rules, LookupGeo: british})
	assert.ErrorContains(t, err, "rule a uses a bot field")

	calls := 0
	bot := func(*http.Request, netip.Addr) waf.Bot {
		calls++
		return waf.Bot{Name: "Tidebot", Purpose: "search", Impostor: true, Score: 1, JA4: "t13d1516h2"}
	}
	for i, opts := range []waf.Options{{Rulesets: rules, LookupBot: bot}, {Rulesets: rules, LookupGeo: british, LookupBot: bot}} {
		firewall, err := waf.New(opts)
		require.NoError(t, err)
		assert.True(t, firewall.Explain(waftest.Get("/")).Blocked)
		assert.Equal(t, i+1, calls)
	}
}
