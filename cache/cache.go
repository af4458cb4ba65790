package cache

import (
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/foreshore-go/foreshore/cache/internal/marks"
	"github.com/foreshore-go/foreshore/cache/internal/store"
	"github.com/foreshore-go/foreshore/cache/internal/wire"
)

// ErrClosed reports a purge or a [Cache.Reclaim] after Close.
var ErrClosed = errors.New("cache: the cache is closed")

// Cache holds the responses of any number of sites, within one budget. It is safe for concurrent
// use. Make one with [New].
type Cache struct {
	opts    Options
	store   *store.Store
	fills   fillTable
	chores  *chores
	reserve *reserveClient // nil if there is none
	unnamed *Site
	sites   sync.Map // by name, the *Site that answers peers

	endpoint wire.Endpoint
	peers    atomic.Pointer[peerSet] // nil for a server alone
	health   wire.Health

	unstorable, invalidated, requested, hot *marks.Table

	counters    counters
	lastWarning atomic.Int64
	closed      atomic.Bool
}

// New returns a cache. With a Dir, it first reads the head of every response there.
func New(opts Options) (*Cache, error) {
	opts, err := opts.withDefaults()
	if err != nil {
		return nil, fmt.Errorf("cache: %w", err)
	}
	c := &Cache{
		opts: opts, chores: newChores(),
		unstorable: marks.New(maxUnstorable, unstorableTime), invalidated: marks.New(4096, invalidatedTime),
		requested: marks.New(4096, time.Second), hot: marks.New(1024, hotTime),
	}
	c.unnamed = &Site{cache: c, policy: opts.Policy}
	if opts.Reserve != nil {
		c.reserve = &reserveClient{cache: c, Reserve: opts.Reserve}
	}
	if c.endpoint, err = wire.New(opts.Secrets, opts.Transport, opts.PeerTimeout); err != nil {
		return nil, fmt.Errorf("cache: %w", err)
	}
	c.store, err = store.Open(store.Options{
		MemoryBytes: opts.MemoryBytes, DiskBytes: opts.DiskBytes, MaxObjectBytes: opts.MaxObjectBytes, Dir: opts.Dir, HoldDisk: opts.HoldDisk, Logger: opts.Logger,
	})
	if err != nil {
		return nil, fmt.Errorf("cache: opening its directory: %w", err)
	}
	return c, nil
}

// Handler caches the responses of next. It is [Site.Handler] for the site whose name is empty,
// so with peers, call it once: around the router, and not around each route.
func (c *Cache) Handler(next http.Handler) http.Handler { return c.unnamed.Handler(next) }

// Close cancels the fetches in flight and waits for them. Their requests, and later ones, pass
// through to the next handler. The files stay for the next [New].
func (c *Cache) Close() error {
	c.closed.Store(true)
	c.fills.close()
	c.chores.close()
	c.store.Close()
	c.endpoint.Close()
	return nil
}

// warn logs at most one line a second, since requests can cause these.
func (c *Cache) warn(message string, args ...any) {
	if now := time.Now().Unix(); c.lastWarning.Swap(now) != now {
		c.opts.Logger.Warn(message, args...)
	}
}
