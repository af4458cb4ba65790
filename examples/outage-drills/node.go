package main

import (
	"context"
	"encoding/json"
	"log"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/foreshore-go/foreshore/rollout"
)

// originFailures is the noise: the share of requests that fail with 502 under any version.
const originFailures = 0.01

type node struct {
	rollout.Node
	url        string
	applier    *rollout.Applier[*blocks]
	reporter   *rollout.Reporter
	directives chan []byte
}

func (n *node) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	current, ok := n.applier.Current()
	if !ok {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	w.Header().Set("X-Version", current.Version)
	start, status := time.Now(), http.StatusOK
	defer func() {
		if recover() != nil {
			status = http.StatusInternalServerError
		}
		n.reporter.Observe(current.Version, status != http.StatusOK, time.Since(start))
		w.WriteHeader(status)
	}()
	current.Value.firewall.ServeHTTP(w, r)
	if rand.Float64() < originFailures {
		status = http.StatusBadGateway
	}
}

// follow does as each directive says, and reports then and at intervals.
func (n *node) follow(ctx context.Context, controller *rollout.Controller) {
	ticker := time.NewTicker(20 * time.Millisecond)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		case message := <-n.directives:
			var d rollout.Directive
			if err := json.Unmarshal(message, &d); err != nil {
				log.Print(err)
			} else {
				_ = n.applier.Follow(ctx, d, n.reporter) // the report carries a rejection
			}
		}
		if err := controller.Report(n.reporter.Report()); err != nil {
			log.Print(err)
		}
	}
}
