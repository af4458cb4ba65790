package main

import (
	"fmt"
	"time"

	"github.com/foreshore-go/foreshore/bench/internal/report"
	"github.com/foreshore-go/foreshore/bench/internal/servers"
)

const (
	coldStartTarget = 0.5
	idleTarget      = 1000 // KB
	settling        = 5 * time.Second
)

// tenantScript differs for each tenant, and counts requests to show that it has stayed loaded.
const tenantScript = `let served = 0;
export default {
  async fetch(request) {
    const { pathname } = new URL(request.url);
    return new Response("tenant %d at " + pathname + ": " + ++served, { headers: { "cache-control": "no-store" } });
  },
};
`

// startTenants returns when each has given its first answer.
func startTenants(lab *servers.Lab, s side, count int) (*host, error) {
	scripts := make([]string, count)
	for i := range scripts {
		scripts[i] = fmt.Sprintf(tenantScript, i)
	}
	h, err := s.start(lab, scripts...)
	if err != nil {
		return nil, err
	}
	if err := visitTenants(h, 1); err != nil {
		h.stop()
		return nil, err
	}
	return h, nil
}

func visitTenants(h *host, visit int) error {
	// From the last, so that no request overlaps with the loading of another tenant.
	for i := len(h.addresses) - 1; i >= 0; i-- {
		got, err := h.get(i, "/visit")
		if err != nil {
			return err
		}
		if want := fmt.Sprintf("tenant %d at /visit: %d", i, visit); got != want {
			return fmt.Errorf("%s answered %q, not %q", h.name, got, want)
		}
	}
	return nil
}

// perTenant returns what each tenant after the first adds to a figure, which leaves out the server's own share.
func perTenant(lab *servers.Lab, s side, count int, figure func(*host) (float64, error)) func() (float64, error) {
	return func() (float64, error) {
		var figures [2]float64
		for i, tenants := range []int{1, count} {
			h, err := startTenants(lab, s, tenants)
			if err != nil {
				return 0, err
			}
			figures[i], err = figure(h)
			h.stop()
			if err != nil {
				return 0, err
			}
		}
		return (figures[1] - figures[0]) / float64(count-1), nil
	}
}

func measureColdStarts(r *report.Report, lab *servers.Lab, rounds, count int) error {
	elapsed := func(h *host) (float64, error) { return 1e3 * time.Since(h.started).Seconds(), nil }
	times, err := report.Medians(rounds, perTenant(lab, peer, count, elapsed), perTenant(lab, ours, count, elapsed))
	if err != nil {
		return err
	}
	r.Section(fmt.Sprintf("A cold start, from source to first answer, among %d", count))
	r.Figure(peer.name, times[0], "ms")
	r.Figure(ours.name, times[1], "ms")
	r.AtMost("workers against workerd", times[1]/times[0], coldStartTarget, "×")
	return nil
}

func measureIdleMemory(r *report.Report, lab *servers.Lab, count int) error {
	resident := func(h *host) (float64, error) {
		time.Sleep(settling)
		size, err := h.server(0).Resident()
		if err != nil {
			return 0, err
		}
		return float64(size) / 1e3, visitTenants(h, 2)
	}
	sizes, err := report.Medians(1, perTenant(lab, peer, count, resident), perTenant(lab, ours, count, resident))
	if err != nil {
		return err
	}
	r.Section(fmt.Sprintf("Resident memory of an idle tenant, with %d loaded", count))
	r.Figure(peer.name, sizes[0], "KB")
	r.AtMost(ours.name, sizes[1], idleTarget, "KB")
	return nil
}
