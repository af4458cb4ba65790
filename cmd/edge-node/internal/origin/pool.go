package origin

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	maxIdle     = 1024 // for each origin
	idleTimeout = time.Minute
)

// DialFunc opens a TCP connection.
type DialFunc func(ctx context.Context, network, address string) (net.Conn, error)

// PoolOptions configures a Pool.
type PoolOptions struct {
	// Dial defaults to net.Dialer's.
	Dial DialFunc
	// RootCAs verifies https origins. Nil means the system's.
	RootCAs *x509.CertPool
}

// PoolStats counts connections to origins.
type PoolStats struct {
	Idle   int    `json:"idle"`
	Opened uint64 `json:"opened"`
	Reused uint64 `json:"reused"`
}

// Pool keeps idle connections for every goroutine and site to share. It is safe for concurrent use.
type Pool struct {
	opts           PoolOptions
	opened, reused atomic.Uint64
	closed         atomic.Bool

	mu      sync.Mutex
	hosts   map[string]*host
	sweeper *time.Timer
}

// NewPool returns an empty pool.
func NewPool(opts PoolOptions) *Pool {
	if opts.Dial == nil {
		opts.Dial = new(net.Dialer).DialContext
	}
	p := &Pool{opts: opts, hosts: map[string]*host{}}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.sweeper = time.AfterFunc(idleTimeout, p.sweep)
	return p
}

// Stats returns the counters.
func (p *Pool) Stats() PoolStats {
	stats := PoolStats{Opened: p.opened.Load(), Reused: p.reused.Load()}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, h := range p.hosts {
		h.mu.Lock()
		stats.Idle += len(h.idle)
		h.mu.Unlock()
	}
	return stats
}

// Close closes the idle connections, and the others as their requests end.
func (p *Pool) Close() {
	p.closed.Store(true)
	p.sweep()
}

func (p *Pool) sweep() {
	p.mu.Lock()
	defer p.mu.Unlock()
	closed := p.closed.Load()
	for _, h := range p.hosts {
		h.mu.Lock()
		h.idle = slices.DeleteFunc(h.idle, func(c *conn) bool {
			expired := closed || time.Since(c.lastUsed) >= idleTimeout
			if expired {
				c.abort()
			}
			return expired
		})
		h.mu.Unlock()
	}
	if closed {
		p.sweeper.Stop()
	} else {
		p.sweeper.Reset(idleTimeout / 4)
	}
}

// host is one origin's share of the pool.
type host struct {
	pool    *Pool
	address string
	tls     *tls.Config // nil for plain HTTP

	mu   sync.Mutex
	idle []*conn // a stack, so that a surplus ages out
}

// Address returns the host and port that an origin is dialled at.
func Address(u *url.URL) string {
	if u.Scheme == "https" {
		return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "443"))
	}
	return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "80"))
}

func (p *Pool) host(u *url.URL) *host {
	h := &host{pool: p, address: Address(u)}
	if u.Scheme == "https" {
		h.tls = &tls.Config{
			ServerName:         u.Hostname(),
			RootCAs:            p.opts.RootCAs,
			NextProtos:         []string{"http/1.1"},
			ClientSessionCache: tls.NewLRUClientSessionCache(1),
		}
	}
	key := u.Scheme + " " + h.address
	p.mu.Lock()
	defer p.mu.Unlock()
	p.hosts[key] = cmp.Or(p.hosts[key], h)
	return p.hosts[key]
}

// takeIdle returns nil if there is no idle connection.
func (h *host) takeIdle() *conn {
	h.mu.Lock()
	defer h.mu.Unlock()
	last := len(h.idle) - 1
	if last < 0 {
		return nil
	}
	c := h.idle[last]
	h.idle = slices.Delete(h.idle, last, last+1)
	return c
}

func (h *host) putIdle(c *conn) {
	h.mu.Lock()
	keep := len(h.idle) < maxIdle && !h.pool.closed.Load()
	if keep {
		h.idle = append(h.idle, c)
	}
	h.mu.Unlock()
	if !keep {
		c.abort()
	}
}

func (h *host) connect(request context.Context, timeout time.Duration) (*conn, *Failure) {
	ctx, cancel := context.WithTimeout(request, timeout)
	defer cancel()
	fail := func(cause Cause, err error) (*conn, *Failure) {
		switch {
		case request.Err() != nil:
			return nil, &Failure{Cause: ClientGone}
		case isTimeout(err):
			cause = Timeout
		}
		return nil, &Failure{cause, err}
	}
	socket, err := h.pool.opts.Dial(ctx, "tcp", h.address)
	if err != nil {
		return fail(Unreachable, err)
	}
	stream := socket
	if h.tls != nil {
		secure := tls.Client(socket, h.tls)
		if err := secure.HandshakeContext(ctx); err != nil {
			socket.Close()
			return fail(BadTLS, err)
		}
		stream = secure
	}
	h.pool.opened.Add(1)
	return newConn(socket, stream), nil
}
