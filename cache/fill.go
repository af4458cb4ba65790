package cache

import (
	"context"
	"errors"
	"io"
	"net/http"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/foreshore-go/foreshore/cache/internal/object"
	"github.com/foreshore-go/foreshore/cache/internal/rfc"
	"github.com/foreshore-go/foreshore/cache/internal/splice"
	"github.com/foreshore-go/foreshore/cache/internal/store"
	"github.com/foreshore-go/foreshore/cache/internal/wire"
	"github.com/foreshore-go/foreshore/internal/cachekey"
)

var errBrokenOff = errors.New("the origin broke off")

// outcome is what the head of a fill's response has made of it.
type outcome int

const (
	void       outcome = iota // nothing came of it, through no fault of the origin
	spooling                  // the body is on its way into the store
	confirmed                 // the stale response still holds
	unstorable                // the response is the leader's alone
	crashed                   // the next handler panicked before its head
)

// fill is one fetch from upstream into the store. It has its own goroutine, so that no reader can
// hold it back. The request that began it is its leader.
type fill struct {
	x          exchange // the leader's, with the request that goes upstream
	hops       []hop
	stale      *store.Object // nil if there is none to validate
	background bool
	cancel     context.CancelFunc
	began      time.Time
	asked      http.Header // as it went upstream; the next handler has its own

	fillState
	vary      []string // these two also need the table's mutex
	variant   rfc.Variant
	storing   sync.Mutex
	lastHeard atomic.Int64 // when the head or some of the body came, counted from began
	whole     atomic.Bool  // the next handler has returned

	// These are set before decided is closed.
	decided   chan struct{}
	outcome   outcome
	status    int
	header    http.Header  // as it came, if it is unstorable
	head      *object.Head // if it is spooling or confirmed
	shareable bool
	firstHand http.Header
	spool     *store.Spool

	// These are set before ended is closed.
	ended      chan struct{}
	trailers   http.Header
	panicValue any

	// Between the fill and its leader.
	interim    chan interim
	overflowed atomic.Bool              // the body has outgrown the store
	takeOver   chan http.ResponseWriter // for what the store does not take
	leaderGone chan struct{}

	isPrivate  bool // as its site was at the start
	fromOrigin bool // the body came through the next handler, not from another cache or the reserve
}

type interim struct {
	status int
	header http.Header
}

func (f *fill) key() cachekey.Key { return f.x.terms.Key }

func (f *fill) isAuthorised() bool { return len(f.asked["Authorization"]) > 0 }

// newFill prepares the request that goes upstream: one whose response can answer all that have its key.
func (x *exchange) newFill(stale *store.Object) *fill {
	ctx := context.WithoutCancel(x.r.Context())
	if ctx.Value(http.ServerContextKey) == nil {
		// Without this, httputil.ReverseProxy ends a body that was cut off as if it were whole.
		ctx = context.WithValue(ctx, http.ServerContextKey, new(http.Server))
	}
	ctx, cancel := context.WithCancel(ctx)
	r := x.r.Clone(ctx)
	_, _, r.Host, _ = x.terms.Key.Split()
	r.Method, r.Body = http.MethodGet, http.NoBody
	if r.Header == nil {
		r.Header = http.Header{}
	}
	for _, name := range []string{"Range", "If-Range", "If-None-Match", "If-Modified-Since"} {
		delete(r.Header, name)
	}
	rfc.Normalise(r.Header)
	f := &fill{
		x: *x, hops: x.hops(), fillState: fillState{next: wire.Origin}, stale: stale.Share(), cancel: cancel, began: time.Now(), asked: r.Header.Clone(),
		vary: x.vary, variant: rfc.VariantOf(x.vary, r.Header),
		decided: make(chan struct{}), ended: make(chan struct{}), leaderGone: make(chan struct{}),
		interim: make(chan interim, 4), takeOver: make(chan http.ResponseWriter),
	}
	for _, h := range f.hops {
		f.next = min(f.next, h.stage)
	}
	f.isPrivate = f.x.site.private.Load()
	if f.x.r = r; stale != nil {
		stale.Head.Ask(r.Header)
	}
	return f
}

func (f *fill) run() {
	c, w := f.x.cache, &receiver{fill: f, header: http.Header{}}
	defer c.fills.finish(f)
	defer f.cancel()
	defer func() { // deferred, since a handler may also end its goroutine
		value := recover()
		if err, _ := value.(error); value != nil && !errors.Is(err, http.ErrAbortHandler) {
			c.warn("a fetch for the cache panicked", "cause", value, "stack", string(debug.Stack()))
		}
		if !f.whole.Load() {
			if f.panicValue = value; value == nil {
				f.panicValue = http.ErrAbortHandler
			}
			w.breakOff()
			close(f.ended)
		}
	}()
	f.x.forward(w, f.x.r, f.hops, true, f.fetchLast)
	w.decide(nil)
	if !w.isWhole() {
		panic(http.ErrAbortHandler)
	}
	f.trailers = splice.Trailers(w.header)
	f.whole.Store(true)
	if f.outcome != spooling || f.overflowed.Load() {
		close(f.ended)
		return
	}
	if f.trailers == nil {
		f.unlessPurged(func() { f.spool.Commit(f.head) })
	}
	c.fills.shut(f)
	close(f.ended)
	f.spool.End(io.EOF)
	f.spool.Persist()
	if stored := f.spool.Committed(); stored != nil && f.fromOrigin && c.reserve != nil && !f.isPrivate {
		c.reserve.keep(f, stored)
	}
}

// fetchLast is where a fill goes when no other cache takes it.
func (f *fill) fetchLast(w http.ResponseWriter, r *http.Request) {
	switch c := f.x.cache; {
	case len(f.hops) > 0 && !c.fills.turnToOrigin(f):
		f.cancel() // its readers look again
	case c.reserve != nil && !f.isPrivate && f.stale == nil && !c.invalidated.Has(string(f.key()), f.began):
		c.reserve.fetch(f, w, r)
	default:
		f.fetchFromOrigin(w, r)
	}
}

func (f *fill) fetchFromOrigin(w http.ResponseWriter, r *http.Request) {
	f.fromOrigin = true
	f.x.next.ServeHTTP(w, r)
}

// unlessPurged stores something. A purge that comes meanwhile waits for it, and so finds it.
func (f *fill) unlessPurged(save func()) {
	f.storing.Lock()
	defer f.storing.Unlock()
	if !f.x.cache.fills.isPurged(f) {
		save()
	}
}

// release follows the last use by the fill's goroutine and by its readers.
func (f *fill) release() {
	if f.stale.Close(); f.spool != nil {
		f.spool.Close()
	}
}

// discard is for a fill that was never run.
func (f *fill) discard() {
	f.cancel()
	f.release()
}

func (f *fill) noteProgress() { f.lastHeard.Store(int64(time.Since(f.began))) }

func (f *fill) hasStalled(now time.Time) bool {
	return now.Sub(f.began)-time.Duration(f.lastHeard.Load()) >= f.x.cache.opts.CollapseTimeout
}
