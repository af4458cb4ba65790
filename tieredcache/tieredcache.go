// Package tieredcache joins the caches of many data centres, so that an origin is asked once for
// all of them. A miss goes to an optional regional tier, and then to the upper tier: the data
// centre nearest to the origin. A tier that fails is passed over, and costs no request.
//
//	tiers, err := tieredcache.New(tieredcache.Options{Self: "lisbon-1", Cache: cache.Options{Secrets: secrets}})
//	err = tiers.SetServers(servers)
//	err = tiers.SetOrigins([]tieredcache.Origin{{Address: "origin.example:443"}})
//	handler := tiers.Handler(proxy) // and serve tiers.PeerHandler() at this server's URL
//
// Only GET and HEAD go through the tiers, and only if they do not bypass the cache.
//
// # Choosing the upper tier
//
// The first server of each data centre, by name, times a TCP connect to each origin. One server
// collects the medians and decides for all: the lowest wins, and the runner-up is the fallback. A
// holder keeps its place unless it is beaten by a tenth and by a millisecond. Until the first
// choice, a few seconds after all have started, each data centre asks the origin itself.
//
// docs/tieredcache.md has the rules and limits.
package tieredcache

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/foreshore-go/foreshore/cache"
	"github.com/foreshore-go/foreshore/internal/peerauth"
	"github.com/foreshore-go/foreshore/tieredcache/internal/election"
)

// Options configures Tiers.
type Options struct {
	// Self is this server's name in [Tiers.SetServers]. It is required.
	Self string
	// Cache configures this server's cache, and its Secrets, Transport and Logger serve the tiers too. Leave Parents nil.
	Cache cache.Options
	// Window is the span of a median, in which an origin is connected to 288 times. It is at least a
	// second, and by default 24 hours.
	Window time.Duration
	// Revisit is how long a choice stands. It is at least a second, and by default an hour.
	// Servers report and learn of changes 60 times as often.
	Revisit time.Duration
	// Dial makes the connections that are timed. The default leaves out the time that DNS takes.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
}

// Tiers is one server's cache, and its place among the data centres. It is safe for concurrent use.
// Make one with [New].
type Tiers struct {
	opts     Options
	cache    *cache.Cache
	endpoint *peerauth.Endpoint
	seed     maphash.Seed

	setting  sync.Mutex // orders calls of SetServers
	topology atomic.Pointer[topology]
	origins  atomic.Pointer[origins]
	plan     atomic.Pointer[election.Plan]
	report   atomic.Pointer[election.Report] // nil unless this server measures

	deciding     sync.Mutex // guards the next two, and changes of plan
	board        election.Board
	nextDecision time.Time

	wakeProbes, wakeSync chan struct{}
	stop                 context.CancelFunc
	running              sync.WaitGroup
}

// New returns a server that is alone until [Tiers.SetServers].
func New(opts Options) (*Tiers, error) {
	opts.Window, opts.Revisit = cmp.Or(opts.Window, 24*time.Hour), cmp.Or(opts.Revisit, time.Hour)
	switch {
	case opts.Self == "":
		return nil, errors.New("tieredcache: Options.Self is empty")
	case opts.Cache.Parents != nil:
		return nil, errors.New("tieredcache: Options.Cache.Parents must be nil")
	case opts.Window < time.Second || opts.Revisit < time.Second:
		return nil, fmt.Errorf("tieredcache: Window is %v and Revisit %v: each must be at least a second", opts.Window, opts.Revisit)
	}
	opts.Cache.Logger = cmp.Or(opts.Cache.Logger, slog.New(slog.DiscardHandler))
	t := &Tiers{opts: opts, seed: maphash.MakeSeed(), wakeProbes: make(chan struct{}, 1), wakeSync: make(chan struct{}, 1)}
	t.board = election.Board{Interval: opts.Revisit, Patience: max(3*t.syncInterval(), 3*time.Second)}
	t.topology.Store(new(topology))
	t.origins.Store(new(origins))
	t.plan.Store(new(election.Plan))
	var err error
	if t.endpoint, err = peerauth.New(protocol(), opts.Cache.Secrets, opts.Cache.Transport); err != nil {
		return nil, fmt.Errorf("tieredcache: %w", err)
	}
	if t.endpoint.HasSecret() {
		opts.Cache.Parents = t.parents
	}
	if t.cache, err = cache.New(opts.Cache); err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	t.stop = stop
	t.running.Go(func() { t.keepProbing(ctx) })
	t.running.Go(func() { t.keepInSync(ctx) })
	return t, nil
}

// Cache returns this server's cache, for its sites and its counters. Leave its SetPeers and Close to t.
// Its Purge reaches only this data centre.
func (t *Tiers) Cache() *cache.Cache { return t.cache }

// Handler caches the responses of next, as [cache.Cache.Handler] does.
func (t *Tiers) Handler(next http.Handler) http.Handler { return t.cache.Handler(next) }

// PeerHandler answers other servers, in place of [cache.Cache.PeerHandler]. They use the paths
// /foreshore/cache and /foreshore/tiers.
func (t *Tiers) PeerHandler() http.Handler {
	caches := t.cache.PeerHandler()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, protocol().Path) {
			t.answerSync(w, r)
		} else {
			caches.ServeHTTP(w, r)
		}
	})
}

// Close stops measuring, and closes the cache.
func (t *Tiers) Close() error {
	t.stop()
	t.running.Wait()
	t.endpoint.Close()
	return t.cache.Close()
}

func wake(loop chan struct{}) {
	select {
	case loop <- struct{}{}:
	default:
	}
}

// sleep reports whether it was woken.
func sleep(ctx context.Context, d time.Duration, wake chan struct{}) bool {
	select {
	case <-wake:
		return true
	case <-time.After(d):
	case <-ctx.Done():
	}
	return false
}
