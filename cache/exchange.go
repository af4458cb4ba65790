package cache

import (
	"errors"
	"net/http"
	"time"

	"github.com/foreshore-go/foreshore/cache/internal/object"
	"github.com/foreshore-go/foreshore/cache/internal/rfc"
	"github.com/foreshore-go/foreshore/cache/internal/splice"
	"github.com/foreshore-go/foreshore/cache/internal/store"
	"github.com/foreshore-go/foreshore/cache/internal/wire"
)

// maxWaits is how many others' fetches a request waits for in vain, before it makes its own.
const maxWaits = 3

// errAgain sends a request back to the store.
var errAgain = errors.New("look again")

// exchange is one request on its way through one server's cache.
type exchange struct {
	cache *Cache
	site  *Site
	next  http.Handler
	r     *http.Request

	terms    wire.Terms
	wish     rfc.Directives
	stage    wire.Stage
	forCache bool // the response goes to a cache that will store it
	// partition is that of the terms, except for a copy.
	partition string
	// copyOf is the key's owner, if this server keeps a copy of its response.
	copyOf string
	// trustedFor, unless zero, is how long a stored response is used, since invalidations go to another server.
	trustedFor time.Duration

	vary  []string // what the key's responses are known to vary on
	waits int
}

func (x *exchange) adopt(terms wire.Terms) {
	x.terms, x.partition = terms, terms.Partition
	if lines := x.r.Header["Cache-Control"]; len(lines) > 0 && !terms.IgnoreClientDirectives {
		x.wish = rfc.ParseDirectives(lines)
	}
}

func (x *exchange) serveClient(w http.ResponseWriter) {
	switch method := x.r.Method; {
	case x.cache.closed.Load():
		x.next.ServeHTTP(w, x.r)
	case method != http.MethodGet && method != http.MethodHead:
		x.bypass(w, "method")
	case !x.settleTerms():
		x.bypass(w, "bypass")
	default:
		x.serve(w)
	}
}

func (x *exchange) serve(w http.ResponseWriter) {
	if owner := x.owner(x.terms.Key); owner != "" && !x.site.private.Load() {
		x.serveFromOwner(w, owner)
	} else {
		x.serveHere(w)
	}
}

func (x *exchange) serveHere(w http.ResponseWriter) {
	stored := x.lookup()
	if stored != nil && stored.InMemory() {
		if now := time.Now(); x.use(stored.Head, now) == rfc.Serve {
			_ = x.hit(w, stored, now) // it fails only if the client has left
			return
		}
	}
	if stored == nil && !x.wish.OnlyIfCached && x.isMarked() {
		x.passMarked(w, x.missReason())
		return
	}
	out := splice.New(w)
	err := x.answer(out, stored)
	for errors.Is(err, errAgain) {
		err = x.answer(out, x.lookup())
	}
	switch {
	case errors.Is(err, store.ErrUnavailable):
		out.Restart()
		x.pass(out, "miss", nil)
	case err != nil:
		x.giveUp(out)
	}
	out.Finish()
}

// giveUp ends a response whose client has left, or whose body the origin broke off.
func (x *exchange) giveUp(w *splice.Writer) {
	if w.Begun() || x.r.Context().Err() == nil {
		w.Abort()
	}
	w.Restart()
	x.refuse(w, "cancelled")
}

func (x *exchange) lookup() *store.Object {
	stored, vary := x.cache.store.Lookup(x.terms.Key, x.partition, x.r.Header)
	if vary != nil {
		x.vary = vary
	}
	return stored
}

func (x *exchange) use(head *object.Head, now time.Time) rfc.Use {
	if !head.Admits(x.r.Header) {
		return rfc.Refused
	}
	use := head.Use(now, &x.wish)
	switch {
	case x.trustedFor == 0 || use == rfc.Refused || use == rfc.Validate:
		return use
	case now.Sub(head.Received) >= x.trustedFor:
		return rfc.Validate
	}
	return rfc.Serve // it is validated soon enough
}

// answer tries once to respond, given what the store has, which may be nil. It closes that.
func (x *exchange) answer(w *splice.Writer, stored *store.Object) error {
	defer stored.Close()
	m := miss{seen: stored, reason: x.missReason()}
	if stored != nil {
		now := time.Now()
		if stored.Head.Admits(x.r.Header) {
			m.stale = stored
		}
		switch x.use(stored.Head, now) {
		case rfc.ServeAndRefresh:
			x.refresh(m)
			return x.hit(w, stored, now)
		case rfc.Serve:
			return x.hit(w, stored, now)
		case rfc.Validate:
			m.reason = "stale"
		case rfc.Refused:
			m.reason = "request"
		}
	}
	switch {
	case x.wish.OnlyIfCached:
		x.refuse(w, "only-if-cached")
	case x.wish.NoStore, m.stale == nil && x.r.Method == http.MethodHead:
		x.pass(w, m.reason, nil)
	case m.stale == nil && x.isMarked():
		x.passMarked(w, m.reason)
	default:
		return x.fetch(w, m)
	}
	return nil
}

func (x *exchange) missReason() string {
	if x.vary != nil {
		return "vary-miss"
	}
	return "uri-miss"
}

// miss is why a request must go upstream.
type miss struct {
	reason string // a value of Cache-Status's fwd
	// seen is what the store had, and stale is the same if it could be validated for this request.
	seen, stale *store.Object
}

func (x *exchange) hit(w http.ResponseWriter, stored *store.Object, now time.Time) error {
	c := x.cache
	if c.counters.hits.Add(1); stored.Head.Age(now) >= stored.Head.Lifetime {
		c.counters.staleHits.Add(1)
	}
	if c.reserve != nil && x.copyOf == "" && stored.DueForReport(now, renewalPeriod) {
		c.reserve.renew(stored.Head)
	}
	return x.sendStored(w, stored, reply{head: stored.Head, now: now, status: "; hit"})
}
