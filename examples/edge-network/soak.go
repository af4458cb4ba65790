package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

const (
	soakFactor                = 10
	shortestSoak, longestSoak = time.Minute, time.Hour
	// samples is how often each node's metrics are read in a soak of any length.
	samples = 120
	// rounds is how often each of the soak's events comes, at most.
	rounds = 8
)

// soak repeats the events that leave the processes running, under ten times the visitors.
func (s *scenario) soak(ctx context.Context, length time.Duration) error {
	err := s.play(ctx, event{"start", func(ctx context.Context) (string, error) { return s.start(ctx, nil) }}, event{"visitors", s.admitVisitors})
	if err != nil {
		return err
	}
	began, before := time.Now(), s.crowd.requests()
	soaking, stop := context.WithTimeout(ctx, length)
	defer stop()
	var (
		watching sync.WaitGroup
		nodes    = s.all()
		history  = make([][]reading, len(nodes))
		faults   = make([]error, len(nodes))
	)
	for i, n := range nodes {
		watching.Go(func() { history[i], faults[i] = n.watch(soaking, length/samples) })
	}
	events := []event{{"packet flood", s.floodWithPackets}, {"purge", s.purge}, {"request flood", s.endureRequests}, {"bad config", s.applyBadConfig}}
	ticker := time.NewTicker(max(length/time.Duration(rounds*len(events)), 15*time.Second))
	defer ticker.Stop()
	for i := 0; err == nil && soaking.Err() == nil; i++ {
		err = s.play(ctx, events[i%len(events)])
		select {
		case <-ticker.C:
		case <-soaking.Done():
		}
	}
	stop()
	watching.Wait()
	rate := float64(s.crowd.requests()-before) / time.Since(began).Seconds()
	if err = errors.Join(err, errors.Join(faults...)); err == nil {
		err = s.play(ctx, event{"end", func(ctx context.Context) (string, error) {
			_, err := s.dismissVisitors(ctx)
			return fmt.Sprintf("%.0f requests a second: %s", rate, s.crowd.summary()), err
		}})
	}
	// The readings up to a failure may explain it.
	return errors.Join(err, judgeGrowth(s.out, nodes, history))
}
