package workers

import (
	"fmt"

	"github.com/foreshore-go/foreshore/workers/internal/wire"
)

// minCeiling keeps a small budget, which is meant for idle Workers, from stopping ordinary ones at work.
const minCeiling = 256 << 20

// ceiling is what all Workers may hold when none can be evicted.
func (rt *Runtime) ceiling() int64 { return max(2*min(rt.opts.MemoryBytes, 1<<60), minCeiling) }

// All that follows needs Runtime.mu.

// resize takes an instance's new size, or 0 if that is not known.
func (rt *Runtime) resize(in *instance, memory int64) {
	if w := in.worker; w.instance == in && memory > 0 {
		memory = min(memory, w.script.Limits.MemoryBytes+2*MaxScriptBytes)
		rt.memory += memory - in.memory
		in.memory = memory
	}
}

// makeRoom evicts idle Workers down to the budget, and then stops busy ones down to the ceiling.
func (rt *Runtime) makeRoom() {
	for rt.memory > rt.opts.MemoryBytes && rt.idle.Len() > 0 {
		rt.evictions++
		rt.unload(rt.idle.Front().Value.(*instance))
	}
	for rt.memory > rt.ceiling() {
		in := rt.largest()
		f := &failure{cause: wire.Crowded, detail: fmt.Sprintf(
			"the Workers at work held over %d bytes together, and this one the most: %d", rt.ceiling(), in.memory)}
		rt.evictions++
		rt.detach(in)
		rt.finishLoading(in, 0, f)
		go in.sandbox.dismiss(in, f) // the end of its last request unloads it
	}
}

// largest looks among the instances that count towards rt.memory.
func (rt *Runtime) largest() (largest *instance) {
	for s := range rt.running {
		for _, in := range s.instances {
			if in.worker.instance == in && (largest == nil || in.memory > largest.memory) {
				largest = in
			}
		}
	}
	return largest
}
