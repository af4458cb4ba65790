package edgecode

// Stats describes a node's sandboxes.
type Stats struct {
	// Error says why none could be started.
	Error     string `json:"error,omitempty"`
	Confined  bool   `json:"confined"`
	Processes int    `json:"processes"`
	// Loaded and MemoryBytes include earlier versions that are kept for a revert.
	Loaded       int    `json:"loaded"`
	MemoryBytes  int64  `json:"memory_bytes"`
	Evictions    uint64 `json:"evictions"`
	Replacements uint64 `json:"replacements"`
	// Unlogged counts the scripts' lines that came too fast for the log.
	Unlogged uint64 `json:"unlogged"`
}

// Stats returns nil until a site has a Worker.
func (h *Host) Stats() *Stats {
	if rt := h.runtime.Load(); rt != nil {
		s := rt.Stats()
		return &Stats{
			Confined: s.Confined, Processes: s.Processes, Loaded: s.Loaded, MemoryBytes: s.MemoryBytes,
			Evictions: s.Evictions, Replacements: s.Replacements, Unlogged: h.unlogged.Load(),
		}
	}
	if err := h.startErr.Load(); err != nil && *err != nil {
		return &Stats{Error: (*err).Error()}
	}
	return nil
}

// WorkerStats counts what this version of a script has done on this node.
type WorkerStats struct {
	Loaded      bool  `json:"loaded"`
	MemoryBytes int64 `json:"memory_bytes"`
	// Apart says that it is kept out of the shared sandboxes.
	Apart       bool    `json:"apart"`
	Requests    uint64  `json:"requests"`
	Exceptions  uint64  `json:"exceptions"`
	Exceeded    uint64  `json:"exceeded"`
	Lost        uint64  `json:"lost"`
	Subrequests uint64  `json:"subrequests"`
	ColdStarts  uint64  `json:"cold_starts"`
	CPUSeconds  float64 `json:"cpu_seconds"`
	// Forwarded counts the requests of all versions that another node ran, and ForwardFailures those that it did not.
	Forwarded       uint64 `json:"forwarded"`
	ForwardFailures uint64 `json:"forward_failures"`
}

// Stats returns nil for a nil Worker.
func (w *Worker) Stats() *WorkerStats {
	if w == nil {
		return nil
	}
	s := w.script.Stats()
	return &WorkerStats{
		Loaded: w.script.Loaded(), MemoryBytes: s.MemoryBytes, Apart: s.Apart,
		Requests: s.Requests, Exceptions: s.Exceptions, Exceeded: s.Exceeded, Lost: s.Lost,
		Subrequests: s.Subrequests, ColdStarts: s.ColdStarts, CPUSeconds: s.CPUTime.Seconds(),
		Forwarded: w.counters.forwarded.Load(), ForwardFailures: w.counters.failed.Load(),
	}
}
