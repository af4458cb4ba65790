package main

import (
	"math"
	"runtime"
	"slices"

	boom "github.com/tylertreat/BoomFilters"

	"github.com/foreshore-go/foreshore/bench/internal/report"
	"github.com/foreshore-go/foreshore/countmin"
)

const (
	k           = 100
	memoryLimit = 16_000
	topKRounds  = 9
	topKStream  = 1_000_000
)

func measureTopK(r *report.Report, keys zipf) error {
	options, heapBytes, err := fitInHeap()
	if err != nil {
		return err
	}
	var ourNanos, ourFound, peerNanos, peerFound []float64
	var ours *countmin.TopK
	add := func(s stream) {
		for i := range s.len() {
			ours.Add(s.key(i), 1)
		}
	}
	for range topKRounds {
		s := keys.draw(topKStream)
		truth := s.heaviest(k)
		if ours, err = countmin.NewTopK(options); err != nil {
			return err
		}
		runtime.GC() // so that nobody pays for the exact count's garbage
		ourNanos = append(ourNanos, nanosPerKey(s, add))
		ourFound = append(ourFound, found(truth, ours.AppendTop(nil), func(item countmin.Item) []byte { return item.Key }))

		peer := newPeer()
		peerNanos = append(peerNanos, nanosPerKey(s, func(s stream) {
			for i := range s.len() {
				peer.Add(s.key(i))
			}
		}))
		peerFound = append(peerFound, found(truth, peer.Elements(), func(e *boom.Element) []byte { return e.Data }))
	}

	r.Section("Top 100 of a million adds, 16-byte keys, Zipf 0.8 over a million")
	r.Figure("BoomFilters TopK.Add", median(peerNanos), "ns")
	r.Figure("TopK.Add", median(ourNanos), "ns")
	r.AtLeast("speed over BoomFilters", median(peerNanos)/median(ourNanos), 3, "×")
	r.Figure("found by BoomFilters, median", median(peerFound), "keys")
	r.Figure("found by TopK, median", median(ourFound), "keys")
	r.AtLeast("found by TopK, worst stream", slices.Min(ourFound), 80, "keys")
	r.AtMost("TopK's heap, with keys and the allocator's rounding", heapBytes, memoryLimit, "bytes")
	r.AtMost("allocations in a million adds", allocations(keys.draw(topKStream), add), 0, "")
	return nil
}

// newPeer spends the whole limit on 4 rows of counters. Its heap and keys come free, which favours it.
func newPeer() *boom.TopK {
	const depth, columns = 4, memoryLimit / 4 / 8
	return boom.NewTopK(math.E/(columns-0.5), math.Exp(-(depth - 0.5)), k) // it rounds both up
}

// fitInHeap lowers MemoryBytes until what the allocator really hands out is within the limit.
func fitInHeap() (options countmin.TopKOptions, heapBytes float64, err error) {
	options = countmin.TopKOptions{K: k, MaxKeyBytes: keyLen, MemoryBytes: memoryLimit}
	for ; ; options.MemoryBytes -= 64 {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err = countmin.NewTopK(options)
		runtime.ReadMemStats(&after)
		heapBytes = float64(after.TotalAlloc - before.TotalAlloc)
		if err != nil || heapBytes <= memoryLimit {
			return options, heapBytes, err
		}
	}
}

func found[T any](truth [][keyLen]byte, reported []T, key func(T) []byte) (count float64) {
	for _, item := range reported {
		if slices.Contains(truth, [keyLen]byte(key(item))) {
			count++
		}
	}
	return count
}

func median(values []float64) float64 {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}
