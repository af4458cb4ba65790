package main

import (
	"fmt"
	"io"
	"time"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/edgecode"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/site"
)

func printSandboxes(table io.Writer, s *edgecode.Stats) {
	switch {
	case s == nil:
	case s.Error != "":
		fmt.Fprintf(table, "workers\tnone can run: %s\n", printable(s.Error))
	default:
		confinement := "confined"
		if !s.Confined {
			confinement = "NOT CONFINED"
		}
		fmt.Fprintf(table, "workers\t%d loaded, %.1f MiB, %d evicted; sandboxes: %d, %s, %d replaced\n",
			s.Loaded, float64(s.MemoryBytes)/(1<<20), s.Evictions, s.Processes, confinement, s.Replacements)
	}
}

func printWorkers(table io.Writer, sites []site.Stats) {
	heading := "\nSITE\tWORKER\tRUN HERE\tFORWARDED\tEXCEPTIONS\tOVER A LIMIT\tLOST\tCOLD STARTS\tCPU\n"
	for _, s := range sites {
		w := s.Worker
		if w == nil {
			continue
		}
		state := "not loaded"
		if w.Loaded {
			state = "loaded"
		}
		if w.Apart {
			state += ", kept apart"
		}
		cpu := time.Duration(w.CPUSeconds * float64(time.Second)).Round(time.Millisecond)
		fmt.Fprintf(table, "%s%s\t%s\t%d\t%d\t%d\t%d\t%d\t%d\t%v\n", heading, s.Name, state, w.Requests, w.Forwarded, w.Exceptions, w.Exceeded, w.Lost, w.ColdStarts, cpu)
		heading = ""
	}
}
