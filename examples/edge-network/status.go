package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"

	"github.com/foreshore-go/foreshore/forwarding"
)

// status is the part of /v1/status that the events look at.
type status struct {
	PID           int
	Sites         []siteStatus
	Configuration struct{ Version, Stable, Candidate, Error string }
	Cluster       struct{ Members []struct{ Name string } }
	Packets       struct {
		Dropped    uint64
		NormalRate float64 `json:"normal_rate"`
		Floods     []struct{ Fingerprint string }
	}
	Balancing struct {
		ID     forwarding.ServerID
		Faults []string
		Sets   []struct{ Buckets, First, Unmoved int }
	}
}

type siteStatus struct {
	Name     string
	Requests uint64
	Floods   struct {
		NormalRate float64 `json:"normal_rate"`
		Rules      []struct{ Match string }
	}
}

func (s status) shop() siteStatus {
	for _, site := range s.Sites {
		if site.Name == "shop" {
			return site
		}
	}
	return siteStatus{}
}

func (n *node) status(ctx context.Context) (s status, err error) {
	text, err := n.askAdmin(ctx, "/v1/status")
	if err == nil {
		err = json.Unmarshal(text, &s)
	}
	return s, err
}

func (n *node) askAdmin(ctx context.Context, path string) ([]byte, error) {
	token, err := os.ReadFile(n.network.path("admin.token"))
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://127.0.0.1:9090"+path, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+string(token))
	client := http.Client{Timeout: requestTimeout, Transport: &http.Transport{DialContext: n.DialContext, DisableKeepAlives: true, DisableCompression: true}}
	response, err := client.Do(request)
	if err != nil {
		return nil, fmt.Errorf("%v: %w", n, err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%v answers %s with %s", n, path, response.Status)
	}
	return io.ReadAll(response.Body)
}

// awaitEach waits until each node's status has passed a test.
func awaitEach(ctx context.Context, nodes []*node, what string, test func(status) bool) error {
	for _, n := range nodes {
		err := await(ctx, func() error {
			s, err := n.status(ctx)
			if err == nil && !test(s) {
				err = fmt.Errorf("still waiting for %v %s: %+v", n, what, s)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// total adds up one of the nodes' counters.
func total(ctx context.Context, nodes []*node, counter func(status) uint64) (sum uint64, err error) {
	for _, n := range nodes {
		s, err := n.status(ctx)
		if err != nil {
			return 0, err
		}
		sum += counter(s)
	}
	return sum, nil
}
