// Package limiting holds the one table in which all of a node's rate limits count, and exchanges its counts
// with the other nodes of the data centre.
package limiting

import (
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/cluster"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
	"github.com/foreshore-go/foreshore/ratelimit"
)

const (
	// A round comes after minPause, or later if it sent so much that the node would pass 2,000 datagrams a second.
	minPause, pausePerDatagram = 25 * time.Millisecond, 500 * time.Microsecond
	maxMessages                = 8 // in a round
)

// Options configures a Ledger.
type Options struct {
	// Node must have its defaults filled in.
	Node *config.Node
	// Cluster is nil if the node is alone.
	Cluster *cluster.Cluster
	Logger  *slog.Logger
}

// Ledger costs nothing until a site has a limit. It is safe for concurrent use.
type Ledger struct {
	opts     Options
	warnings *rate.Limiter
	table    atomic.Pointer[ratelimit.Table]

	mu      sync.Mutex // held to make the table, and to close
	closed  chan struct{}
	sending sync.WaitGroup

	sent, received, rejected atomic.Uint64
}

// New returns a ledger, which must be closed.
func New(opts Options) *Ledger {
	return &Ledger{opts: opts, warnings: rate.NewLimiter(rate.Every(time.Minute), 1), closed: make(chan struct{})}
}

// Table returns the same table each time.
func (l *Ledger) Table() (*ratelimit.Table, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if table := l.table.Load(); table != nil {
		return table, nil
	}
	opts := ratelimit.TableOptions{MemoryBytes: int(l.opts.Node.Limits.RateLimitMemory)}
	if l.opts.Cluster != nil {
		opts.Secret = cluster.Keys(l.opts.Node.Cluster.Secrets, "rate limits")[0]
	}
	table, err := ratelimit.NewTable(opts)
	if err != nil {
		return nil, err
	}
	if l.table.Store(table); l.opts.Cluster != nil {
		l.sending.Go(func() { l.announce(table) })
	}
	return table, nil
}

func (l *Ledger) announce(table *ratelimit.Table) {
	var message []byte
	for timer := time.NewTimer(minPause); ; {
		select {
		case <-l.closed:
			return
		case <-timer.C:
		}
		datagrams := 0
		for range maxMessages {
			if message = table.AppendCounts(message[:0], cluster.MaxBulletin); len(message) == 0 {
				break
			}
			datagrams += l.opts.Cluster.Announce(cluster.RateCounts, message)
		}
		l.sent.Add(uint64(datagrams))
		timer.Reset(max(minPause, time.Duration(datagrams)*pausePerDatagram))
	}
}

// Hear takes another node's counts.
func (l *Ledger) Hear(message []byte) {
	table := l.table.Load()
	if table == nil {
		return
	}
	if err := table.MergeCounts(message); err == nil {
		l.received.Add(1)
	} else if l.rejected.Add(1); l.warnings.Allow() {
		l.opts.Logger.Warn("another node's rate-limit counts are ignored: nodes share them only if their first cluster secret is the same", "error", err)
	}
}

// Stats says how full the table is, and counts the messages between nodes.
type Stats struct {
	Keys     int    `json:"keys"`
	Capacity int    `json:"capacity"`
	Evicted  uint64 `json:"evicted"`
	Sent     uint64 `json:"sent"`
	Received uint64 `json:"received"`
	Rejected uint64 `json:"rejected"`
}

// Stats returns nil if no site has had a limit.
func (l *Ledger) Stats() *Stats {
	table := l.table.Load()
	if table == nil {
		return nil
	}
	s := table.Stats()
	return &Stats{s.Keys, s.Capacity, s.Evictions, l.sent.Load(), l.received.Load(), l.rejected.Load()}
}

// Close stops the exchange. Limits go on working.
func (l *Ledger) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	close(l.closed)
	l.sending.Wait()
}
