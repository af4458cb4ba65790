package conductor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/foreshore-go/foreshore/forwarding"
	"github.com/foreshore-go/foreshore/internal/promquery"
)

// PrometheusOptions configure [NewPrometheusSource].
type PrometheusOptions struct {
	// URL is the server's, without /api/v1. It is required.
	URL string
	// Query gives one series for each server. It is required.
	Query string
	// Label holds the server's ID, or its address with or without a port. The default is "instance".
	Label string
	// Transport may add credentials. The default is [http.DefaultTransport].
	Transport http.RoundTripper
}

// NewPrometheusSource returns a source that reads the loads with an instant query. It fails if no series
// names a server, or if two name the same one.
func NewPrometheusSource(options PrometheusOptions) (LoadSource, error) {
	client, err := promquery.New(promquery.Options{URL: options.URL, Transport: options.Transport})
	if err != nil {
		return nil, fmt.Errorf("conductor: %w", err)
	} else if options.Query == "" {
		return nil, errors.New("conductor: there is no Query for the loads")
	}
	label := cmp.Or(options.Label, "instance")
	return func(ctx context.Context, servers []forwarding.Server) (map[forwarding.ServerID]float64, error) {
		samples, err := client.Query(ctx, options.Query, time.Time{})
		if err != nil {
			return nil, err
		}
		return loadsOf(samples, label, servers)
	}, nil
}

func loadsOf(samples []promquery.Sample, label string, servers []forwarding.Server) (map[forwarding.ServerID]float64, error) {
	named := map[string]forwarding.ServerID{}
	for _, s := range servers {
		named[strconv.Itoa(int(s.ID))], named[s.Addr.String()] = s.ID, s.ID
	}
	loads := map[forwarding.ServerID]float64{}
	for _, sample := range samples {
		host, _, _ := net.SplitHostPort(sample.Labels[label]) // it is empty without a port
		id := cmp.Or(named[sample.Labels[label]], named[host])
		if _, isTwice := loads[id]; isTwice {
			return nil, fmt.Errorf("the query gives server %d several series: average them by (%s)", id, label)
		} else if id != 0 {
			loads[id] = sample.Value
		}
	}
	if len(loads) == 0 {
		return nil, fmt.Errorf("none of the query's %d series has a server's ID or address as its label %q", len(samples), label)
	}
	return loads, nil
}
