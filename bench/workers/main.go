// Workers compares the workers package with workerd: a cold start, an idle tenant's memory, and the CPU of a request.
//
// Each side is a server in a process of its own, which reads one file for each tenant and answers
// for it on an inherited socket. Memory and CPU are the kernel's account of that process and its children.
package main

import (
	"flag"
	"log"
	"time"

	"github.com/foreshore-go/foreshore/bench/internal/report"
	"github.com/foreshore-go/foreshore/bench/internal/servers"
	"github.com/foreshore-go/foreshore/workers"
)

func main() {
	workers.RunIfChild()
	rounds := flag.Int("rounds", 5, "turns for each side")
	duration := flag.Duration("duration", 3*time.Second, "length of a turn of requests, in whole seconds")
	cold := flag.Int("cold", 200, "tenants to start in a turn, or 0 to leave that out")
	idle := flag.Int("idle", 2000, "tenants to keep loaded, or 0 to leave that out")
	serve := flag.Bool("serve", false, "be our server, for the scripts that are named")
	flag.Parse()
	if *serve {
		log.Fatal(serveScripts(flag.Args()))
	}
	report.Run("workers", func(r *report.Report) error {
		lab, err := servers.NewLab(0)
		if err != nil {
			return err
		}
		defer lab.Close()
		if *cold > 1 {
			if err := measureColdStarts(r, lab, *rounds, *cold); err != nil {
				return err
			}
		}
		if *idle > 1 {
			if err := measureIdleMemory(r, lab, *idle); err != nil {
				return err
			}
		}
		return measureRequests(r, lab, *rounds, *duration)
	})
}
