package main

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// paceCollector keeps Go's collector from running too often for a small heap, or doubling a full
// cache's memory, until ctx ends. A GOGC in the environment has the last word on the second.
func paceCollector(ctx context.Context, cacheBytes func() int64) {
	// This raises the collector's floor, and is never touched, so it takes no memory itself.
	ballast := make([]byte, 32<<20)
	defer runtime.KeepAlive(ballast)
	live, current := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}, 100
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(250 * time.Millisecond):
		}
		metrics.Read(live)
		if percent := gcPercent(int64(live[0].Value.Uint64()), cacheBytes()); percent != current && os.Getenv("GOGC") == "" {
			current = percent
			debug.SetGCPercent(percent)
		}
	}
}

// gcPercent leaves room for garbage: a fifth of the cache, and all of the rest of the heap.
func gcPercent(live, cache int64) int {
	const step = 5 // since each change stops the world
	return int(100-80*min(cache, live)/max(live, 1)) / step * step
}
