package upstream

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/origin"
)

const maxCheckedBody = 64 << 10

// Check is a request that each origin is sent again and again. A zero field means its default.
type Check struct {
	// Path may have a query.
	Path string
	// Host gives way to an origin's HostHeader. If both are empty, the URL's is sent.
	Host     string
	Statuses []StatusRange
	// Contains is text that the start of the body must have.
	Contains                     string
	Interval, Timeout            time.Duration
	HealthyAfter, UnhealthyAfter int
}

// StatusRange includes both its ends.
type StatusRange struct{ From, To int }

func (c Check) withDefaults() Check {
	c.Interval, c.Timeout = cmp.Or(c.Interval, 10*time.Second), cmp.Or(c.Timeout, 5*time.Second)
	c.HealthyAfter, c.UnhealthyAfter = cmp.Or(c.HealthyAfter, 2), cmp.Or(c.UnhealthyAfter, 3)
	if c.Statuses == nil {
		c.Statuses = []StatusRange{{200, 299}}
	}
	return c
}

// StartChecks is for the version that is served, and may follow StopChecks. Calls of the two must not overlap.
func (b *Balancer) StartChecks(running *sync.WaitGroup) {
	ctx, cancel := context.WithCancel(context.Background())
	b.stopChecks = cancel
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, m := range b.members {
		if b.opts.Check.Path == "" {
			m.wasChecked, m.isDown, m.contrary = false, false, 0 // nothing else would bring it back
		} else {
			running.Go(func() { b.keepChecking(ctx, m) })
		}
	}
}

// StopChecks does not wait, but no result counts after it.
func (b *Balancer) StopChecks() {
	if b.stopChecks != nil {
		b.stopChecks()
	}
}

func (b *Balancer) keepChecking(ctx context.Context, m *member) {
	c := &b.opts.Check
	// A proxy of its own, since an origin that is full is not unhealthy.
	proxy := b.opts.Connections.Proxy(b.opts.Origins[m.index].Options)
	// Nodes and sites start together, and should not ask together.
	timer := time.NewTimer(rand.N(min(c.Interval, time.Second)))
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-timer.C:
		}
		timer.Reset(c.Interval)
		fault := c.run(ctx, proxy)
		b.mu.Lock()
		changed := ctx.Err() == nil && m.noteCheck(fault, c)
		b.mu.Unlock()
		if changed && fault != "" {
			b.opts.Logger.Warn("an origin fails its health check", "origin", m.url, "error", fault)
		} else if changed {
			b.opts.Logger.Info("an origin passes its health check again", "origin", m.url)
		}
	}
}

// run returns why the origin failed, or "".
func (c *Check) run(ctx context.Context, proxy *origin.Proxy) string {
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	r := &http.Request{
		Method: http.MethodGet, RequestURI: c.Path, URL: new(url.URL), Host: c.Host, Body: http.NoBody,
		Header: http.Header{"User-Agent": {"foreshore-health-check"}},
		// For X-Forwarded-Proto: many origins redirect a request that does not say https.
		TLS: new(tls.ConnectionState),
	}
	w := &checkWriter{header: http.Header{}}
	switch failure, _ := proxy.Try(w, r.WithContext(ctx)); {
	case failure != nil && ctx.Err() != nil:
		return fmt.Sprint("no whole answer within ", c.Timeout)
	case failure != nil && len(w.body) < maxCheckedBody:
		return describe(failure)
	case !slices.ContainsFunc(c.Statuses, func(s StatusRange) bool { return s.From <= w.status && w.status <= s.To }):
		return fmt.Sprint("status ", w.status)
	case !bytes.Contains(w.body, []byte(c.Contains)):
		return "the body lacks the expected text"
	}
	return ""
}

var errEnough = errors.New("no more of the body is needed")

type checkWriter struct {
	header http.Header
	status int
	body   []byte
}

func (w *checkWriter) Header() http.Header    { return w.header }
func (w *checkWriter) WriteHeader(status int) { w.status = status }

func (w *checkWriter) Write(data []byte) (int, error) {
	n := min(len(data), maxCheckedBody-len(w.body))
	if w.body = append(w.body, data[:n]...); n < len(data) {
		return n, errEnough
	}
	return n, nil
}
