package rollout_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/internal/testlab"
	"github.com/foreshore-go/foreshore/rollout"
)

// startPrometheus gives a real server ten minutes of history, at 100 requests a second on each node.
// Each fails 1% of them, but "sick" has failed 30% for the last two minutes.
func startPrometheus(t *testing.T) (url string, stop func()) {
	var history strings.Builder
	now := time.Now().Unix()
	for _, metric := range []string{"requests", "failures"} {
		for _, node := range []string{`well.1`, `well"2`, "well-1", "sick"} {
			count := 0
			for age := int64(600); age >= -60; age-- {
				switch {
				case metric == "requests":
					count += 100
				case age < 120 && (node == "sick" || node == "well-1"): // the second matches well.1 as a pattern
					count += 30
				default:
					count++
				}
				fmt.Fprintf(&history, "%s_total{node=%q} %d %d\n", metric, node, count, now-age)
			}
		}
	}
	return testlab.RequirePrometheus(t, t.TempDir(), history.String())
}

func TestTheGateAgainstARealPrometheus(t *testing.T) {
	url, stop := startPrometheus(t)
	const requests, failures = `increase(requests_total{node=~$nodes}[$window])`, `increase(failures_total{node=~$nodes}[$window])`
	gate := func(failures string) rollout.Gate {
		g, err := rollout.NewPrometheusGate(rollout.PrometheusOptions{URL: url, Requests: requests, Failures: failures})
		require.NoError(t, err)
		return g
	}
	for name, tc := range map[string]struct {
		failures, candidate, control, want string
	}{
		"as good":              {failures, `well.1`, `well"2`, "^<nil>$"},
		"worse":                {failures, "sick", `well.1 well"2`, `^unhealthy: 30\.0% of .* 1\.0% of`},
		"as good as before":    {failures, `well.1 well"2`, "", "^<nil>$"},
		"worse than before":    {failures, "sick", "", "^unhealthy"},
		"no series":            {failures, "unknown", "well.1", "^under the new version: counting requests: no data"},
		"no control series":    {failures, "well.1", "unknown", "^under the old version: counting requests: no data"},
		"an unknown metric":    {`errors_total{node=~$nodes}`, "sick", "well.1", "counting failures: no data"},
		"not a number":         {failures + " * NaN", "well.1", `well"2`, "NaN is not a count"},
		"a query that is bad":  {failures + ")", "well.1", `well"2`, "status 400: .*parse error"},
		"a query that fails":   {`failures_total{node=~$nodes} + on() requests_total`, "well.1", `well"2`, "status 422"},
		"a query for a matrix": {`failures_total{node=~$nodes}[$window]`, "well.1", `well"2`, "must be a vector"},
	} {
		err := gate(tc.failures)(t.Context(), rollout.Trial{
			Candidate: strings.Fields(tc.candidate), Control: strings.Fields(tc.control),
			Started: time.Now().Add(-3 * time.Minute), StageStarted: time.Now().Add(-time.Minute),
		})
		assert.Regexp(t, tc.want, fmt.Sprint(err), name)
		assert.Equal(t, strings.HasPrefix(tc.want, "^unhealthy"), errors.Is(err, rollout.ErrUnhealthy), name)
	}

	// The history is older than these rollouts, so their stages are backdated.
	backdated := func(ctx context.Context, trial rollout.Trial) error {
		trial.Started, trial.StageStarted = trial.Started.Add(-3*time.Minute), trial.StageStarted.Add(-time.Minute)
		return gate(failures)(ctx, trial)
	}
	assert.Equal(t, rollout.Completed, rollOutTo(t, "well.1", time.Minute, backdated).Outcome)
	assert.Regexp(t, "^gate 1: unhealthy", rollOutTo(t, "sick", time.Minute, backdated).Reason)
	assert.Regexp(t, "^no pass within 1s: gate 1: .* no data", rollOutTo(t, "unknown", time.Second, backdated).Reason)
	stop()
	assert.Regexp(t, "^no pass within 1s: gate 1: .* prometheus: Post", rollOutTo(t, "well.1", time.Second, backdated).Reason)
}

// rollOutTo makes a change on a fleet of one, with nothing but the gate to judge it.
func rollOutTo(t *testing.T, name string, deadline time.Duration, gate rollout.Gate) rollout.Entry {
	reporter, err := rollout.NewReporter(rollout.Node{Name: name})
	require.NoError(t, err)
	directives := make(chan rollout.Directive, 10)
	c, err := rollout.NewController(t.Context(), rollout.ControllerOptions{
		Store: &memoryStore{records: map[string][]byte{}}, Gates: []rollout.Gate{gate}, Interval: 20 * time.Millisecond,
		Publish: func(_ context.Context, d rollout.Directive) error { directives <- d; return nil },
	})
	require.NoError(t, err)
	defer c.Close()
	for range 2 {
		_, err := c.Start(t.Context(), rollout.Change{}, rollout.Plan{Stages: []rollout.Stage{{}}, SkipTraffic: true, Deadline: deadline})
		require.NoError(t, err)
		for c.Status().Latest.Outcome == rollout.InProgress {
			reporter.Acted(<-directives, nil)
			require.NoError(t, c.Report(reporter.Report()))
		}
	}
	return c.Status().Latest
}

func TestAPrometheusGateNeedsToTellTheGroupsApart(t *testing.T) {
	_, err := rollout.NewPrometheusGate(rollout.PrometheusOptions{URL: "http://127.0.0.1:9090", Requests: "requests_total", Failures: "failures_total"})
	assert.ErrorContains(t, err, "$nodes")
}

func TestTheGateUsesItsTransport(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTeapot) }))
	defer server.Close()
	gate, err := rollout.NewPrometheusGate(rollout.PrometheusOptions{URL: server.URL, Requests: "$nodes", Failures: "$nodes", Transport: server.Client().Transport})
	require.NoError(t, err)
	assert.ErrorContains(t, gate(t.Context(), rollout.Trial{Candidate: []string{"a"}, Control: []string{"b"}}), "status 418")
}
