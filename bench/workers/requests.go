package main

import (
	"fmt"
	"time"

	"github.com/foreshore-go/foreshore/bench/internal/report"
	"github.com/foreshore-go/foreshore/bench/internal/servers"
)

const trivialScript = `export default { async fetch() { return new Response("Hello, world"); } };`

const typicalScript = `export default {
  async fetch(request) {
    const url = new URL(request.url);
    const session = request.headers.get("cookie")?.match(/session=(\w+)/)?.[1];
    const response = Response.json({ product: url.pathname.split("/")[2], ref: url.searchParams.get("ref"), session });
    response.headers.set("cache-control", "private");
    return response;
  },
};`

const heavyScript = `export default {
  async fetch(request) {
    let seed = Number(new URL(request.url).searchParams.get("ref")) | 1;
    const next = () => { seed ^= seed << 13; seed ^= seed >>> 17; seed ^= seed << 5; return seed >>> 0; };
    const word = () => Array.from({ length: 300 }, () => next() % 4);
    const a = word(), b = word();
    let row = Array.from({ length: b.length + 1 }, (_, j) => j);
    for (let i = 0; i < a.length; i++) {
      const below = [i + 1];
      for (let j = 0; j < b.length; j++) below.push(Math.min(row[j] + (a[i] === b[j] ? 0 : 1), row[j + 1] + 1, below[j] + 1));
      row = below;
    }
    return new Response(String(row[b.length]));
  },
};`

var workloads = []struct {
	title, script string
	connections   int
	target        float64 // or 0 for none
}{
	{"A trivial request", trivialScript, 64, 1.5},
	{"A trivial request, one at a time", trivialScript, 1, 0},
	{"Reading the URL and a cookie, and answering with JSON", typicalScript, 64, 0},
	{"Computing the edit distance of two sequences of 300", heavyScript, 1, 0},
}

func measureRequests(r *report.Report, lab *servers.Lab, rounds int, duration time.Duration) error {
	for _, w := range workloads {
		costs, err := requestCosts(lab, w.script, rounds, servers.Load{Path: "/products/", Targets: 4096, Duration: duration, Connections: w.connections})
		if err != nil {
			return err
		}
		r.Section(w.title + ": CPU")
		r.Figure(peer.name, costs[0], "µs")
		r.Figure(ours.name, costs[1], "µs")
		if w.target > 0 {
			r.AtMost("workers against workerd", costs[1]/costs[0], w.target, "×")
		} else {
			r.Figure("workers against workerd", costs[1]/costs[0], "×")
		}
	}
	return nil
}

func requestCosts(lab *servers.Lab, script string, rounds int, load servers.Load) ([]float64, error) {
	var turns []func() (float64, error)
	var answers []string
	for _, s := range []side{peer, ours} {
		h, err := s.start(lab, script)
		if err != nil {
			return nil, err
		}
		defer h.stop()
		answer, err := h.get(0, "/products/7?ref=12345")
		if err != nil {
			return nil, err
		}
		turns, answers = append(turns, lab.Turn(h.server(0), load)), append(answers, answer)
	}
	if answers[0] != answers[1] {
		return nil, fmt.Errorf("workerd answered %q, and workers %q", answers[0], answers[1])
	}
	if _, err := report.Medians(1, turns...); err != nil { // lets V8 compile the script
		return nil, err
	}
	return report.Medians(rounds, turns...)
}
