package site

import (
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
	"github.com/foreshore-go/foreshore/waf"
)

func TestFirewallEventsAreRecentFewAndShort(t *testing.T) {
	rules, err := waf.Compile([]waf.Rule{
		{ID: "friend", Expression: `http.request.uri.path eq "/"`, Action: waf.Allow},
		{ID: "rest", Expression: `http.request.uri.path ne "/"`, Action: waf.Block},
	})
	require.NoError(t, err)
	rt, load := reloader(t)
	attack := func(name string, requests int) {
		load(config.Site{Name: name, WAF: &config.WAF{Mode: config.Block, OwnRules: 1, Rulesets: []*waf.Ruleset{rules}}})
		require.Equal(t, http.StatusOK, statusOf(rt))
		for i := range requests {
			r := httptest.NewRequest(http.MethodGet, "/"+strconv.Itoa(i)+";id=secret?key=secret", nil)
			r.Header.Set("User-Agent", strings.Repeat("\u202e", 5000))
			rt.ServeHTTP(httptest.NewRecorder(), r)
		}
	}
	attack("first", 2)
	events := rt.FirewallEvents()
	require.Len(t, events, 2, "a rule that allows is no event")
	assert.Equal(t, []string{"/1", "/0"}, []string{events[0].Path, events[1].Path})
	assert.Regexp(t, `^(%[0-9A-F]{2}){67}…$`, events[0].UserAgent)

	began := time.Now()
	attack("second", 1000)
	assert.LessOrEqual(t, float64(rt.opts.events.added), 2+eventBurst+eventRate*time.Since(began).Seconds())
	attack("third", 50)
	events = rt.FirewallEvents()
	require.Len(t, events, keptEvents)
	assert.Equal(t, []string{"/49", "third", "second"}, []string{events[0].Path, events[49].Site, events[50].Site})
}

func TestTrafficIsTakenOnceAsSitesChange(t *testing.T) {
	rt, load := reloader(t)
	visit := func(name string, requests int) uint64 {
		load(config.Site{Name: name})
		for range requests {
			statusOf(rt)
		}
		traffic := rt.TakeTraffic()
		var timed uint64
		for _, n := range traffic.Durations {
			timed += n
		}
		assert.Equal(t, traffic.Classes[1], timed)
		return traffic.Classes[1]
	}
	assert.Equal(t, []uint64{5, 0, 2, 1}, []uint64{visit("a", 5), visit("a", 0), visit("a", 2), visit("b", 1)})
}
