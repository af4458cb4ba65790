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

const floodConnections, requestRate = 120, 1200

// A requestFlood is one program in Lisbon that searches for ever new words, which no cache can answer.
type requestFlood struct{ answered, refused atomic.Int64 }

// floodWithRequests fails unless every node finds the flood and stops it.
func (s *scenario) floodWithRequests(ctx context.Context) (string, error) {
	nodes := s.lisbon.nodes
	if err := awaitEach(ctx, nodes, "to learn its normal requests", func(st status) bool { return st.shop().Floods.NormalRate > 0 }); err != nil {
		return "", err
	}
	var (
		flood                 requestFlood
		found                 time.Duration
		sent, stopped, leaked int64
	)
	began := time.Now()
	err := flood.sendDuring(ctx, s.network, func() error {
		if err := awaitEach(ctx, nodes, "to find the request flood", func(st status) bool { return len(st.shop().Floods.Rules) > 0 }); err != nil {
			return err
		}
		found = time.Since(began)
		// The requests that had passed before the rule are answered within the first round.
		if err := s.crowd.awaitRound(ctx); err != nil {
			return err
		}
		sent, stopped, leaked = -flood.answered.Load(), -flood.refused.Load(), -s.origin.searches.Load()
		return s.browse(ctx)
	})
	if err != nil {
		return "", err
	}
	sent, stopped, leaked = sent+flood.answered.Load(), stopped+flood.refused.Load(), leaked+s.origin.searches.Load()
	outcome := fmt.Sprintf("found in %.1fs; then %d of %d got 429, and %d reached the origin", found.Seconds(), stopped, sent, leaked)
	if sent == 0 || float64(min(stopped, sent-leaked)) < leastStopped*float64(sent) {
		return "", errors.New("too little was stopped: " + outcome)
	}
	return outcome, nil
}

// endureRequests does not require a rule. Once the processors are full, the flood only takes the
// visitors' place, and a node sees no rise in its rate.
func (s *scenario) endureRequests(ctx context.Context) (string, error) {
	var flood requestFlood
	err := flood.sendDuring(ctx, s.network, func() error {
		sleep(ctx, 5*time.Second)
		return s.browse(ctx)
	})
	return fmt.Sprintf("%d of %d got 429", flood.refused.Load(), flood.answered.Load()), err
}

func (f *requestFlood) sendDuring(ctx context.Context, n *network, watch func() error) error {
	flooding, stop := context.WithTimeout(ctx, 3*patience)
	var sending sync.WaitGroup
	failures := make([]error, floodConnections)
	for i := range failures {
		bot := n.client(n.lisbon, i)
		bot.protocol, bot.agent = 1, "fetchkit/2.4"
		sending.Go(func() { failures[i] = f.search(ctx, bot, flooding.Done()) })
	}
	err := watch()
	stop()
	sending.Wait()
	return errors.Join(err, errors.Join(failures...))
}

// search sends one connection's share of the flood.
func (f *requestFlood) search(ctx context.Context, bot client, done <-chan struct{}) error {
	conn, err := bot.connect(ctx)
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
		if f.answered.Add(1); status == http.StatusTooManyRequests {
			f.refused.Add(1)
		}
	}
}
