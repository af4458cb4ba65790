package workers

import (
	"encoding/json"
	"hash/fnv"
	"log/slog"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/foreshore-go/foreshore/workers/internal/coding"
	"github.com/foreshore-go/foreshore/workers/internal/wire"
)

// What one Worker may have the supervisor do at once.
const (
	maxRequests     = 1024
	maxKVOperations = 16
	maxWindows      = 128 << 20 // of the Brotli bodies being decoded
)

// Worker is a script that has loaded. It is safe for concurrent use.
type Worker struct {
	runtime   *Runtime
	script    Script
	log       *slog.Logger
	redactor  *strings.Replacer
	loopEntry string
	counters  counters

	calls   atomic.Int64
	kvSlots chan struct{}
	windows *coding.Windows

	// Guarded by runtime.mu.
	instance   *instance
	closed     bool
	loadFailed bool
}

func newWorker(rt *Runtime, script Script) *Worker {
	return &Worker{
		runtime: rt, script: script, log: rt.opts.Logger.With("worker", script.Name), redactor: script.redactor(),
		kvSlots: make(chan struct{}, maxKVOperations), windows: coding.NewWindows(maxWindows), loopEntry: script.loopEntry(),
	}
}

// Warm starts to load an evicted Worker, and returns at once. Call it when a request is about to
// come, such as from [crypto/tls.Config.GetConfigForClient].
func (w *Worker) Warm() {
	rt := w.runtime
	rt.mu.Lock()
	defer rt.mu.Unlock()
	if w.instance == nil && !w.closed && !w.loadFailed && !rt.closed {
		rt.place(w)
	}
}

// Loaded reports whether the Worker is in a sandbox or on its way, so that a request would not be
// a cold start.
func (w *Worker) Loaded() bool {
	w.runtime.mu.Lock()
	defer w.runtime.mu.Unlock()
	return w.instance != nil
}

// Close frees the Worker's heap once its requests have ended, and returns at once. A request that
// races with it is still served, from a cold start, so handlers can be swapped without a lock.
func (w *Worker) Close() error {
	rt := w.runtime
	rt.mu.Lock()
	defer rt.mu.Unlock()
	w.closed = true
	if w.instance != nil && w.instance.users == 0 {
		rt.unload(w.instance)
	}
	return nil
}

func (w *Worker) loadMessage(tenant int64) *wire.Message {
	s := &w.script
	spec := wire.Spec{
		File: s.File, KV: slices.Sorted(maps.Keys(s.KV)),
		Memory: s.Limits.MemoryBytes, CPUTime: s.Limits.CPUTime, StackDepth: s.Limits.StackDepth,
	}
	for _, values := range []map[string]string{s.Variables, s.Secrets} {
		for _, name := range slices.Sorted(maps.Keys(values)) {
			spec.Env = append(spec.Env, name, values[name])
		}
	}
	encoded, _ := json.Marshal(spec) // strings and numbers always encode
	return &wire.Message{Kind: wire.Load, Tenant: tenant, Texts: []string{string(encoded)}, Data: s.Source}
}

// failureIn reads a Fail or a Fault.
func (w *Worker) failureIn(m *wire.Message) *failure {
	return &failure{cause: wire.Cause(m.Number), detail: w.logText(m.Text(0)), stack: w.logText(m.Text(1))}
}

// logText redacts secrets, and the start of one where a long text was cut.
func (w *Worker) logText(text string) string {
	if len(text) < wire.MaxLogLine {
		return w.redactor.Replace(text)
	}
	text = w.redactor.Replace(text[:wire.MaxLogLine])
	end := len(text)
	for _, secret := range w.script.Secrets {
		for start := max(len(text)-len(secret), 0); start < end; start++ {
			if strings.HasPrefix(secret, text[start:]) {
				end = start
			}
		}
	}
	return strings.ToValidUTF8(text[:end], "") + "…"
}

func (w *Worker) report(f *failure, visit *visit) {
	switch f.cause {
	case wire.Exception, wire.ExceptionToPass, wire.NoResponse:
		w.counters.exceptions.Add(1)
	case wire.Lost, wire.Crashed:
		w.counters.lost.Add(1)
	case wire.Busy, wire.TooLarge:
		w.counters.exceeded.Add(1)
		return // a flood of these would be a flood of lines
	default:
		w.counters.exceeded.Add(1)
	}
	w.log.ErrorContext(visit.values, "Worker failed", "error", f.detail, "stack", f.stack, "method", visit.method, "host", visit.host, "path", visit.target.Path)
}

// address stands for the Worker when it fetches from another site. With the visitor's address it
// could read what that site shows only to the visitor's network.
func (w *Worker) address() string {
	hash := fnv.New32a()
	hash.Write([]byte(w.script.Name))
	ip := [4]byte(hash.Sum(nil))
	ip[0] = 240 | ip[0]&7
	return netip.AddrPortFrom(netip.AddrFrom4(ip), 0).String()
}
