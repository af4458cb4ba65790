package plane

import (
	"cmp"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/foreshore-go/foreshore/cache"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/site"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/version"
)

// trial is this node's part in a directive.
type trial struct {
	stable, candidate string
	// manifest is the stable version's, or nil if that is not known.
	manifest  *version.Manifest
	isReached bool
	// taken are those of the touched sites that this node has from the candidate.
	touched, taken []version.Touch
	// refetching has the touched sites whose origin, timeouts or cache settings differ.
	refetching map[string]bool
}

// tainted names the sites whose cached responses may be a candidate's own. It outlasts a crash.
type tainted struct {
	Version string   `json:"version"`
	Sites   []string `json:"sites"`
}

// observer counts under a version. A hit says nothing of another origin, and would let a dead one pass.
func (a *agent) observer(version string, withHits bool) *site.Observer {
	return new(site.Observer(func(failed, fromCache bool, elapsed time.Duration) {
		if withHits || !fromCache {
			a.reporter.Observe(version, failed, elapsed)
		}
	}))
}

// watch has the sites that a change touches counted under their versions, since the others would dilute it.
// It also keeps the candidate's responses from other nodes, and theirs from it: a broken origin would
// otherwise fail as many requests on the nodes that it is compared with.
func (a *agent) watch(next trial) {
	next.touched, next.taken = withoutZones(next.touched), withoutZones(next.taken)
	if next.refetching = a.trial.refetching; next.candidate != a.trial.candidate || next.refetching == nil {
		next.refetching = a.findRefetching(next.touched)
	}
	a.trial = next
	observers := map[string]*site.Observer{}
	observe := func(id string, sites []version.Touch) {
		byHits := map[bool]*site.Observer{true: a.observer(id, true), false: a.observer(id, false)}
		for _, t := range sites {
			observers[t.Name] = byHits[!next.refetching[t.Name]]
		}
	}
	observe(next.stable, next.touched)
	observe(next.candidate, next.taken)

	others := a.observer(next.stable, true)
	switch {
	case next.candidate == "":
		// A sample is enough for a baseline, and keeps requests off the reporter's lock.
		all := *others
		others = new(site.Observer(func(failed, fromCache bool, elapsed time.Duration) {
			if rand.Uint32()%8 == 0 {
				all(failed, fromCache, elapsed)
			}
		}))
	case slices.ContainsFunc(next.touched, version.Touch.IsInBoth):
		others = nil
	case next.isReached: // sites only come and go, which must do the rest no harm
		others = a.observer(next.candidate, true)
	}

	isTaken, now := map[string]bool{}, tainted{Version: next.candidate}
	for _, t := range next.taken {
		if isTaken[t.Name] = true; next.refetching[t.Name] {
			now.Sites = append(now.Sites, t.Name)
		}
	}
	// A site can be left behind, as by a revert, and the store then drops its version in time.
	isBehind := func(s *site.Site) bool {
		return !isTaken[s.Name()] && next.manifest != nil && len(next.manifest.Sites) > 0 && s.Source != next.manifest.Source(s.Name())
	}
	if next.manifest != nil {
		a.noteTainted(now, next.stable)
		a.holdTables(isBehind)
	}
	a.opts.Router.Watch(func(s *site.Site) (*site.Observer, bool) {
		observer := cmp.Or(observers[s.Name()], others)
		if isTaken[s.Name()] {
			return observer, next.refetching[s.Name()]
		}
		return observer, isBehind(s)
	})
}

func (a *agent) findRefetching(touched []version.Touch) map[string]bool {
	refetching := map[string]bool{}
	for _, t := range touched {
		refetching[t.Name] = t.Before != t.After && (!t.IsInBoth() || !a.fetchAlike(t.Before, t.After))
	}
	return refetching
}

func (a *agent) fetchAlike(first, second config.Hash) bool {
	x, errX := config.LoadSource(first, a.compiler.load)
	y, errY := config.LoadSource(second, a.compiler.load)
	if errors.Join(errX, errY) != nil || x.Text == y.Text && maps.Equal(x.Files, y.Files) {
		return errX == nil && errY == nil
	}
	before, errX := a.compiler.rules.SiteWithoutWAF(first, a.compiler.load)
	after, errY := a.compiler.rules.SiteWithoutWAF(second, a.compiler.load)
	return errX == nil && errY == nil && site.FetchesAlike(&before, &after)
}

// noteTainted purges what a candidate fetched, once this node has gone back from it.
func (a *agent) noteTainted(now tainted, stable string) {
	was := a.state.get().Tainted
	if slices.Equal(was.Sites, now.Sites) && (was.Version == now.Version || now.Sites == nil) {
		return
	}
	for _, name := range was.Sites {
		if _, isStillOnTrial := slices.BinarySearch(now.Sites, name); was.Version == stable || isStillOnTrial && was.Version == now.Version {
			continue
		}
		if _, err := a.opts.Cache.Cache().PurgeHere(a.ctx, cache.Purge{Site: name, Everything: true}); err != nil {
			a.log.Warn("responses from a version that was rolled back may still be cached", "site", name, "error", err)
		}
	}
	if err := a.state.update(func(s *stored) { s.Tainted = now }); err != nil {
		a.log.Warn("after a crash, responses from a version that is rolled back may stay cached", "error", err)
	}
}
