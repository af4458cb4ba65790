package quicksilver

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/foreshore-go/foreshore/quicksilver/internal/record"
	"github.com/foreshore-go/foreshore/quicksilver/internal/wire"
)

// acks holds the replicas below this store, itself included, that have most of the log on disk.
// The best 16 answer every question that a writer can ask, however large the tree is.
type acks struct {
	mu      sync.Mutex
	best    []wire.Ack // furthest first
	changed chan struct{}
}

// add reports whether it was news.
func (a *acks) add(replica record.ID, mark record.Mark) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	i := slices.IndexFunc(a.best, func(ack wire.Ack) bool { return ack.Replica == replica })
	if i < 0 && len(a.best) == record.MaxReplicas {
		i = len(a.best) - 1
	}
	switch {
	case i < 0:
		a.best = append(a.best, wire.Ack{Replica: replica, Mark: mark})
	case a.best[i].Compare(mark.Position) < 0:
		a.best[i] = wire.Ack{Replica: replica, Mark: mark}
	default:
		return false
	}
	slices.SortFunc(a.best, func(x, y wire.Ack) int { return y.Compare(x.Position) })
	a.wakeLocked()
	return true
}

func (a *acks) wakeLocked() {
	close(a.changed)
	a.changed = make(chan struct{})
}

func (a *acks) wake() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.wakeLocked()
}

func (a *acks) clear() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.best = nil
}

func (a *acks) list() ([]wire.Ack, <-chan struct{}) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.best), a.changed
}

// takeAcks keeps those that speak of this store's history.
func (s *Store) takeAcks(offered []wire.Ack) {
	known, _ := s.acks.list()
	for _, ack := range offered {
		if slices.Contains(known, ack) {
			continue
		}
		v, comparison := s.compare(ack.Mark)
		isOurs := comparison == wire.Same || comparison == wire.Unknown && v.Includes(ack.Position)
		if isOurs && s.acks.add(ack.Replica, ack.Mark) {
			s.link.news.raise()
		}
	}
}

func (s *Store) awaitReplicas(ctx context.Context, current *shift, entry *record.Entry) error {
	for entry.Replicas > 0 {
		best, changed := s.acks.list()
		have := len(slices.DeleteFunc(best, func(ack wire.Ack) bool { return ack.Epoch != entry.Epoch || ack.Sequence < entry.Sequence }))
		if have >= entry.Replicas {
			break
		}
		// The store's own errors promise that nothing was written, so they are not wrapped here.
		unconfirmed := fmt.Errorf("%w: %d of %d", ErrUnconfirmed, have, entry.Replicas)
		if err := s.fence(s.view.Load()); err != nil {
			return fmt.Errorf("%w: %s", unconfirmed, err.Error())
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", unconfirmed, ctx.Err())
		case <-current.ctx.Done():
			return fmt.Errorf("%w: %s", unconfirmed, context.Cause(current.ctx).Error())
		}
	}
	return nil
}
