// Cache measures the CPU of a hit beside net/http, nginx and Varnish, the heap under pressure, and the ring.
//
// Every server uses all cores, keeps connections alive and writes no access log. The caches front one nginx,
// whose responses have its usual eight fields. wrk sends a browser's headers, and goes round thousands of
// targets. CPU is the kernel's account of each server's processes.
package main

import (
	"errors"
	"flag"
	"log"
	"time"

	"github.com/foreshore-go/foreshore/bench/internal/report"
)

func main() {
	rounds := flag.Int("rounds", 15, "turns for each server")
	duration := flag.Duration("duration", time.Second, "length of a turn, in whole seconds")
	listen := flag.String("listen", "", "only be one of the servers, at this address")
	origin := flag.String("origin", "", "with -listen, cache this origin; without it, write a constant")
	fields := flag.Bool("fields", false, "give that constant the fields of a hit")
	flag.Parse()
	if *listen != "" {
		log.Fatal(serve(*listen, *origin, *fields))
	}
	report.Run("cache", func(r *report.Report) error {
		return errors.Join(measureHits(r, *rounds, *duration), measureHeap(r), measureRing(r))
	})
}
