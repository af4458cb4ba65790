package cache

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/foreshore-go/foreshore/cache/internal/splice"
	"github.com/foreshore-go/foreshore/cache/internal/wire"
	"github.com/foreshore-go/foreshore/internal/cachekey"
	"github.com/foreshore-go/foreshore/internal/peerauth"
)

// Parent is a server of a data centre that is nearer to the origin.
type Parent struct {
	// URL is where its PeerHandler is served, as in a Peer.
	URL string
	// Regional says that it may send the miss on to a parent of its own that is not regional.
	// Otherwise its data centre asks the origin. So no list of parents can make a loop.
	Regional bool
}

// hop is another cache, and the stage at which a request arrives there.
type hop struct {
	url   string
	stage wire.Stage
}

// hops returns the caches that are left to ask about the request, best first.
func (x *exchange) hops() []hop {
	if x.site.private.Load() {
		return nil
	}
	hops := x.parents(x.terms.Key)
	if x.copyOf != "" {
		return append([]hop{{x.copyOf, x.stage + 1}}, hops...)
	}
	return hops
}

func (x *exchange) parents(key cachekey.Key) (hops []hop) {
	c := x.cache
	if c.opts.Parents == nil || x.stage >= wire.Upper || !x.site.isShared() {
		return nil
	}
	now := time.Now()
	for _, parent := range c.opts.Parents(x.site.name, string(key)) {
		h := hop{parent.URL, wire.Upper}
		if parent.Regional {
			h.stage = wire.Regional
		}
		if h.stage > x.stage && !c.health.Resting(h.url, now) {
			hops = append(hops, h)
		}
	}
	return hops
}

// forward writes the answer of the first hop that gives one, or else calls last. Where a hop breaks
// off, the next goes on.
func (x *exchange) forward(w http.ResponseWriter, r *http.Request, hops []hop, forCache bool, last http.HandlerFunc) {
	if len(hops) == 0 {
		last(w, r)
		return
	}
	request := wire.Request{
		Op: wire.Fetch, Terms: x.terms, Client: r, ForCache: forCache,
		Invalidated: x.cache.invalidated.Has(string(x.terms.Key), time.Now()),
	}
	out := splice.New(w)
	for _, h := range hops {
		if x.cache.call(r.Context(), h, request, out) {
			out.Finish()
			return
		}
		if r.Context().Err() != nil || !out.Resumable() {
			x.giveUp(out)
			out.Finish()
			return
		}
		out.Restart()
	}
	last(out, r)
	out.Finish()
}

// call reports whether another cache has answered in full, and keeps track of its health.
func (c *Cache) call(ctx context.Context, h hop, request wire.Request, w http.ResponseWriter) bool {
	if !c.health.Admit(h.url, time.Now()) {
		return false
	}
	c.counters.peerRequests.Add(1)
	request.Stage = h.stage
	err := c.endpoint.Do(ctx, h.url, request, w)
	switch {
	case err == nil, errors.Is(err, wire.ErrAborted), errors.Is(err, peerauth.ErrDeclined):
		c.health.Succeeded(h.url)
	case ctx.Err() == nil:
		c.counters.peerFailures.Add(1)
		if c.health.Failed(h.url, time.Now()) {
			c.warn("another cache failed, and is passed over until it answers again", "url", h.url, "error", err)
		}
	}
	return err == nil
}

// headOnly takes an answer that has no body.
type headOnly struct {
	header http.Header
	status int
}

func newHeadOnly() *headOnly                       { return &headOnly{header: http.Header{}} }
func (w *headOnly) Header() http.Header            { return w.header }
func (w *headOnly) WriteHeader(status int)         { w.status = status }
func (w *headOnly) Write(data []byte) (int, error) { return len(data), nil }
