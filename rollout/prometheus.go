package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/foreshore-go/foreshore/internal/promquery"
	"github.com/foreshore-go/foreshore/rollout/internal/decide"
)

// PrometheusOptions configures [NewPrometheusGate].
type PrometheusOptions struct {
	// URL is the server's, without /api/v1.
	URL string
	// Requests and Failures are queries that count events, and the bad ones among them. In each,
	// $nodes becomes a quoted pattern for one group's names, and $window the stage's age:
	//
	//	increase(http_requests_total{node=~$nodes, code=~"5.."}[$window]) or vector(0)
	//
	// The series of a reply are added up. A reply with none is no data.
	Requests, Failures string
	// MinRequests and MaxFailureIncrease are as in a [Plan], with the same defaults.
	MinRequests        uint64
	MaxFailureIncrease float64
	// Transport may add credentials. The default is [http.DefaultTransport].
	Transport http.RoundTripper
}

// NewPrometheusGate returns a gate that compares the share of bad events on the nodes that took a
// change with that on the rest, or if none are left, on the same nodes just before the rollout.
// An empty reply or a failed query holds the stage.
func NewPrometheusGate(opts PrometheusOptions) (Gate, error) {
	tolerance := decide.Tolerance{MinRequests: cmp.Or(opts.MinRequests, 100), FailureIncrease: cmp.Or(opts.MaxFailureIncrease, 0.01)}
	switch {
	case !strings.Contains(opts.Requests, "$nodes") || !strings.Contains(opts.Failures, "$nodes"):
		return nil, errors.New("rollout: both Requests and Failures must use $nodes, or a group would be compared with itself")
	case !within(tolerance.FailureIncrease, 0, 1):
		return nil, fmt.Errorf("rollout: MaxFailureIncrease is %v, and must be from 0 to 1", opts.MaxFailureIncrease)
	}
	client, err := promquery.New(promquery.Options{URL: opts.URL, Transport: opts.Transport})
	if err != nil {
		return nil, fmt.Errorf("rollout: %w", err)
	}
	return prometheusGate{client, opts.Requests, opts.Failures, tolerance}.judge, nil
}

type prometheusGate struct {
	client             *promquery.Client
	requests, failures string
	tolerance          decide.Tolerance
}

func (g prometheusGate) judge(ctx context.Context, t Trial) error {
	now := time.Now()
	window := max(time.Second, now.Sub(t.StageStarted))
	candidate, err := g.sample(ctx, t.Candidate, window, now)
	if err != nil {
		return fmt.Errorf("under the new version: %w", err)
	}
	if len(t.Control) == 0 {
		t.Control, now = t.Candidate, t.Started
	}
	control, err := g.sample(ctx, t.Control, window, now)
	switch verdict := decide.Compare(candidate, control, g.tolerance); {
	case verdict.Result == decide.Fail: // an outage needs no control group
		return fmt.Errorf("%w: %s", ErrUnhealthy, verdict.Reason)
	case err != nil:
		return fmt.Errorf("under the old version: %w", err)
	case verdict.Result == decide.Hold:
		return errors.New(verdict.Reason)
	}
	return nil
}

func (g prometheusGate) sample(ctx context.Context, nodes []string, window time.Duration, at time.Time) (decide.Sample, error) {
	patterns := make([]string, len(nodes))
	for i, name := range nodes {
		patterns[i] = regexp.QuoteMeta(name)
	}
	fill := strings.NewReplacer("$nodes", strconv.Quote(strings.Join(patterns, "|")), "$window", fmt.Sprintf("%dms", window.Milliseconds()))
	requests, err := g.count(ctx, fill.Replace(g.requests), at)
	if err != nil {
		return decide.Sample{}, fmt.Errorf("counting requests: %w", err)
	}
	failures, err := g.count(ctx, fill.Replace(g.failures), at)
	if err != nil {
		return decide.Sample{}, fmt.Errorf("counting failures: %w", err)
	}
	// increase() extrapolates each series on its own.
	return decide.Sample{Requests: requests, Failures: min(failures, requests)}, nil
}

func (g prometheusGate) count(ctx context.Context, query string, at time.Time) (uint64, error) {
	samples, err := g.client.Query(ctx, query, at)
	if err != nil {
		return 0, err
	}
	if len(samples) == 0 {
		return 0, errors.New("no data in Prometheus")
	}
	var sum float64
	for _, s := range samples {
		sum += s.Value
	}
	if !within(sum, 0, 1<<53) {
		return 0, fmt.Errorf("%v is not a count", sum)
	}
	return uint64(math.Round(sum)), nil
}
