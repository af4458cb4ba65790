// Node compares the CPU that edge-node and nginx spend to proxy a request, and that edge-node and NSD spend on a query.
// It also counts how many requests to a pool of origins reuse a connection, and compares a cache hit behind the
// OWASP rules with net/http and Coraza.
//
// Both proxies front the same nginx origin over kept-alive connections, use every core, add the same
// forwarding headers, and write the same fields to a buffered JSON access log. wrk sends a browser's
// headers and varies the path and query. CPU is the kernel's account of each proxy's processes.
// The node's cache is on, and finds that it may store nothing.
package main

import (
	"flag"
	"log"
	"time"

	"github.com/foreshore-go/foreshore/bench/internal/report"
	"github.com/foreshore-go/foreshore/bench/internal/servers"
)

const target = 1.8

func main() {
	rounds := flag.Int("rounds", 5, "turns for each proxy")
	duration := flag.Duration("duration", 3*time.Second, "length of a turn, in whole seconds")
	connections := flag.Int("connections", 64, "clients' connections")
	onlyDNS := flag.Bool("dns", false, "measure only DNS")
	onlyHits := flag.Bool("hits", false, "measure only cache hits behind the OWASP rules")
	onlyProxy := flag.Bool("proxy", false, "measure only proxying")
	coraza := flag.String("coraza", "", "be the peer, on this address")
	flag.Parse()
	if *coraza != "" {
		log.Fatal(serveCoraza(*coraza))
	}
	report.Run("node", func(r *report.Report) error {
		traffic := servers.Load{Path: "/products/", Targets: 4096, Duration: *duration, Connections: *connections}
		switch {
		case *onlyHits:
			return measureDefendedHits(r, *rounds, *connections)
		case *onlyProxy:
			return measure(r, *rounds, traffic)
		}
		if err := measureDNS(r, *rounds); err != nil || *onlyDNS {
			return err
		}
		if err := measure(r, *rounds, traffic); err != nil {
			return err
		}
		if err := measureReuse(r, *rounds, traffic); err != nil {
			return err
		}
		return measureDefendedHits(r, *rounds, *connections)
	})
}

func measure(r *report.Report, rounds int, traffic servers.Load) error {
	lab, err := servers.NewLab(bodySize)
	if err != nil {
		return err
	}
	defer lab.Close()
	peer, ours, err := startProxies(lab)
	if err != nil {
		return err
	}
	warmUp := traffic
	warmUp.Duration = time.Second
	if _, err := report.Medians(1, lab.Turn(peer, warmUp), lab.Turn(ours, warmUp)); err != nil {
		return err
	}
	costs, err := report.Medians(rounds, lab.Turn(peer, traffic), lab.Turn(ours, traffic))
	if err != nil {
		return err
	}
	r.Section("Proxying 1 KB over HTTP/1.1, with access logs: CPU a request")
	r.Figure("nginx", costs[0], "µs")
	r.Figure("edge-node", costs[1], "µs")
	r.AtMost("edge-node against nginx", costs[1]/costs[0], target, "×")
	return nil
}
