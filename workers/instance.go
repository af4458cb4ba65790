package workers

import (
	"container/list"

	"github.com/foreshore-go/foreshore/workers/internal/wire"
)

// An instance is a Worker's stay in one sandbox.
type instance struct {
	id      int64
	worker  *Worker
	sandbox *sandbox

	ready   chan struct{} // closed when loading has ended
	failure *failure      // set before that, if it failed

	dismissal *failure // why it takes no more requests; guarded by sandbox.mu

	// Guarded by Runtime.mu.
	loading bool
	users   int // requests, and one for the loading
	memory  int64
	idle    *list.Element
}

var errBusy = &failure{cause: wire.Busy, detail: "the Worker has too many requests in flight"}

// acquire returns the Worker's instance, which may still be loading, and keeps it until release.
func (rt *Runtime) acquire(w *Worker) (*instance, error) {
	rt.mu.Lock()
	defer rt.mu.Unlock()
	if rt.closed {
		return nil, ErrClosed
	}
	if w.instance == nil {
		rt.place(w)
	}
	in := w.instance
	if in.users >= maxRequests {
		return nil, errBusy
	}
	rt.leaveIdle(in)
	in.users++
	in.sandbox.users++
	return in, nil
}

// release takes the instance's new size, or 0 if that is not known.
func (rt *Runtime) release(in *instance, memory int64) {
	rt.mu.Lock()
	defer rt.mu.Unlock()
	rt.releaseLocked(in, memory)
}

func (rt *Runtime) releaseLocked(in *instance, memory int64) {
	w, s := in.worker, in.sandbox
	in.users--
	s.users--
	rt.resize(in, memory)
	switch {
	case s.withdrawn && s.users == 0:
		s.kill()
	case in.users > 0 || s.instances[in.id] == nil:
	case w.closed || w.instance != in:
		rt.unload(in)
	default:
		in.idle = rt.idle.PushBack(in)
	}
	rt.makeRoom()
}

// place starts to load a Worker.
func (rt *Runtime) place(w *Worker) {
	s := rt.sandboxFor(rt.standingOf(w.script.Name))
	rt.lastID++
	in := &instance{id: rt.lastID, worker: w, sandbox: s, ready: make(chan struct{}), loading: true, users: 1}
	w.instance, s.instances[in.id] = in, in
	s.users++
	w.counters.coldStarts.Add(1)
	go func() { s.send(w.loadMessage(in.id)) }()
}

// finishLoading does nothing the second time.
func (rt *Runtime) finishLoading(in *instance, memory int64, f *failure) {
	if !in.loading {
		return
	}
	in.loading, in.failure = false, f
	in.worker.loadFailed = f != nil && f.isScripts()
	if f != nil {
		rt.unload(in)
	}
	close(in.ready)
	rt.releaseLocked(in, memory)
}

// unload frees an instance that no request has entered.
func (rt *Runtime) unload(in *instance) {
	s := in.sandbox
	rt.detach(in)
	delete(s.instances, in.id)
	s.leaving[in.id] = in
	go s.send(&wire.Message{Kind: wire.Unload, Tenant: in.id})
	if s.standing != trusted && len(s.instances) == 0 && !s.withdrawn {
		rt.withdraw(s)
		s.kill()
	}
}

// detach makes the Worker's next request load it anew.
func (rt *Runtime) detach(in *instance) {
	if in.worker.instance == in {
		in.worker.instance = nil
		rt.memory -= in.memory
		rt.leaveIdle(in)
	}
}

func (rt *Runtime) leaveIdle(in *instance) {
	if in.idle != nil {
		rt.idle.Remove(in.idle)
		in.idle = nil
	}
}
