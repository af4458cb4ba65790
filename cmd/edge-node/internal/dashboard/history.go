package dashboard

import (
	"context"
	"sync"
	"time"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/packetpath"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/site"
)

const sampleInterval, keptSamples = time.Second, 15 * 60

// Reading is what the dashboard takes from the node every second.
type Reading struct {
	Counters
	PacketFloods []packetpath.FloodRule
	HTTPFloods   []site.FloodRule
}

// Counters are what is charted.
type Counters struct {
	// Traffic is that since the last reading.
	site.Traffic
	// Packets, Dropped and Queries are totals, or zero if they cannot be read.
	Packets uint64 `json:"packets"`
	Dropped uint64 `json:"dropped"`
	Queries uint64 `json:"queries"`
	// StalenessSeconds is -1 if the store has never been up to date.
	StalenessSeconds float64 `json:"staleness"`
}

// sample is what happened in the Seconds up to Time. Its Counters have differences in place of totals.
type sample struct {
	Number  uint64  `json:"number"`
	Time    int64   `json:"time"`
	Seconds float64 `json:"seconds"`
	Counters
}

// history keeps the last samples, which are numbered from 1.
type history struct {
	mu      sync.Mutex
	samples [keptSamples]sample
	last    uint64
}

func (h *history) record(ctx context.Context, read func() Reading, floods *floodLog) {
	// The kernel's counters outlive a process, so they need not start from zero.
	then, totals := time.Now(), read()
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(sampleInterval): // a ticker would follow a late sample with a short one, whose rates would leap
		}
		now, r := time.Now(), read()
		r.Packets, r.Dropped, r.Queries = advance(&totals.Packets, r.Packets), advance(&totals.Dropped, r.Dropped), advance(&totals.Queries, r.Queries)
		h.add(sample{Time: now.UnixMilli(), Seconds: now.Sub(then).Seconds(), Counters: r.Counters})
		floods.note(now, r.PacketFloods, r.HTTPFloods)
		then = now
	}
}

// advance returns how far a total has risen. One that reads as zero is passed over, or its return would look like a flood.
func advance(last *uint64, total uint64) (rise uint64) {
	if total != 0 {
		rise, *last = total-min(*last, total), total
	}
	return rise
}

func (h *history) add(s sample) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.last++
	s.Number = h.last
	h.samples[h.last%keptSamples] = s
}

// after returns the samples with higher numbers, the oldest first.
func (h *history) after(number uint64) []sample {
	h.mu.Lock()
	defer h.mu.Unlock()
	samples := make([]sample, min(h.last-min(number, h.last), keptSamples))
	for i := range samples {
		samples[i] = h.samples[(h.last+1-uint64(len(samples)-i))%keptSamples]
	}
	return samples
}
