package main

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"strconv"

	"github.com/foreshore-go/foreshore/bench/internal/report"
	"github.com/foreshore-go/foreshore/cache"
	"github.com/foreshore-go/foreshore/internal/testlab/alloctest"
)

const budget = 64 << 20

type discard struct{ header http.Header }

func (w discard) Header() http.Header          { return w.header }
func (discard) WriteHeader(int)                {}
func (discard) Write(data []byte) (int, error) { return len(data), nil }

func measureHeap(r *report.Report) error {
	r.Section("Ten times more content than a budget of 64 MiB: the largest heap, against that budget")
	for _, mix := range []struct {
		name string
		size func() int
	}{
		{"bodies of 1 KB", func() int { return small }},
		{"bodies of 100 KB", func() int { return large }},
		{"bodies of 100 B to 1.6 MB", func() int { return 100<<rand.IntN(14) + rand.IntN(100<<rand.IntN(14)) }},
	} {
		for _, percent := range []int{100, 20} {
			usual := debug.SetGCPercent(percent)
			live, allocated, err := largestHeap(mix.size)
			if debug.SetGCPercent(usual); err != nil {
				return err
			}
			if percent == 100 {
				r.AtMost(mix.name+", live", live/budget, 1.3, "×")
			}
			r.Figure(fmt.Sprintf("%s, with garbage at GOGC=%d", mix.name, percent), allocated/budget, "×")
		}
	}
	return nil
}

func largestHeap(nextSize func() int) (live, allocated float64, err error) {
	content, size := []byte(text(2<<20)), 0
	before := alloctest.Heap()
	c, err := cache.New(cache.Options{MemoryBytes: budget})
	if err != nil {
		return 0, 0, err
	}
	defer c.Close()
	handler := c.Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		size, _ := strconv.Atoi(r.URL.RawQuery)
		w.Header().Set("Cache-Control", "max-age=3600")
		w.Header().Set("Content-Length", r.URL.RawQuery)
		w.Header().Set("Etag", strconv.Quote(r.URL.Path))
		_, _ = w.Write(content[:size])
	}))
	samples := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	for i, sent := 0, 0; sent < 10*budget; i, sent = i+1, sent+size {
		size = nextSize()
		handler.ServeHTTP(discard{http.Header{}}, httptest.NewRequest(http.MethodGet, fmt.Sprintf("/products/%d?%d", i, size), nil))
		if metrics.Read(samples); sent/budget != (sent+size)/budget {
			live = max(live, float64(alloctest.Heap()-before))
		}
		allocated = max(allocated, float64(int64(samples[0].Value.Uint64())-before))
	}
	runtime.KeepAlive(content)
	return live, allocated, nil
}
