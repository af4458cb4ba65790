package edgecode

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"net/http"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
	"github.com/foreshore-go/foreshore/workers"
)

const (
	// loadTimeout is over the longest that a script's top level may compute.
	loadTimeout = time.Minute
	// loadAttempts allows for a sandbox that a neighbour brings down meanwhile.
	loadAttempts = 3
)

// Script is a site's Worker, and its place on the node. The functions are those of workers.Script.
type Script struct {
	Site      string
	Worker    *config.Worker
	Route     func(host string) (handler http.Handler, own bool)
	ErrorPage func(w http.ResponseWriter, r *http.Request, status int, message string)
}

// Worker is one version of a site's script. It is safe for concurrent use.
//
// It has no Close. A site is built without being served, or is served again after a revert, so
// only the collector knows when the last version with this script has gone.
type Worker struct {
	host   *Host
	site   string
	config *config.Worker
	script *workers.Worker
	// These pass from each version to the next.
	demand   *demand
	counters *forwardCounters
}

type forwardCounters struct{ forwarded, failed atomic.Uint64 }

// Load checks a script in a sandbox. It returns previous, which may be nil, if nothing has changed, so that
// a change to the rest of a site costs no cold start.
func (h *Host) Load(s Script, previous *Worker) (*Worker, error) {
	if previous != nil && isSame(previous.config, s.Worker) {
		return previous, nil
	}
	rt, err := h.start()
	if err != nil {
		return nil, err
	}
	described := describe(s.Site, s.Worker)
	described.ErrorPage = s.ErrorPage
	described.Route = func(host string) (handler http.Handler, own bool) {
		if handler, own = s.Route(host); handler != nil {
			handler = receiving(handler)
		}
		return handler, own
	}
	script, err := load(context.Background(), rt, described)
	if err != nil {
		return nil, err
	}
	w := &Worker{host: h, site: s.Site, config: s.Worker, script: script, demand: newDemand(), counters: new(forwardCounters)}
	if previous != nil {
		w.demand, w.counters = previous.demand, previous.counters
	}
	h.remember(script)
	runtime.AddCleanup(w, h.forget, script)
	return w, nil
}

func describe(site string, c *config.Worker) workers.Script {
	s := workers.Script{Name: site, File: c.File, Source: c.Source, Variables: c.Variables, Secrets: c.Secrets, KV: map[string]workers.KV{}, Limits: c.Limits}
	for name, table := range c.Tables {
		s.KV[name] = table
	}
	return s
}

func load(ctx context.Context, rt *workers.Runtime, s workers.Script) (script *workers.Worker, err error) {
	ctx, cancel := context.WithTimeout(ctx, loadTimeout)
	defer cancel()
	for range loadAttempts {
		script, err = rt.Load(ctx, s)
		if _, isScripts := errors.AsType[*workers.ScriptError](err); err == nil || isScripts || ctx.Err() != nil {
			break
		}
	}
	return script, err
}

func isSame(a, b *config.Worker) bool {
	return a.File == b.File && a.Limits == b.Limits && bytes.Equal(a.Source, b.Source) &&
		maps.Equal(a.Variables, b.Variables) && maps.Equal(a.Secrets, b.Secrets) &&
		maps.EqualFunc(a.Tables, b.Tables, func(a, b config.Table) bool { return a.File == b.File })
}

// Handler runs the script on this node. Its fetches to its own site go to next.
func (w *Worker) Handler(next http.Handler) http.Handler {
	script := w.script.Handler(receiving(next))
	return http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		defer runtime.KeepAlive(w)
		if r.ContentLength != 0 {
			body := &lentBody{from: r.Body}
			defer body.takeBack()
			r.Body = body
		}
		script.ServeHTTP(rw, r)
	})
}

// Warm starts to load the script if the next request would run it here, and returns at once.
func (w *Worker) Warm() {
	if around := w.host.neighbours.Load(); around == nil || w.demand.runsHere(time.Now()) || around.homeOf(w.site) == "" {
		w.script.Warm()
	}
}
