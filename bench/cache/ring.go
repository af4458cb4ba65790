package main

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/golang/groupcache/consistenthash"

	"github.com/foreshore-go/foreshore/bench/internal/report"
	"github.com/foreshore-go/foreshore/cache/ring"
	"github.com/foreshore-go/foreshore/internal/testlab/alloctest"
)

// groupcacheReplicas is its own default.
const groupcacheReplicas = 50

func measureRing(r *report.Report) error {
	var members []ring.Server
	peer := consistenthash.New(groupcacheReplicas, nil)
	for i := range 300 {
		members = append(members, ring.Server{Name: fmt.Sprint("server-", i)})
		peer.Add(members[i].Name)
	}
	began := time.Now()
	ours, err := ring.New(members)
	if err != nil {
		return err
	}
	building := time.Since(began)
	keys := make([]string, 1<<20)
	for i := range keys {
		keys[i] = fmt.Sprintf("https://shop.example/products/%d.jpg", rand.Uint32())
	}
	turn := func(lookup func(string) string) func() (float64, error) {
		return func() (float64, error) {
			began := time.Now()
			for _, key := range keys {
				if lookup(key) == "" {
					return 0, fmt.Errorf("%s has no owner", key)
				}
			}
			return float64(time.Since(began)) / float64(len(keys)), nil
		}
	}
	busiest := func(lookup func(string) string) (most float64) {
		load := map[string]float64{}
		for _, key := range keys {
			load[lookup(key)]++
			most = max(most, load[lookup(key)])
		}
		return most * float64(len(members)) / float64(len(keys))
	}
	costs, err := report.Medians(9, turn(peer.Get), turn(ours.Lookup))
	if err != nil {
		return err
	}
	r.Section("A lookup among 300 servers, over a million keys")
	r.Figure("groupcache", costs[0], "ns")
	r.Figure("ring", costs[1], "ns")
	r.AtLeast("ring's speed against groupcache's", costs[0]/costs[1], 2, "×")
	r.AtMost("ring's allocations", float64(alloctest.Count(func() { ours.Lookup(keys[0]) })), 0, "")
	r.Figure("groupcache's busiest server, against the mean", busiest(peer.Get), "×")
	r.Figure("ring's busiest server, against the mean", busiest(ours.Lookup), "×")
	r.Figure("building the ring", building.Seconds()*1000, "ms")
	return nil
}
