package server

import (
	"context"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/ja4"
)

const (
	// evictableAfter spares a connection that is between two requests of one page.
	evictableAfter = time.Second
	evictionSample = 128
)

// client is one TCP or QUIC connection's place under the cap.
type client struct {
	requests  atomic.Int32
	idleSince atomic.Int64 // on the table's clock
	hangUp    atomic.Pointer[func()]
	table     *clientTable
	streams   streamAccount
	// source is zero if it is not counted under one. It needs the table's lock.
	source netip.Addr
	// isProxy says that many visitors share the connection, who may all give up on a slow origin at once.
	isProxy bool
	// fingerprint is written during the TLS handshake, and read after it.
	fingerprint string
}

type clientKey struct{}

func clientOf(ctx context.Context) *client { return ctx.Value(clientKey{}).(*client) }

// newContext returns the context of the connection's requests.
func (c *client) newContext(ctx context.Context) context.Context {
	return ja4.NewContext(context.WithValue(ctx, clientKey{}, c), c.fingerprint)
}

func (c *client) noteIdle() {
	c.idleSince.Store(int64(time.Since(c.table.epoch)))
}

func (c *client) close() {
	if hangUp := c.hangUp.Load(); hangUp != nil {
		(*hangUp)()
	}
}

type clientSet map[*client]struct{}

// clientTable caps the open connections. When it is full, an idle connection makes way for a new
// one, so that clients who connect and say nothing cannot lock visitors out. A source that is at its own
// cap can displace only its own.
type clientTable struct {
	limit, perSource int
	epoch            time.Time

	mu       sync.Mutex
	open     clientSet
	bySource map[netip.Addr]clientSet
	counts   Stats
}

func newClientTable(limit, perSource int) *clientTable {
	return &clientTable{limit: limit, perSource: perSource, epoch: time.Now(), open: clientSet{}, bySource: map[netip.Addr]clientSet{}}
}

// admit returns nil if there is no room. The zero source has no cap of its own.
func (t *clientTable) admit(source netip.Addr) *client {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.makeRoom(t.bySource[source], t.perSource) || !t.makeRoom(t.open, t.limit) {
		return nil
	}
	c := &client{table: t}
	c.noteIdle()
	t.open[c] = struct{}{}
	t.file(c, source)
	t.counts.Accepted++
	return c
}

// attribute counts a connection that was admitted with no source under one, and reports whether that has room.
func (t *clientTable) attribute(c *client, source netip.Addr) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if _, isOpen := t.open[c]; !isOpen || !t.makeRoom(t.bySource[source], t.perSource) {
		return false
	}
	t.file(c, source)
	return true
}

func (t *clientTable) makeRoom(among clientSet, limit int) bool {
	if len(among) == 0 || len(among) < limit {
		return true
	}
	victim := t.longestIdle(among)
	if victim == nil {
		t.counts.Refused++
		return false
	}
	t.counts.Evicted++
	t.forget(victim)
	go victim.close() // closing a QUIC connection waits for it
	return true
}

func (t *clientTable) file(c *client, source netip.Addr) {
	if c.source = source; !source.IsValid() {
		return
	}
	if t.bySource[source] == nil {
		t.bySource[source] = clientSet{}
	}
	t.bySource[source][c] = struct{}{}
}

func (t *clientTable) forget(c *client) {
	delete(t.open, c)
	if delete(t.bySource[c.source], c); len(t.bySource[c.source]) == 0 {
		delete(t.bySource, c.source)
	}
}

// longestIdle looks at a sample only: a map's iteration starts at a random place.
func (t *clientTable) longestIdle(among clientSet) (victim *client) {
	earliest, seen := int64(time.Since(t.epoch)-evictableAfter), 0
	for c := range among {
		if since := c.idleSince.Load(); c.requests.Load() == 0 && since <= earliest && c.hangUp.Load() != nil {
			victim, earliest = c, since
		}
		if seen++; seen == evictionSample {
			break
		}
	}
	return victim
}

func (t *clientTable) remove(c *client) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.forget(c)
}

func (t *clientTable) countRapidReset() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.counts.RapidResets++
}

func (t *clientTable) closeAll() {
	t.mu.Lock()
	open := slices.Collect(maps.Keys(t.open))
	t.mu.Unlock()
	for _, c := range open {
		c.close()
	}
}

func (t *clientTable) stats() Stats {
	t.mu.Lock()
	defer t.mu.Unlock()
	stats := t.counts
	stats.Open = len(t.open)
	return stats
}
