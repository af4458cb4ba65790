package cache

import (
	"fmt"
	"net/http"
	"sync/atomic"

	"github.com/foreshore-go/foreshore/internal/cachekey"
)

// SiteOptions configures a Site.
type SiteOptions struct {
	// Name is the same on every server. It has 1 to 256 bytes, and no spaces or control characters.
	Name string
	// Policy is to this site what [Options.Policy] is to the unnamed one.
	Policy func(*http.Request) Policy
	// Private makes a site that starts as after SetPrivate(true), and that takes no earlier one's place
	// until SetPrivate is called.
	Private bool
}

// Site is one tenant of a Cache. Its responses, tags and purges are apart from all others'.
// It is safe for concurrent use.
type Site struct {
	cache  *Cache
	name   string
	policy func(*http.Request) Policy
	// forPeers is the handler that peers' requests go to. It is nil unless there is exactly one.
	forPeers atomic.Pointer[http.Handler]
	handlers atomic.Int32
	private  atomic.Bool
}

// NewSite returns a site. A later one of the same name finds the same responses, and answers peers
// in its place from its first call of Handler.
func (c *Cache) NewSite(opts SiteOptions) (*Site, error) {
	if opts.Name == "" || len(opts.Name) > 256 || !cachekey.IsPlain(opts.Name) {
		return nil, fmt.Errorf("cache: the site name %q is not 1 to 256 bytes without spaces or control characters", opts.Name)
	}
	s := &Site{cache: c, name: opts.Name, policy: opts.Policy}
	s.private.Store(opts.Private)
	return s, nil
}

// SetPrivate says whether this server keeps the site's responses to itself: it then asks no peer, parent
// or reserve for them, and gives none to those. That keeps a trial of another origin or policy from
// reaching other servers' visitors. Purges and invalidations still travel. Either way, the site takes
// the place of any other of its name.
func (s *Site) SetPrivate(private bool) {
	if s.private.Store(private); s.cache.site(s.name) != s {
		s.cache.sites.Store(s.name, s)
	}
}

// Handler caches the responses of next, which also gets the misses that other servers send here.
// Those have the client's address and header, but none of its context's or its pattern's values.
//
// Peers name only a site. So once Handler is called twice on one Site, it no longer uses peers or parents.
func (s *Site) Handler(next http.Handler) http.Handler {
	if s.handlers.Add(1) == 1 {
		if s.forPeers.Store(&next); !s.private.Load() {
			s.cache.sites.Store(s.name, s)
		}
	} else if s.forPeers.Swap(nil) != nil && s.cache.endpoint.HasSecret() {
		s.cache.opts.Logger.Warn("a site has two handlers, so it is not shared with peers: give each its own Site", "site", s.name)
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		x := exchange{cache: s.cache, site: s, next: next, r: r}
		x.serveClient(w)
	})
}

// Close stops answering peers for the site. Its responses stay until they are evicted or purged.
func (s *Site) Close() error {
	s.cache.sites.CompareAndDelete(s.name, s)
	return nil
}

func (s *Site) isShared() bool { return s.forPeers.Load() != nil }

// site returns nil if there is none of the name.
func (c *Cache) site(name string) *Site {
	s, _ := c.sites.Load(name)
	site, _ := s.(*Site)
	return site
}
