package workers

import (
	"container/list"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"

	"github.com/foreshore-go/foreshore/workers/internal/egress"
)

// Runtime supervises the sandboxes, and does for scripts all that they cannot do there. A program
// needs one. It is safe for concurrent use.
type Runtime struct {
	opts       Options
	network    *http.Transport
	namespaces bool
	confined   bool
	sandboxes  sync.WaitGroup

	// mu also guards what Workers, instances and sandboxes say that it does.
	mu           sync.Mutex
	closed       bool
	lastID       int64
	pools        [standings][]*sandbox
	running      map[*sandbox]struct{} // also those that have left their pool and not yet ended
	records      map[string]record
	idle         list.List // of *instance, the longest idle first
	memory       int64
	evictions    uint64
	replacements uint64
}

// New starts the first sandbox. If it cannot be confined, New logs a warning that says what is
// missing; with RequireConfinement it returns an error that wraps [errors.ErrUnsupported].
func New(opts Options) (*Runtime, error) {
	if !mayStartChildren.Load() {
		return nil, errors.New("workers: call workers.RunIfChild first in main, or in TestMain")
	}
	opts, err := opts.withDefaults()
	if err != nil {
		return nil, err
	}
	rt := &Runtime{
		opts:    opts,
		network: egress.NewTransport(egress.Dialer{Allowed: opts.AllowedNetworks, Resolver: opts.Resolver, Dial: opts.DialContext}, opts.TLSConfig),
		running: map[*sandbox]struct{}{},
		records: map[string]record{},
	}
	first, err := startProcess(true)
	if rt.namespaces = err == nil; !rt.namespaces {
		refusal := err
		if first, err = startProcess(false); err != nil {
			return nil, fmt.Errorf("workers: starting a sandbox: %w", err)
		}
		first.missing = append(first.missing, "namespaces: "+refusal.Error())
	}
	if rt.confined = len(first.missing) == 0; !rt.confined {
		missing := strings.Join(first.missing, "; ")
		if opts.RequireConfinement {
			first.stop()
			return nil, fmt.Errorf("workers: sandboxes cannot be confined (%s): %w", missing, errors.ErrUnsupported)
		}
		opts.Logger.Warn("Workers are not fully confined: a script that breaks the engine could do what this program can", "missing", missing)
	}
	rt.mu.Lock()
	defer rt.mu.Unlock()
	rt.addSandbox(trusted, func() (*process, error) { return first, nil })
	return rt, nil
}

// Load compiles a script and runs its top level. A fault in the script is a [*ScriptError].
// Workers that are already loaded are not affected, whatever their names.
func (rt *Runtime) Load(ctx context.Context, script Script) (*Worker, error) {
	script, err := script.withDefaults()
	if _, isScripts := errors.AsType[*ScriptError](err); isScripts {
		return nil, err
	} else if err != nil {
		return nil, fmt.Errorf("workers: %w", err)
	}
	w := newWorker(rt, script)
	in, err := rt.acquire(w)
	if err != nil {
		return nil, err
	}
	defer rt.release(in, 0)
	select {
	case <-ctx.Done():
		_ = w.Close()
		return nil, ctx.Err()
	case <-in.ready:
	}
	switch {
	case in.failure == nil:
		return w, nil
	case !in.failure.isScripts():
		return nil, fmt.Errorf("workers: loading %s: %w", script.Name, in.failure)
	default:
		return nil, newScriptError(script.File, in.failure)
	}
}

// Close ends the sandboxes and waits for that. Requests that scripts are working on fail, and so
// does work that they gave to waitUntil.
func (rt *Runtime) Close() error {
	rt.mu.Lock()
	rt.closed = true
	for s := range rt.running {
		rt.withdraw(s)
		s.kill()
	}
	rt.mu.Unlock()
	rt.sandboxes.Wait()
	rt.network.CloseIdleConnections()
	return nil
}
