package main

import (
	"context"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
)

const visitors, maxRequests = 8, 5_000_000

// seen is what visitors saw of one node.
type seen struct {
	requests int
	// noise counts the origin's 502s, and failed every other answer but 200, or the lack of one.
	noise, failed int
	versions      map[string]int
}

type traffic [fleetSize]seen

func (t *traffic) total() (sum seen) {
	for _, s := range t {
		sum.requests, sum.noise, sum.failed = sum.requests+s.requests, sum.noise+s.noise, sum.failed+s.failed
	}
	return sum
}

// load sends up to limit requests, to each node in turn, until ctx ends.
func (f *fleet) load(ctx context.Context, limit int64) *traffic {
	var t traffic
	for i := range t {
		t[i].versions = map[string]int{}
	}
	transport := &http.Transport{MaxIdleConnsPerHost: visitors, ResponseHeaderTimeout: plan.Deadline}
	defer transport.CloseIdleConnections()
	var sent atomic.Int64
	var mu sync.Mutex
	var running sync.WaitGroup
	for range visitors {
		running.Go(func() {
			for n := sent.Add(1); n <= limit && ctx.Err() == nil; n = sent.Add(1) {
				status, version := visit(transport, f.nodes[n%fleetSize].url)
				mu.Lock()
				s := &t[n%fleetSize]
				s.requests++
				s.versions[version]++
				if status == http.StatusBadGateway {
					s.noise++
				} else if status != http.StatusOK {
					s.failed++
				}
				mu.Unlock()
			}
		})
	}
	running.Wait()
	return &t
}

// under returns the traffic that was served while work ran.
func (f *fleet) under(ctx context.Context, work func() error) (*traffic, error) {
	ctx, stop := context.WithCancel(ctx)
	result := make(chan *traffic)
	go func() { result <- f.load(ctx, maxRequests) }()
	err := work()
	stop()
	return <-result, err
}

func visit(transport http.RoundTripper, url string) (status int, version string) {
	if rand.IntN(4) == 0 {
		url += "/checkout"
	}
	request, err := http.NewRequest(http.MethodGet, url, nil)
	if err != nil {
		return 0, ""
	}
	request.Header.Set("User-Agent", strings.Repeat("x", 200+rand.IntN(100)))
	response, err := transport.RoundTrip(request)
	if err != nil {
		return 0, ""
	}
	response.Body.Close()
	return response.StatusCode, response.Header.Get("X-Version")
}
