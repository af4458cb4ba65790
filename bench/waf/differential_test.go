package main

import (
	"flag"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/corazawaf/coraza/v3"
	"github.com/corazawaf/coraza/v3/experimental/plugins/plugintypes"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/bench/internal/peer"
	"github.com/foreshore-go/foreshore/bench/internal/traffic"
	"github.com/foreshore-go/foreshore/waf"
	"github.com/foreshore-go/foreshore/waf/crs"
)

var (
	requests = flag.Int("requests", 2000, "how many requests each paranoia level gets")
	seed     = flag.Uint64("seed", 1, "the seed of those requests")
)

// outcome is what a firewall made of an exchange.
type outcome struct {
	rules []string // sorted
	score int
}

func (o outcome) equals(other outcome) bool {
	return o.score == other.score && slices.Equal(o.rules, other.rules)
}

type judge func(*traffic.Exchange) outcome

func ours(t *testing.T, paranoia int) judge {
	ruleset, err := crs.Ruleset(crs.Options{Paranoia: paranoia, InspectResponses: true})
	require.NoError(t, err)
	var o outcome
	firewall, err := waf.New(waf.Options{Rulesets: []*waf.Ruleset{ruleset}, Simulate: true, OnEvent: func(_ *http.Request, event waf.Event) {
		o.rules, o.score = append(o.rules, event.Rule), o.score+event.Score
	}})
	require.NoError(t, err)
	return func(e *traffic.Exchange) outcome {
		r, err := e.Request()
		require.NoError(t, err)
		o = outcome{}
		firewall.Handler(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "text/html")
			w.WriteHeader(e.Status)
			_, _ = io.WriteString(w, e.ResponseBody)
		})).ServeHTTP(httptest.NewRecorder(), r)
		slices.Sort(o.rules)
		return o
	}
}

func theirs(t *testing.T, paranoia int) judge {
	// Coraza logs a rule only if it or its phase's default says so.
	firewall, err := peer.New(paranoia, `SecRuleEngine DetectionOnly
		SecDefaultAction "phase:3,log,pass"
		SecDefaultAction "phase:4,log,pass"`)
	require.NoError(t, err)
	return func(e *traffic.Exchange) outcome { return askCoraza(t, firewall, e) }
}

func askCoraza(t *testing.T, firewall coraza.WAF, e *traffic.Exchange) (o outcome) {
	r, err := e.Request()
	require.NoError(t, err)
	tx := firewall.NewTransaction()
	defer tx.Close()
	tx.ProcessConnection("198.51.100.7", 50000, "", 0)
	tx.ProcessURI(r.RequestURI, r.Method, r.Proto)
	r.Header["Transfer-Encoding"] = r.TransferEncoding
	if r.Host != "" {
		r.Header.Set("Host", r.Host)
	}
	for name, values := range r.Header {
		for _, value := range values {
			tx.AddRequestHeader(name, value)
		}
	}
	tx.ProcessRequestHeaders()
	_, _, err = tx.ReadRequestBodyFrom(r.Body)
	require.NoError(t, err)
	_, err = tx.ProcessRequestBody()
	require.NoError(t, err)
	tx.AddResponseHeader("Content-Type", "text/html")
	tx.ProcessResponseHeaders(e.Status, r.Proto)
	_, _, err = tx.WriteResponseBody([]byte(e.ResponseBody))
	require.NoError(t, err)
	_, err = tx.ProcessResponseBody()
	require.NoError(t, err)
	tx.ProcessLogging()

	for _, match := range tx.MatchedRules() {
		if match.(interface{ Log() bool }).Log() {
			o.rules = append(o.rules, strconv.Itoa(match.Rule().ID()))
		}
	}
	slices.Sort(o.rules)
	for _, name := range []string{"detection_inbound_anomaly_score", "detection_outbound_anomaly_score"} {
		score, err := strconv.Atoi(tx.(plugintypes.TransactionState).Variables().TX().Get(name)[0])
		require.NoError(t, err)
		o.score += score
	}
	return o
}

// exchanges goes round the rules of a level, with ordinary traffic as every tenth.
func exchanges(rules []*traffic.Rule, paranoia int) func(yield func(*traffic.Exchange) bool) {
	return func(yield func(*traffic.Exchange) bool) {
		v := traffic.NewVisitor(*seed<<8 | uint64(paranoia))
		ordinary := []func() *traffic.Exchange{v.Get, func() *traffic.Exchange { return v.Form(200) }, func() *traffic.Exchange { return v.JSON(200) }}
		for i := range *requests {
			e := v.Aimed(rules[(i-i/10)%len(rules)])
			if i%10 == 0 {
				e = ordinary[v.IntN(len(ordinary))]()
			}
			if !yield(e) {
				return
			}
		}
	}
}

func TestSameRulesAndScoresAsCoraza(t *testing.T) {
	all, err := traffic.Rules()
	require.NoError(t, err)
	var triggered sync.Map
	t.Run("paranoia", func(t *testing.T) {
		for paranoia := 1; paranoia <= 4; paranoia++ {
			t.Run(fmt.Sprint(paranoia), func(t *testing.T) {
				t.Parallel()
				rules := slices.DeleteFunc(slices.Clone(all), func(r *traffic.Rule) bool { return r.Paranoia > paranoia })
				compare(t, ours(t, paranoia), theirs(t, paranoia), exchanges(rules, paranoia), &triggered)
			})
		}
	})
	var missed []string
	for _, r := range all {
		if _, ok := triggered.Load(r.ID); !ok {
			missed = append(missed, r.ID)
		}
	}
	t.Logf("%d of %d detection rules fired in both; not %s", len(all)-len(missed), len(all), strings.Join(missed, " "))
	assert.LessOrEqual(t, 10*len(missed), len(all))
}

func compare(t *testing.T, ours, theirs judge, exchanges func(func(*traffic.Exchange) bool), triggered *sync.Map) {
	excused, total := map[string]int{}, 0
	for e := range exchanges {
		got, want := ours(e), theirs(e)
		if got.equals(want) {
			for _, id := range got.rules {
				triggered.Store(id, true)
			}
		} else if reason := excuse(e, ours, theirs); reason != "" {
			excused[reason]++
			total++
		} else {
			t.Errorf("scores %d and %d, only here %v, only in Coraza %v\n%s", got.score, want.score, without(got.rules, want.rules), without(want.rules, got.rules), e)
		}
	}
	for _, reason := range slices.Sorted(maps.Keys(excused)) {
		t.Logf("%d × %s", excused[reason], reason)
	}
	t.Logf("%d of %d requests differ on purpose", total, *requests)
	assert.LessOrEqual(t, 200*total, *requests)
}

func without(rules, others []string) []string {
	return slices.DeleteFunc(slices.Clone(rules), func(id string) bool { return slices.Contains(others, id) })
}
