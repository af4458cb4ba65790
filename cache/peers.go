package cache

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/foreshore-go/foreshore/cache/internal/wire"
	"github.com/foreshore-go/foreshore/cache/ring"
	"github.com/foreshore-go/foreshore/internal/cachekey"
	"github.com/foreshore-go/foreshore/internal/peerauth"
)

const (
	// A key that one server is asked for so often in a second is hot there for so long.
	hotRequests = 32
	hotTime     = 10 * time.Second
	// copyTime is how long a hot key's copy is used before its owner is asked again, and so how late an invalidation can be.
	copyTime = time.Second
	// standInTime is the same for what a server stores while the key's owner does not answer.
	standInTime = 10 * time.Second
)

// Peer is a server of this data centre.
type Peer struct {
	// Name places it on the ring, so it should survive a restart.
	Name string
	// URL is the http or https address of its PeerHandler, such as "https://10.0.0.2:7948".
	// Requests go to the path /foreshore/cache below it.
	URL string
	// Weight is its share of the keys, up to 1,000. Zero means 1.
	Weight int
}

type peerSet struct {
	self  string
	peers []Peer            // in order of name
	ring  *ring.Ring        // nil if this server is the only one
	urls  map[string]string // of the others
}

// SetPeers says which servers share this cache, and which of them this one is. Each key then has one
// owner, which the others ask. If self is not among them, it owns no key. No peers means a server alone.
//
// Servers need not change their lists at the same moment. A change takes tens of milliseconds.
func (c *Cache) SetPeers(self string, peers []Peer) error {
	set := &peerSet{self: self, urls: map[string]string{}}
	set.peers = slices.SortedFunc(slices.Values(peers), func(a, b Peer) int { return strings.Compare(a.Name, b.Name) })
	if old := c.peers.Load(); old != nil && old.self == self && slices.Equal(old.peers, set.peers) {
		return nil
	}
	servers := make([]ring.Server, len(peers))
	for i, p := range peers {
		if servers[i] = (ring.Server{Name: p.Name, Weight: p.Weight}); p.Name == self {
			continue
		}
		if u, err := url.Parse(p.URL); err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" {
			return fmt.Errorf("cache: peer %q has no http or https URL", p.Name)
		}
		set.urls[p.Name] = p.URL
	}
	if len(set.urls) > 0 {
		if !c.endpoint.HasSecret() {
			return errors.New("cache: peers need Options.Secrets")
		}
		var err error
		if set.ring, err = ring.New(servers); err != nil {
			return fmt.Errorf("cache: %w", err)
		}
	}
	c.peers.Store(set)
	return nil
}

// owner returns the URL of the server that the request should go to, or "" for this one.
func (x *exchange) owner(key cachekey.Key) string {
	set := x.cache.peers.Load()
	if set == nil || set.ring == nil || !x.stage.IsEntry() || !x.site.isShared() {
		return ""
	}
	return set.urls[set.ring.Lookup(string(key))]
}

func (x *exchange) serveFromOwner(w http.ResponseWriter, owner string) {
	c, key, now := x.cache, string(x.terms.Key), time.Now()
	if c.requested.Count(key, now) == hotRequests {
		c.hot.Set(key, now)
	}
	if c.hot.Has(key, now) {
		x.copyOf, x.partition, x.trustedFor = owner, x.partition+"copy", copyTime
		x.serveHere(w)
		return
	}
	here := *x // so that a hit on this server need not put its exchange on the heap
	here.trustedFor = standInTime
	x.forward(w, x.r, []hop{{owner, x.stage + 1}}, x.forCache, func(w http.ResponseWriter, _ *http.Request) { here.serveHere(w) })
}

// PeerHandler answers other servers' caches. It refuses what is not signed with one of
// Options.Secrets, and sends a miss only to the next handler of the site that it names.
// Serve it on a listener of its own, in a network that is private or with TLS.
func (c *Cache) PeerHandler() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		call := c.endpoint.Accept(w, r)
		if call == nil {
			return
		}
		if (call.Op == wire.Purge || call.Op == wire.PurgeReserve) && !c.closed.Load() {
			call.Reply(func(w http.ResponseWriter) { c.answerPurge(r.Context(), w, call.Request) })
			return
		}
		var next *http.Handler
		site := c.site(call.Key.Site())
		if site != nil {
			next = site.forPeers.Load()
		}
		if next == nil || c.closed.Load() || site.private.Load() && call.Op != wire.Invalidate {
			peerauth.Decline(w)
			return
		}
		x := &exchange{cache: c, site: site, next: *next, r: call.Client, stage: call.Stage, forCache: call.ForCache}
		call.Reply(func(w http.ResponseWriter) {
			if call.Op == wire.Invalidate || call.Invalidated {
				x.invalidate(r.Context(), call.Key)
			}
			if call.Op == wire.Fetch {
				x.adopt(call.Terms)
				x.serve(w)
			}
		})
	})
}
