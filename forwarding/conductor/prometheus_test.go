package conductor_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/forwarding"
	"github.com/foreshore-go/foreshore/forwarding/conductor"
	"github.com/foreshore-go/foreshore/internal/testlab"
)

func TestSharesFollowTheLoadsInARealPrometheus(t *testing.T) {
	var history strings.Builder
	for instance, load := range map[string]float64{"10.0.0.1:9100": 0.8, "10.0.0.2": 0.2, "3": 0.5, "elsewhere:9100": 1} {
		for cpu := range 2 {
			fmt.Fprintf(&history, "busy{instance=%q,cpu=\"%d\"} %v %d\n", instance, cpu, load, time.Now().Unix()-10)
		}
	}
	url, stop := testlab.RequirePrometheus(t, t.TempDir(), history.String())
	source := func(query string) conductor.LoadSource {
		loads, err := conductor.NewPrometheusSource(conductor.PrometheusOptions{URL: url, Query: query})
		require.NoError(t, err)
		return loads
	}
	one := []forwarding.Server{{ID: 1, Addr: netip.MustParseAddr("10.0.0.1")}}
	for query, want := range map[string]string{"busy": "several series", "avg(busy)": "none of the query's 1 series", "busy{": "parse error"} {
		_, err := source(query)(t.Context(), one)
		require.ErrorContains(t, err, want)
	}

	store := &conductor.MemoryStore{}
	c, err := conductor.New(conductor.Options{
		Store: store, Buckets: 1024, Loads: source("avg by (instance) (busy)"), LoadInterval: 20 * time.Millisecond,
		Planner: forwarding.PlannerOptions{EvictAfter: 5 * time.Second, CookieLife: time.Millisecond},
	})
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	running.Go(func() { c.Run(ctx) })
	var agents []*conductor.Agent
	for id := range byte(3) {
		options := newServer(t, id+1, store).options
		options.File = ""
		options.Check = func() conductor.Condition { return conductor.Condition{Load: 0.1 + 0.3*float64(id)} } // it is not believed
		agent, err := conductor.NewAgent(options)
		require.NoError(t, err)
		running.Go(func() { agent.Run(ctx) })
		agents = append(agents, agent)
	}
	firsts := func(i int) int { return agents[i].Status().Sets[0].First }
	require.Eventually(t, func() bool { return firsts(1) > firsts(2)+50 && firsts(2) > firsts(0)+50 }, 30*time.Second, 10*time.Millisecond)

	stop()
	assert.Eventually(t, func() bool {
		before := c.Stats().Published
		time.Sleep(time.Second)
		return c.Stats().Published == before && firsts(1) > firsts(0)+100
	}, 30*time.Second, time.Millisecond, "without Prometheus the shares stay")
}

func TestTheSourceUsesItsTransport(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTeapot) }))
	defer server.Close()
	loads, err := conductor.NewPrometheusSource(conductor.PrometheusOptions{URL: server.URL, Query: "busy", Transport: server.Client().Transport})
	require.NoError(t, err)
	_, err = loads(t.Context(), nil)
	assert.ErrorContains(t, err, "status 418")
}
