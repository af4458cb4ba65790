package workers

import (
	"sync/atomic"
	"time"
)

// Stats describe a [Runtime].
type Stats struct {
	Confined    bool  // whether sandboxes have both their namespaces and their seccomp filter
	Processes   int   // sandboxes that are running
	Loaded      int   // Workers that are in a sandbox
	MemoryBytes int64 // bytes that those hold

	Evictions    uint64 // Workers unloaded for the memory budget
	Replacements uint64 // sandboxes that hung, crashed or were killed
}

// WorkerStats describe a [Worker].
type WorkerStats struct {
	MemoryBytes int64 // bytes that it holds, to within a megabyte, or 0 if it is not loaded
	Apart       bool  // whether it is kept out of the shared sandboxes

	Requests    uint64
	Exceptions  uint64 // requests in which it threw, or gave no usable response
	Exceeded    uint64 // requests that a limit ended or refused
	Lost        uint64 // requests that ended with their sandbox, or found none
	Subrequests uint64
	ColdStarts  uint64 // times that it was loaded
	CPUTime     time.Duration
}

type counters struct {
	requests, exceptions, exceeded, lost, subrequests, coldStarts atomic.Uint64
	cpuTime                                                       atomic.Int64
}

// Stats returns the current figures.
func (rt *Runtime) Stats() Stats {
	rt.mu.Lock()
	defer rt.mu.Unlock()
	stats := Stats{
		Confined: rt.confined, Processes: len(rt.running), MemoryBytes: rt.memory,
		Evictions: rt.evictions, Replacements: rt.replacements,
	}
	for s := range rt.running {
		stats.Loaded += len(s.instances)
	}
	return stats
}

// Stats returns the current figures.
func (w *Worker) Stats() WorkerStats {
	c := &w.counters
	stats := WorkerStats{
		Requests: c.requests.Load(), Exceptions: c.exceptions.Load(), Exceeded: c.exceeded.Load(), Lost: c.lost.Load(),
		Subrequests: c.subrequests.Load(), ColdStarts: c.coldStarts.Load(), CPUTime: time.Duration(c.cpuTime.Load()),
	}
	w.runtime.mu.Lock()
	defer w.runtime.mu.Unlock()
	stats.Apart = w.runtime.standingOf(w.script.Name) != trusted
	if w.instance != nil {
		stats.MemoryBytes = w.instance.memory
	}
	return stats
}
