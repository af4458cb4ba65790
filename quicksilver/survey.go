package quicksilver

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/foreshore-go/foreshore/quicksilver/internal/wire"
)

// fencingTime is how long a promoted root keeps telling its former upstreams.
const fencingTime = 30 * 24 * time.Hour

// exchange gives an upstream this store's acks and newest epoch, and returns its status.
func (s *Store) exchange(ctx context.Context, upstream string, request wire.Request) (wire.Status, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	r, err := s.ask(ctx, cancel, upstream, request)
	if err != nil {
		return wire.Status{}, err
	}
	defer r.body.Close()
	_, _, _ = r.frames.Next() // reaching the end lets the connection be used again
	return r.Status, nil
}

// report passes acks and news of an epoch up the tree.
func (s *Store) report(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.link.news:
		}
		s.link.mu.Lock()
		upstream, isConnected := s.link.trying, s.link.above != nil
		s.link.mu.Unlock()
		if !isConnected {
			continue // the next stream's request carries it all
		}
		if _, err := s.exchange(ctx, upstream, s.newRequest()); err != nil && sleep(ctx, s.opts.Heartbeat/4) {
			s.link.news.raise()
		}
	}
}

// survey asks the other upstreams how they are, and moves to one that is better. A root that was
// promoted goes on telling its former upstreams of its epoch, which is what fences the old root.
func (s *Store) survey(ctx context.Context) {
	for isFirst := true; isFirst || sleep(ctx, s.opts.patience()); isFirst = false {
		upstreams, current := s.link.state()
		v := s.view.Load()
		if v.isRoot && time.Since(time.UnixMilli(int64(v.Head.Epoch))) > fencingTime {
			return
		}
		if !v.isRoot && current == "" {
			continue // follow is trying them all
		}
		request, statuses := s.newRequest(), make([]wire.Status, len(upstreams))
		var asking sync.WaitGroup
		for i, upstream := range upstreams {
			if upstream != current {
				asking.Go(func() { statuses[i], _ = s.exchange(ctx, upstream, request) }) // a failure has no verdict
			}
		}
		asking.Wait()
		v = s.view.Load()
		own := wire.Status{Head: v.Head.Position, Staleness: s.staleness(v)}
		if _, still := s.link.state(); !v.isRoot && still == current {
			if i := betterUpstream(statuses, slices.Index(upstreams, current), own, s.opts.patience()); i >= 0 {
				s.link.reconnect(upstreams[i])
			}
		}
	}
}

// betterUpstream returns the first upstream that has a later epoch, is much fresher, or is preferred
// and about as fresh. It returns -1 if there is none.
func betterUpstream(statuses []wire.Status, current int, own wire.Status, margin time.Duration) int {
	for i, status := range statuses {
		if !status.Verdict.Sends() {
			continue
		}
		isFresher := status.Staleness+margin < own.Staleness
		isPreferred := i < current && status.Staleness < min(own.Staleness+margin/2, never)
		if status.Head.Epoch > own.Head.Epoch || isFresher || isPreferred {
			return i
		}
	}
	return -1
}
