// Command dosd finds floods on an interface and drops them, until it is interrupted.
//
//	go build ./examples/dosd && sudo ./dosd [-simulate] INTERFACE
package main

import (
	"context"
	"flag"
	"log"
	"log/slog"
	"os"
	"os/signal"

	"github.com/foreshore-go/foreshore/bpf"
	"github.com/foreshore-go/foreshore/l4drop/dosd"
)

func main() {
	simulate := flag.Bool("simulate", false, "report floods and drop nothing")
	if flag.Parse(); flag.NArg() != 1 {
		log.Fatal("usage: dosd [-simulate] INTERFACE")
	}
	chain, err := bpf.Attach(flag.Arg(0), bpf.Options{Logger: slog.Default()})
	if err != nil {
		log.Fatal(err)
	}
	defer chain.Close()
	daemon, err := dosd.New(dosd.Options{Chain: chain, Simulate: *simulate, Logger: slog.Default()})
	if err != nil {
		log.Fatal(err)
	}
	defer daemon.Close()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if err := daemon.Run(ctx); err != nil {
		log.Fatal(err)
	}
}
