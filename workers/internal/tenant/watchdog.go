package tenant

import (
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"time"

	"github.com/foreshore-go/foreshore/workers/internal/engine"
	"github.com/foreshore-go/foreshore/workers/internal/wire"
)

const (
	tick = 10 * time.Millisecond
	// grace is the CPU time that an interrupted script has to get out of a builtin.
	grace = time.Second
	// maxStray is how far one turn may grow the process outside the heaps. Call frames live there,
	// and one can be a megabyte.
	maxStray = 256 << 20
)

// The watchdog interrupts scripts that pass their limits, and reports those that do not stop.
type watchdog struct {
	resident func() int64
	wake     chan struct{}

	mu     sync.Mutex
	vms    map[*engine.VM]struct{}
	runs   map[*run]struct{}
	active bool // a run has begun since the last tick
	asleep bool
}

// A run is a stretch of computing on one thread.
type run struct {
	tenant   *tenant
	vm       *engine.VM
	clock    threadClock
	deadline atomic.Int64 // on that clock

	ticks         int
	stray         int64 // at the second tick
	system        time.Duration
	verdict       wire.Cause
	interruptedAt time.Duration
	reported      bool
}

func newWatchdog(resident func() int64, flush func()) *watchdog {
	w := &watchdog{resident: resident, wake: make(chan struct{}, 1), vms: map[*engine.VM]struct{}{}, runs: map[*run]struct{}{}}
	go func() {
		for {
			time.Sleep(tick)
			go flush() // which may wait for the supervisor
			if !w.inspect() {
				<-w.wake
			}
		}
	}()
	return w
}

func (w *watchdog) add(vm *engine.VM) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.vms[vm] = struct{}{}
}

func (w *watchdog) remove(vm *engine.VM) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.vms, vm)
}

func (w *watchdog) begin(r *run) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.runs[r], w.active = struct{}{}, true
	if w.asleep {
		w.asleep = false
		w.wake <- struct{}{}
		wakeMonitor() // from here on, the watchdog's own timer keeps that sleep short
	}
}

// end returns why the run was interrupted, or 0.
func (w *watchdog) end(r *run) wire.Cause {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.runs, r)
	return r.verdict
}

// inspect reports whether there is reason to look again.
func (w *watchdog) inspect() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	stray := sync.OnceValue(w.strayMemory)
	for r := range w.runs {
		now := r.clock.total()
		switch r.ticks++; {
		case r.reported:
			continue
		case r.ticks == 2:
			r.stray, r.system = stray(), r.clock.system()
		case r.ticks > 2 && stray()-r.stray > maxStray && w.faultsMost(r):
			if r.verdict == wire.OutOfMemory && stray()-r.stray > 2*maxStray {
				r.report(wire.OutOfMemory, "the script ran out of memory inside a builtin")
			}
			r.sentence(wire.OutOfMemory, now)
		}
		if now > time.Duration(r.deadline.Load()) {
			r.sentence(wire.OutOfCPU, now)
		}
		if r.tenant.isUnwanted.Load() {
			r.vm.Interrupt() // with no verdict: a builtin keeps its CPU time, or the neighbours would pay
		}
		if m := r.tenant.growth(r.vm); m != nil {
			go r.tenant.sandbox.out.Send(m)
		}
		if r.verdict != 0 {
			r.vm.Interrupt()
			if now-r.interruptedAt > grace {
				r.report(wire.Hung, "the script ran out of CPU time inside a builtin, which cannot be interrupted")
			}
		}
	}
	w.asleep = !w.active && len(w.runs) == 0
	w.active = false
	return !w.asleep
}

func (r *run) sentence(verdict wire.Cause, now time.Duration) {
	if r.verdict == 0 {
		r.verdict, r.interruptedAt = verdict, now
	}
}

func (r *run) report(cause wire.Cause, message string) {
	r.reported = true
	go r.tenant.fault(cause, message)
}

// faultsMost tells the run that is taking memory from its neighbours: new pages cost system time.
func (w *watchdog) faultsMost(suspect *run) bool {
	spent := func(r *run) time.Duration { return r.clock.system() - r.system }
	for r := range w.runs {
		if r != suspect && r.ticks >= 2 && spent(r) > spent(suspect) {
			return false
		}
	}
	return true
}

// strayMemory is what the process has beside the scripts' heaps and Go's own memory.
func (w *watchdog) strayMemory() int64 {
	before, size := w.heaps(), w.resident()
	if size == 0 {
		return 0
	}
	size -= max(before, w.heaps()) // either may have changed meanwhile
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	// A heap counts whole while its pages are still coming or going. That dip must not be a run's starting point.
	return max(size-int64(samples[0].Value.Uint64()-samples[1].Value.Uint64()), 0)
}

func (w *watchdog) heaps() (size int64) {
	for vm := range w.vms {
		size += vm.Size()
	}
	return size
}
