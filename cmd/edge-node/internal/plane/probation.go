package plane

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/site"
	"github.com/foreshore-go/foreshore/rollout"
)

// A version is reverted when most requests fail, of at least so many.
const probationRequests = 20

// probation watches the sites that the last swap changed, and that were well before it.
type probation struct {
	mu      sync.Mutex
	watched []watchedSite
}

type watchedSite struct {
	*site.Site
	before site.Health
	// isRefetching sites are also judged one by one, by what their origin answers. Of many other sites,
	// one would fail by chance.
	isRefetching bool
}

func (p *probation) begin(old, next *site.Set) {
	if old == next {
		return
	}
	switchesAgree := len(old.Members()) > 0 && !slices.ContainsFunc(next.Members(), func(m site.Member) bool {
		return !slices.Equal(m.Switches, old.Members()[0].Switches)
	})
	var watched []watchedSite
	for _, m := range next.Members() {
		// A site that fails visitors whom nobody served before is no worse than none.
		if was := old.Predecessor(m.Site); was != nil && (was != m.Site || !switchesAgree) && !was.Health().WasFailing {
			watched = append(watched, watchedSite{m.Site, m.Health(), was != m.Site && !site.FetchesAlike(was.Config(), m.Config())})
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.watched = watched
}

func hasCollapsed(requests, failed int64) bool {
	return requests >= probationRequests && 2*failed > requests
}

func (p *probation) check(context.Context, *rollout.Snapshot[compiled]) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	var allRequests, allFailed int64
	for _, s := range p.watched {
		now := s.Health()
		requests, failed := int64(now.Requests-s.before.Requests), int64(now.Failed-s.before.Failed)
		if fetches := requests - int64(now.FromCache-s.before.FromCache); s.isRefetching && hasCollapsed(fetches, failed) {
			return fmt.Errorf("%d of %d requests to the origin of %s failed", failed, fetches, s.Name())
		}
		allRequests, allFailed = allRequests+requests, allFailed+failed
	}
	if hasCollapsed(allRequests, allFailed) {
		return fmt.Errorf("%d of %d requests to the sites that it changed failed", allFailed, allRequests)
	}
	return nil
}
