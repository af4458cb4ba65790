package origin

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"net"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/directio"
)

// hostKey keeps apart the connections, and the TLS sessions, that were made under different settings.
type hostKey struct {
	address  string
	security [sha256.Size]byte // zero for plain HTTP
}

// host is one origin's share of the pool.
type host struct {
	pool *Pool
	key  hostKey
	// These are nil for plain HTTP.
	tlsHTTP1, tlsHTTP2 *tls.Config
	users              atomic.Int64 // proxies
	// dialling is held to open an HTTP/2 connection, so that a burst of requests opens one.
	dialling chan struct{}

	mu     sync.Mutex
	idle   []*conn // a stack, so that a surplus ages out
	shared []*sharedConn
}

// Address returns the host and port that an origin is dialled at.
func Address(u *url.URL) string {
	if u.Scheme == "https" {
		return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "443"))
	}
	return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "80"))
}

func (p *Pool) host(u *url.URL, security TLS) *host {
	key := hostKey{address: Address(u)}
	if u.Scheme == "https" {
		security.ServerName = cmp.Or(security.ServerName, u.Hostname())
		key.security = security.digest()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	h := p.hosts[key]
	if h == nil {
		h = &host{pool: p, key: key, dialling: make(chan struct{}, 1)}
		if p.hosts[key] = h; u.Scheme == "https" {
			h.tlsHTTP1, h.tlsHTTP2 = security.config(p.opts.RootCAs, "http/1.1"), security.config(p.opts.RootCAs, "h2")
		}
	}
	h.users.Add(1)
	return h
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
	socket, stream, failure := h.dial(ctx, h.tlsHTTP1)
	if failure != nil {
		return nil, unlessGone(request, failure)
	}
	return newConn(socket, stream), nil
}

// dial returns a socket, and TLS over it unless security is nil.
func (h *host) dial(ctx context.Context, security *tls.Config) (socket, stream net.Conn, _ *Failure) {
	socket, err := h.pool.opts.Dial(ctx, "tcp", h.key.address)
	if err != nil {
		return nil, nil, notConnected(Unreachable, err)
	}
	socket = directio.Wrap(socket)
	if stream = socket; security != nil {
		secure := tls.Client(socket, security)
		if err := secure.HandshakeContext(ctx); err != nil {
			socket.Close()
			return nil, nil, notConnected(BadTLS, err)
		}
		stream = secure
	}
	h.pool.opened.Add(1)
	return socket, stream, nil
}

func notConnected(cause Cause, err error) *Failure {
	if isTimeout(err) {
		cause = Timeout
	}
	return &Failure{Cause: cause, Err: err, Unsent: true}
}

func unlessGone(request context.Context, failure *Failure) *Failure {
	if request.Err() != nil {
		return &Failure{Cause: ClientGone}
	}
	return failure
}
