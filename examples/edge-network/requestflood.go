package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

const floodConnections, requestRate = 60, 1200

// floodWithRequests has one program in Lisbon search for ever new words, which no cache can answer.
func (s *scenario) floodWithRequests(ctx context.Context) (string, error) {
	dc := s.lisbon
	if err := awaitEach(ctx, dc.nodes, "to learn its normal requests", func(st status) bool { return st.shop().Floods.NormalRate > 0 }); err != nil {
		return "", err
	}
	var (
		answered, refused atomic.Int64
		sending           sync.WaitGroup
		failures          = make([]error, floodConnections)
	)
	flooding, stop := context.WithTimeout(ctx, 3*patience)
	defer stop()
	began := time.Now()
	for i := range floodConnections {
		bot := s.client(dc, i)
		bot.protocol, bot.agent = 1, "fetchkit/2.4"
		sending.Go(func() { failures[i] = bot.search(ctx, flooding.Done(), &answered, &refused) })
	}
	err := awaitEach(ctx, dc.nodes, "to find the request flood", func(st status) bool { return len(st.shop().Floods.Rules) > 0 })
	found := time.Since(began)
	// The requests that had passed before the rule are answered within the first round.
	if err == nil {
		err = s.crowd.awaitRound(ctx)
	}
	sent, stopped, leaked := -answered.Load(), -refused.Load(), -s.origin.searches.Load()
	if err == nil {
		err = s.browse(ctx)
	}
	stop()
	sending.Wait()
	if err := errors.Join(err, errors.Join(failures...)); err != nil {
		return "", err
	}
	sent, stopped, leaked = sent+answered.Load(), stopped+refused.Load(), leaked+s.origin.searches.Load()
	outcome := fmt.Sprintf("found in %.1fs; then %d of %d got 429, and %d reached the origin", found.Seconds(), stopped, sent, leaked)
	if sent == 0 || float64(min(stopped, sent-leaked)) < leastStopped*float64(sent) {
		return "", errors.New("too little was stopped: " + outcome)
	}
	return outcome, nil
}

// search sends one connection's share of the flood.
func (c client) search(ctx context.Context, done <-chan struct{}, answered, refused *atomic.Int64) error {
	conn, err := c.connect(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	ticker := time.NewTicker(time.Second * floodConnections / requestRate)
	defer ticker.Stop()
	for {
		select {
		case <-done:
			return nil
		case <-ticker.C:
		}
		status, _, err := conn.fetch(ctx, fmt.Sprint(searchPath, "?q=", rand.Uint32()), "")
		if err != nil {
			return fmt.Errorf("the flood itself: %w", err)
		}
		if answered.Add(1); status == http.StatusTooManyRequests {
			refused.Add(1)
		}
	}
}
