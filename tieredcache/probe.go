package tieredcache

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/foreshore-go/foreshore/tieredcache/internal/election"
)

const (
	probeTimeout        = 5 * time.Second
	maxConcurrentProbes = 32
)

// measures reports whether this server speaks for its data centre.
func (top *topology) measures() bool {
	return len(top.names) > 1 && top.dataCentres[top.self.DataCentre][0].Name == top.self.Name
}

func (t *Tiers) keepProbing(ctx context.Context) {
	var samples map[string]*election.Samples
	for ctx.Err() == nil {
		pause := election.Interval(t.opts.Window)
		if t.topology.Load().measures() {
			samples = t.probe(ctx, samples)
			report := election.Report{}
			for address, s := range samples {
				if median, ok := s.Median(); ok {
					report[address] = median
				}
				if s.IsNew() {
					pause = min(pause, time.Second)
				}
			}
			if last := t.report.Swap(&report); last == nil || len(*last) != len(report) {
				wake(t.wakeSync)
			}
		} else {
			t.report.Store(nil)
		}
		sleep(ctx, pause, t.wakeProbes)
	}
}

// probe times the origins that are due, and returns the samples of all that there are now.
func (t *Tiers) probe(ctx context.Context, earlier map[string]*election.Samples) map[string]*election.Samples {
	samples := map[string]*election.Samples{}
	var probes sync.WaitGroup
	slots := make(chan struct{}, maxConcurrentProbes)
	for _, address := range t.origins.Load().measured {
		s := earlier[address]
		if s == nil {
			s = new(election.Samples)
		}
		if samples[address] = s; !s.Due(time.Now(), t.opts.Window) || ctx.Err() != nil {
			continue
		}
		slots <- struct{}{}
		probes.Go(func() {
			defer func() { <-slots }()
			s.Add(time.Now(), t.opts.Window, t.connectTime(ctx, address))
		})
	}
	probes.Wait()
	return samples
}

func (t *Tiers) connectTime(ctx context.Context, address string) time.Duration {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	var (
		start    = time.Now()
		resolved atomic.Int64 // how long after start the last attempt began
		dial     = t.opts.Dial
	)
	if dial == nil {
		dial = (&net.Dialer{FallbackDelay: -1, Control: func(string, string, syscall.RawConn) error {
			resolved.Store(int64(time.Since(start)))
			return nil
		}}).DialContext
	}
	conn, err := dial(ctx, "tcp", address)
	if err != nil {
		return election.Unreachable
	}
	defer conn.Close()
	return time.Since(start) - time.Duration(resolved.Load())
}
