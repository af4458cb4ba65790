package workers

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/foreshore-go/foreshore/workers/internal/wire"
)

// A sandbox that answers none of this many pings, a second apart, is killed.
const maxMissedPings = 10

// A sandbox is the supervisor's side of one process.
type sandbox struct {
	runtime  *Runtime
	standing standing
	killed   context.Context
	kill     context.CancelFunc
	started  chan struct{}
	out      *wire.Writer // set before started is closed, unless it failed to start
	missed   atomic.Int32
	inFlight atomic.Int64 // exchanges

	// Guarded by Runtime.mu.
	instances map[int64]*instance
	leaving   map[int64]*instance // unloaded, but perhaps still computing
	users     int
	withdrawn bool

	mu           sync.Mutex
	exchanges    map[int64]*exchange
	lastExchange int64
	death        *failure
}

func newSandbox(rt *Runtime, st standing) *sandbox {
	s := &sandbox{
		runtime: rt, standing: st, started: make(chan struct{}),
		instances: map[int64]*instance{}, leaving: map[int64]*instance{},
		exchanges: map[int64]*exchange{},
	}
	s.killed, s.kill = context.WithCancel(context.Background())
	return s
}

// send may wait for the process, so the goroutine that reads from it must not call it.
func (s *sandbox) send(m *wire.Message) {
	<-s.started
	if s.out != nil {
		s.out.Send(m)
	}
}

// sendRequest lets requests that come together share one write, and one waking of the sandbox.
func (s *sandbox) sendRequest(m *wire.Message) {
	if s.inFlight.Load() < 2 {
		s.send(m)
	} else if <-s.started; s.out != nil {
		s.out.SendSoon(m)
	}
}

// run lasts as long as the process.
func (s *sandbox) run(start func() (*process, error)) {
	defer s.kill()
	p, err := start()
	if err != nil {
		close(s.started)
		s.end(false, fmt.Sprintf("a sandbox did not start: %v", err))
		return
	}
	s.out = p.out
	close(s.started)
	s.runtime.sandboxes.Go(func() { s.watch(p) })
	for err == nil {
		var m *wire.Message
		if m, err = p.in.Next(); err == nil {
			err = s.receive(m)
		}
	}
	s.end(true, fmt.Sprintf("the sandbox ended: %v (%s)", err, p.stop()))
}

func (s *sandbox) watch(p *process) {
	defer p.kill()
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for s.missed.Add(1) <= maxMissedPings {
		select {
		case <-s.killed.Done():
			return
		case <-ticker.C:
			go s.send(&wire.Message{Kind: wire.Ping})
		}
	}
}

// receive never waits for a Worker, since all the others are behind it.
func (s *sandbox) receive(m *wire.Message) error {
	switch {
	case m.Kind == wire.Pong:
		s.missed.Store(0)
	case m.Exchange == 0:
		s.receiveForInstance(m)
	default:
		s.mu.Lock()
		x := s.exchanges[m.Exchange]
		s.mu.Unlock()
		if x == nil {
			return nil // it has just ended
		}
		if x.instance.id != m.Tenant {
			return fmt.Errorf("tenant %d spoke for another's request", m.Tenant)
		}
		x.receive(m)
	}
	return nil
}

func (s *sandbox) receiveForInstance(m *wire.Message) {
	rt := s.runtime
	rt.mu.Lock()
	in := cmp.Or(s.instances[m.Tenant], s.leaving[m.Tenant])
	if m.Kind == wire.Done {
		delete(s.leaving, m.Tenant)
	}
	rt.mu.Unlock()
	if in == nil {
		return
	}
	w := in.worker
	switch m.Kind {
	case wire.Log:
		w.logLine(context.Background(), m)
	case wire.Loaded, wire.Fail:
		var f *failure
		if m.Kind == wire.Fail {
			f = w.failureIn(m)
		}
		rt.mu.Lock()
		rt.finishLoading(in, m.Length, f)
		rt.mu.Unlock()
	case wire.Fault:
		f := w.failureIn(m)
		w.log.Error("replacing a sandbox, and keeping its Worker apart", "error", f.detail)
		rt.mu.Lock()
		rt.replace(in, f)
		rt.mu.Unlock()
		s.dismiss(in, f)
	case wire.Grown:
		rt.mu.Lock()
		rt.resize(in, m.Length)
		rt.makeRoom()
		rt.mu.Unlock()
	}
}

// dismiss fails an instance's requests, and those that are on their way to it.
func (s *sandbox) dismiss(in *instance, f *failure) {
	for _, x := range s.refuse(func() { in.dismissal = f }) {
		if x.instance == in {
			x.abandon(f)
		}
	}
}

func (s *sandbox) end(started bool, why string) {
	rt, f := s.runtime, &failure{cause: wire.Lost, detail: why}
	rt.mu.Lock()
	unexpected := rt.bury(s, started, f)
	rt.mu.Unlock()
	if unexpected {
		rt.opts.Logger.Error("lost a Workers sandbox", "error", why)
	}
	for _, x := range s.refuse(func() { s.death = f }) {
		x.abandon(f)
	}
}

// refuse makes a change that enter heeds, and returns the exchanges that came before it.
func (s *sandbox) refuse(change func()) []*exchange {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	return slices.Collect(maps.Values(s.exchanges))
}

// enter gives an exchange its ID.
func (s *sandbox) enter(x *exchange) *failure {
	s.mu.Lock()
	defer s.mu.Unlock()
	if f := x.instance.dismissal; f != nil {
		return f
	}
	if s.death != nil {
		return s.death
	}
	s.lastExchange++
	x.id = s.lastExchange
	s.exchanges[x.id] = x
	s.inFlight.Store(int64(len(s.exchanges)))
	return nil
}

func (s *sandbox) leave(x *exchange) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.exchanges, x.id)
	s.inFlight.Store(int64(len(s.exchanges)))
}
