package plane

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/foreshore-go/foreshore/cache"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/site"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/version"
	"github.com/foreshore-go/foreshore/rollout"
)

// trial is this node's part in a directive.
type trial struct {
	stable, candidate string
	isReached         bool
	// taken are those of the touched sites that this node has from the candidate.
	touched, taken []version.Touch
	// private has the sites whose cached responses may be the candidate's own.
	private map[string]bool
}

func (a *agent) observer(version string) *site.Observer {
	return new(site.Observer(func(failed bool, elapsed time.Duration) { a.reporter.Observe(version, failed, elapsed) }))
}

// watch has the sites that a change touches counted under their versions, since the others would dilute it.
// It also keeps the candidate's responses from other nodes, and theirs from it: a broken origin would
// otherwise fail as many requests on the nodes that it is compared with.
func (a *agent) watch(next trial) {
	stable, candidate := a.observer(next.stable), a.observer(next.candidate)
	observers := map[string]*site.Observer{}
	for _, t := range next.touched {
		if t.IsInBoth() {
			observers[t.Name] = stable
		}
	}
	next.private = map[string]bool{}
	for _, t := range next.taken {
		if t.IsInBoth() {
			observers[t.Name] = candidate
			next.private[t.Name] = t.Before != t.After && a.fetchesDifferently(t, next.candidate)
		}
	}
	var others *site.Observer
	switch {
	case next.candidate == "":
		// A sample is enough for a baseline, and keeps requests off the reporter's lock.
		others = new(site.Observer(func(failed bool, elapsed time.Duration) {
			if rand.Uint32()%8 == 0 {
				(*stable)(failed, elapsed)
			}
		}))
	case len(observers) > 0:
	case next.isReached: // sites only come and go, which must do the rest no harm
		others = candidate
	default:
		others = stable
	}
	a.dropAbandoned(next)
	a.trial = next
	a.opts.Router.Watch(func(s *site.Site) (*site.Observer, bool) {
		if observer := observers[s.Name()]; observer != nil {
			return observer, next.private[s.Name()]
		}
		return others, false
	})
}

func (a *agent) fetchesDifferently(t version.Touch, candidate string) bool {
	if isPrivate, isKnown := a.trial.private[t.Name]; isKnown && a.trial.candidate == candidate {
		return isPrivate
	}
	before, err := a.compiler.rules.SiteWithoutWAF(t.Before, a.compiler.load)
	s := a.opts.Router.Current().Site(t.Name)
	return err != nil || s == nil || !site.FetchesAlike(new(before.WithDefaults()), s.Config())
}

// dropAbandoned purges what a candidate fetched, once this node has gone back from it.
func (a *agent) dropAbandoned(next trial) {
	if a.trial.candidate == next.stable {
		return
	}
	for name, wasPrivate := range a.trial.private {
		if !wasPrivate || next.private[name] && next.candidate == a.trial.candidate {
			continue
		}
		if _, err := a.opts.Cache.Cache().PurgeHere(a.ctx, cache.Purge{Site: name, Everything: true}); err != nil {
			a.log.Warn("responses from a version that was rolled back may still be cached", "site", name, "error", err)
		}
	}
}

// A version is reverted when, of at least so many requests to the sites that it changed, most fail.
const probationRequests = 20

// probation watches the sites that the last swap changed, and that were well before it.
type probation struct {
	mu      sync.Mutex
	watched []watchedSite
}

type watchedSite struct {
	*site.Site
	before site.Health
}

func (p *probation) begin(old, next *site.Set) {
	if old == next {
		return
	}
	var watched []watchedSite
	switchesAgree := len(old.Members()) > 0 && len(next.Members()) > 0 && !slices.ContainsFunc(next.Members(), func(m site.Member) bool {
		return !slices.Equal(m.Switches, old.Members()[0].Switches)
	})
	for _, m := range next.Members() {
		// A new site that fails is no worse than none.
		if was := old.Site(m.Name()); was != nil && (was != m.Site || !switchesAgree) && !m.Health().WasFailing {
			watched = append(watched, watchedSite{m.Site, m.Health()})
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.watched = watched
}

func (p *probation) check(context.Context, *rollout.Snapshot[compiled]) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	var requests, failed uint64
	for _, s := range p.watched {
		now := s.Health()
		requests, failed = requests+now.Requests-s.before.Requests, failed+now.Failed-s.before.Failed
	}
	if requests >= probationRequests && 2*failed > requests {
		return fmt.Errorf("%d of %d requests to the sites that it changed failed", failed, requests)
	}
	return nil
}
