package workers

import (
	"slices"
	"time"

	"github.com/foreshore-go/foreshore/workers/internal/wire"
)

// A Worker's standing decides whom it shares a process with.
type standing int

const (
	trusted standing = iota
	suspect          // was at work, among others, when a sandbox died without naming a culprit
	culprit
	standings
)

const (
	// Beyond these numbers suspects share with suspects, and culprits with culprits.
	suspectProcesses = 4
	culpritProcesses = 16

	suspicionLasts = time.Hour
	// drainTime is how long neighbours get to finish beside a Worker that hangs.
	drainTime = 2 * time.Second
)

type record struct {
	standing standing
	since    time.Time
}

// All that follows needs Runtime.mu.

func (rt *Runtime) standingOf(name string) standing {
	r := rt.records[name]
	if r.standing == suspect && time.Since(r.since) > suspicionLasts {
		delete(rt.records, name)
		return trusted
	}
	return r.standing
}

func (rt *Runtime) accuse(w *Worker, as standing) {
	name := w.script.Name
	rt.records[name] = record{max(as, rt.standingOf(name)), time.Now()}
	// Other versions of the script may be loaded elsewhere.
	for _, s := range rt.pools[trusted] {
		for _, in := range s.instances {
			if in.worker.script.Name == name {
				rt.detach(in)
				if in.users == 0 {
					rt.unload(in)
				}
			}
		}
	}
}

// sandboxFor returns an empty sandbox while the pool has room, and then the emptiest.
func (rt *Runtime) sandboxFor(st standing) *sandbox {
	size := [standings]int{rt.opts.Processes, suspectProcesses, culpritProcesses}[st]
	if pool := rt.pools[st]; len(pool) > 0 {
		emptiest := slices.MinFunc(pool, func(a, b *sandbox) int { return len(a.instances) - len(b.instances) })
		if len(pool) >= size || len(emptiest.instances) == 0 {
			return emptiest
		}
	}
	return rt.addSandbox(st, rt.startAnother)
}

func (rt *Runtime) addSandbox(st standing, start func() (*process, error)) *sandbox {
	s := newSandbox(rt, st)
	rt.pools[st] = append(rt.pools[st], s)
	rt.running[s] = struct{}{}
	rt.sandboxes.Go(func() { s.run(start) })
	return s
}

// withdraw sends no more requests to a sandbox.
func (rt *Runtime) withdraw(s *sandbox) {
	s.withdrawn = true
	rt.pools[s.standing] = slices.DeleteFunc(rt.pools[s.standing], func(other *sandbox) bool { return other == s })
	for _, in := range s.instances {
		rt.detach(in)
	}
}

// replace deals with a Worker that has spoilt its sandbox.
func (rt *Runtime) replace(in *instance, f *failure) {
	s := in.sandbox
	if !s.withdrawn {
		rt.replacements++
		rt.withdraw(s)
	}
	rt.accuse(in.worker, culprit)
	rt.finishLoading(in, 0, f)
	if f.cause == wire.Hung {
		time.AfterFunc(drainTime, s.kill) // the rest of the process is sound
	} else {
		s.kill()
	}
}

// bury deals with a sandbox that has ended, and reports whether that was unexpected.
func (rt *Runtime) bury(s *sandbox, started bool, f *failure) bool {
	unexpected := !s.withdrawn
	rt.withdraw(s)
	delete(rt.running, s)
	var atWork []*instance
	for _, in := range s.instances {
		if in.users > 0 {
			atWork = append(atWork, in)
		}
	}
	if unexpected && started {
		rt.replacements++
		for _, in := range atWork {
			// One death may be an operator's or the kernel's doing. A second among suspects is not.
			if s.standing == suspect && len(atWork) == 1 {
				rt.accuse(in.worker, culprit)
			} else {
				rt.accuse(in.worker, suspect)
			}
		}
	}
	for _, in := range atWork {
		rt.finishLoading(in, 0, f)
	}
	return unexpected
}
