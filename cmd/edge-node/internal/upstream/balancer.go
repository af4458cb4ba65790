package upstream

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/dgryski/go-metro"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/origin"
)

// Balancer is the handler at the end of the chain of one version of a site. It is safe for concurrent use.
type Balancer struct {
	opts    Options
	members []*member
	pools   []pool // in this node's order
	pages   pageTable
	*ledger

	stopChecks context.CancelFunc // nil unless they run
}

// ledger passes from each version of a site to the next. Its lock also guards the members.
type ledger struct {
	mu               sync.Mutex
	budget           budget
	retries, refused uint64
}

type pool struct {
	Pool
	members set
}

type member struct {
	proxy  *origin.Proxy
	index  int
	url    string
	pool   string
	weight int
	seed   uint64
	tags   []string // the cookie's value under each key
	credit int      // towards its next turn
	*health
}

// New starts nothing: see StartChecks.
func New(opts Options) *Balancer {
	opts.Policy, opts.Check = opts.withDefaults(), opts.Check.withDefaults()
	b, known := &Balancer{opts: opts, ledger: new(ledger)}, map[origin.Route]*health{}
	if b.opts.Previous = nil; opts.Previous != nil {
		b.ledger = opts.Previous.ledger
		for _, m := range opts.Previous.members {
			known[m.proxy.Route()] = m.health
		}
	}
	b.pools = make([]pool, max(len(opts.Pools), 1))
	for i, p := range opts.Pools {
		b.pools[i].Pool = p
	}
	for i, o := range opts.Origins {
		m := &member{proxy: opts.Connections.Proxy(o.Options), index: i, url: o.URL.String(), pool: b.pools[o.Pool].Name, weight: cmp.Or(o.Weight, 1)}
		m.seed, m.tags = metro.Hash64Str(m.url, 0), tagsOf(opts.CookieKeys, opts.Site, m.url)
		m.health = cmp.Or(known[m.proxy.Route()], new(health))
		b.members = append(b.members, m)
		b.pools[o.Pool].members |= only(i)
	}
	if i := slices.IndexFunc(b.pools, func(p pool) bool { return slices.Contains(p.Regions, opts.Region) }); i > 0 {
		b.pools = slices.Concat(b.pools[i:i+1], b.pools[:i], b.pools[i+1:])
	}
	return b
}

func (b *Balancer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var (
		want    = b.wishOf(r)
		out     = newReply(b, w, r)
		m       = b.first(want)
		tried   set
		retries = b.opts.Retries
	)
	for {
		tried |= only(m.index)
		failure := b.try(m, out, r)
		if failure == nil {
			return
		}
		if failure.Cause != origin.Busy { // a full origin was only looked at
			retries--
		}
		var next *member
		if (retries >= 0 || failure.Cause == origin.Busy) && out.mayRepeat(failure) {
			next = b.another(want, tried, failure, retries == 0)
		}
		if out.restart(); next == nil {
			m.proxy.Fail(w, *failure, out.hasBegun())
			return
		}
		m = next
	}
}

func (b *Balancer) try(m *member, out *reply, r *http.Request) (failure *origin.Failure) {
	defer func() { b.release(m, out.page, failure) }() // a writer may panic
	out.from = m
	if failure, _ = m.proxy.Try(out, r); failure == nil {
		out.finish()
	}
	if out.differs {
		failure = &origin.Failure{Cause: origin.BadResponse, Err: errDiffers, Origin: b.opts.Origins[m.index].URL}
	}
	return failure
}

func (b *Balancer) first(want wish) *member {
	now := time.Now()
	b.mu.Lock()
	defer b.mu.Unlock()
	b.budget.earn(now)
	return b.take(b.pick(want, 0, now))
}

// another returns nil if no origin is left, or no budget.
func (b *Balancer) another(want wish, tried set, failure *origin.Failure, isLast bool) *member {
	now := time.Now()
	b.mu.Lock()
	defer b.mu.Unlock()
	if tried.size() == len(b.members) {
		return nil
	}
	// A request that never left adds nothing to the origins' load.
	if !failure.Unsent && !b.budget.spend(b.opts.RetryBudget, now) {
		b.refused++
		return nil
	}
	if failure.Cause != origin.Busy {
		b.retries++
		// A whole pool may be gone, with more origins than a request has tries.
		if isLast && failure.Unsent && tried.size() > 1 {
			if elsewhere := b.healthy(now) & b.untriedPools(tried); elsewhere != 0 {
				tried = ^elsewhere
			}
		}
	}
	return b.take(b.pick(want, tried, now))
}

func (b *Balancer) take(m *member) *member {
	m.active++
	m.requests++
	return m
}

func (b *Balancer) release(m *member, p page, failure *origin.Failure) {
	b.mu.Lock()
	defer b.mu.Unlock()
	m.active--
	switch {
	case failure == nil:
	case failure.Cause == origin.Busy:
		m.requests--
	case !failure.IsOriginsFault() || failure.Err == errDiffers: //nolint:errorlint // it is never wrapped
	case failure.MayBeClients:
		m.failures++
	case failure.Unsent:
		b.noteFailure(m, describe(failure), false, time.Now())
	default:
		b.notePageFailure(m, p, describe(failure), time.Now())
	}
}
