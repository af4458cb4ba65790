package dosd

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/fingerprint"
	"github.com/foreshore-go/foreshore/internal/traffic"
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// stream is a source at a rate, and what became of its packets.
type stream struct {
	source        traffic.Source
	perSecond     int
	sent, dropped int
	// droppedEstablished counts the dropped packets that belonged to connections.
	droppedEstablished int
}

func at(perSecond int, source traffic.Source) *stream {
	return &stream{source: source, perSecond: perSecond}
}

func (s *stream) lost() float64 { return float64(s.dropped) / float64(s.sent) }

// world runs streams through an evaluator.
type world struct {
	*Evaluator
	random  traffic.Rand
	now     time.Time
	changes []Mitigation
	shared  []fingerprint.Finding
}

func newWorld(t *testing.T, seed uint64, options Options) *world {
	t.Helper()
	w := &world{random: traffic.NewRand(seed), now: epoch}
	options.Detector.Seed = seed + 1
	options.Share = func(f fingerprint.Finding) { w.shared = append(w.shared, f) }
	options.OnMitigation = func(m Mitigation) { w.changes = append(w.changes, m) }
	var err error
	w.Evaluator, err = NewEvaluator(options)
	require.NoError(t, err)
	return w
}

// run mixes the streams at random for a while.
func (w *world) run(d time.Duration, streams ...*stream) {
	total := 0
	for _, s := range streams {
		total += s.perSecond
	}
	end := w.now.Add(d)
	for total > 0 && w.now.Before(end) {
		draw, i := w.random.IntN(total), 0
		for ; draw >= streams[i].perSecond; i++ {
			draw -= streams[i].perSecond
		}
		s := streams[i]
		p := s.source(w.random)
		if s.sent++; w.Evaluate(w.now, p.Header, p.Established).Drop {
			if s.dropped++; p.Established {
				s.droppedEstablished++
			}
		}
		w.now = w.now.Add(time.Second / time.Duration(total))
	}
	w.now = end
	w.Advance(end)
}

// story lists the rules that were installed.
func (w *world) story() string {
	var lines []string
	for _, m := range w.changes {
		if f := m.Finding; m.Ended.IsZero() {
			lines = append(lines, fmt.Sprintf("%v: %v (rate %.0f, limit %d, hits %.3f%%)", m.Began.Sub(epoch), f.Fingerprint, f.Rate, f.Limit, 100*f.NormalShare))
		}
	}
	return strings.Join(lines, "\n")
}

// unmarked hides which packets are established, as a one-way capture does.
func unmarked(source traffic.Source) traffic.Source {
	return func(r traffic.Rand) traffic.Packet { return traffic.Packet{Header: source(r).Header} }
}
