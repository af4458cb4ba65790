// Package edgecode runs the sites' Workers on a node. It starts the sandboxes when a site first needs one,
// and sends a rarely used Worker's requests to one node of the data centre.
package edgecode

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
	"github.com/foreshore-go/foreshore/workers"
)

// Options configures a Host.
type Options struct {
	// Node must have its defaults filled in.
	Node *config.Node
	// Peers is nil for a node alone.
	Peers http.RoundTripper
	// RequestID returns the ID that a request's error page shows, or "".
	RequestID func(context.Context) string
	Logger    *slog.Logger
}

// Host holds what a node's Workers share. It is safe for concurrent use.
type Host struct {
	opts        Options
	peerTimeout time.Duration
	runtime     atomic.Pointer[workers.Runtime] // nil until a site has a Worker
	startErr    atomic.Pointer[error]
	neighbours  atomic.Pointer[neighbours] // nil if there are none
	unlogged    atomic.Uint64

	mu       sync.Mutex
	scripts  map[*workers.Worker]struct{}
	isClosed bool
}

// NewHost starts nothing.
func NewHost(opts Options) *Host {
	return &Host{opts: opts, peerTimeout: cmp.Or(opts.Node.Cache.PeerTimeout, 2*time.Second), scripts: map[*workers.Worker]struct{}{}}
}

// IsStarted reports whether any site has had a Worker. A nil Host has had none.
func (h *Host) IsStarted() bool { return h != nil && h.runtime.Load() != nil }

func (h *Host) start() (*workers.Runtime, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.isClosed {
		return nil, workers.ErrClosed
	}
	if rt := h.runtime.Load(); rt != nil {
		return rt, nil
	}
	c := &h.opts.Node.Workers
	rt, err := workers.New(workers.Options{
		Processes: c.Processes, MemoryBytes: c.MemoryBudget, AllowedNetworks: c.AllowedNetworks, RequireConfinement: c.RequireConfinement,
		TrustedProxies: h.opts.Node.TrustedProxies, Logger: slog.New(&scriptLog{Handler: h.opts.Logger.Handler(), host: h}),
	})
	if h.startErr.Store(&err); err == nil {
		h.runtime.Store(rt)
	}
	return rt, err
}

func (h *Host) remember(script *workers.Worker) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.scripts[script] = struct{}{}
}

func (h *Host) forget(script *workers.Worker) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.scripts, script)
	_ = script.Close() // it never fails
}

// Drain is for when the requests have ended. It waits for what scripts gave to waitUntil, or for the end of ctx.
func (h *Host) Drain(ctx context.Context) {
	if !h.IsStarted() {
		return
	}
	h.mu.Lock()
	h.isClosed = true
	for script := range h.scripts {
		_ = script.Close() // and so it is unloaded once its work is done
	}
	h.mu.Unlock()
	for rt := h.runtime.Load(); rt.Stats().Loaded > 0; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// Close ends the sandboxes.
func (h *Host) Close() {
	h.mu.Lock()
	h.isClosed = true
	h.mu.Unlock()
	if rt := h.runtime.Load(); rt != nil {
		_ = rt.Close() // it never fails
	}
}
