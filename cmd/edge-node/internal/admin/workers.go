package admin

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/edgecode"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/site"
)

func (out emitter) workers(all *edgecode.Stats, sites []site.Stats) {
	if all == nil {
		return
	}
	out.gauge("workers_confined", "Whether sandboxes have their namespaces and their seccomp filter.")(oneIf(all.Confined))
	out.gauge("workers_processes", "Sandboxes that are running.")(float64(all.Processes))
	out.gauge("workers_loaded", "Workers that are in a sandbox.")(float64(all.Loaded))
	out.gauge("workers_memory_bytes", "The memory that they hold.")(float64(all.MemoryBytes))
	out.counter("workers_evictions_total", "Workers unloaded for the memory budget.")(all.Evictions)
	out.counter("workers_replacements_total", "Sandboxes that hung, crashed or were killed.")(all.Replacements)
	out.counter("workers_unlogged_total", "Scripts' lines that came too fast for the log.")(all.Unlogged)

	requests := out.counter("worker_requests_total", "Requests that reached a Worker on this node.", "site")
	failures := out.counter("worker_failures_total", "Those in which it threw, exceeded a limit or lost its sandbox.", "site", "cause")
	subrequests := out.counter("worker_subrequests_total", "Its fetches.", "site")
	coldStarts := out.counter("worker_cold_starts_total", "Times that it was loaded.", "site")
	forwards := out.counter("worker_forwards_total", "Requests that were sent to the node that keeps it warm.", "site", "outcome")
	memory := out.gauge("worker_memory_bytes", "The memory that it holds.", "site")
	apart := out.gauge("worker_apart", "Whether it is kept out of the shared sandboxes.", "site")
	cpu := describe("worker_cpu_seconds_total", "The time that it has computed for.", "site")
	for _, s := range sites {
		if w := s.Worker; w != nil {
			requests(w.Requests, s.Name)
			failures(w.Exceptions, s.Name, "exception")
			failures(w.Exceeded, s.Name, "limit")
			failures(w.Lost, s.Name, "lost")
			subrequests(w.Subrequests, s.Name)
			coldStarts(w.ColdStarts, s.Name)
			forwards(w.Forwarded, s.Name, "done")
			forwards(w.ForwardFailures, s.Name, "failed")
			memory(float64(w.MemoryBytes), s.Name)
			apart(oneIf(w.Apart), s.Name)
			out <- prometheus.MustNewConstMetric(cpu, prometheus.CounterValue, w.CPUSeconds, s.Name)
		}
	}
}
