// Command edge-network builds two data centres of three edge-node processes in network namespaces,
// and floods, changes and breaks them while visitors browse. It exits 1 if a visitor's request fails,
// or if an event does not have its effect. It needs Linux, root, BIRD 2 and etcd, and sends nothing
// outside its namespaces.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"
)

type options struct {
	binary string
	soak   time.Duration
	keep   bool
}

func main() {
	var opts options
	flag.StringVar(&opts.binary, "edge-node", "", "run this `FILE` (default: build cmd/edge-node)")
	flag.DurationVar(&opts.soak, "soak", 0, "instead, run ten times the visitors for this long, and check that the nodes do not grow")
	flag.BoolVar(&opts.keep, "keep", false, "keep the nodes' files and logs, as after a failure")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := fmt.Errorf("it takes only flags, not %q", flag.Args())
	if flag.NArg() == 0 {
		err = run(ctx, opts, os.Stdout)
	}
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "edge-network:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, opts options, out io.Writer) (err error) {
	if opts.soak != 0 && (opts.soak < shortestSoak || opts.soak > longestSoak) {
		return fmt.Errorf("-soak must be from %v to %v, not %v", shortestSoak, longestSoak, opts.soak)
	}
	if err := checkMachine(); err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "edge-network")
	if err != nil {
		return err
	}
	defer func() {
		if err == nil && !opts.keep || errors.Is(err, context.Canceled) {
			err = errors.Join(err, os.RemoveAll(dir))
			return
		}
		fmt.Fprintln(out, "The nodes' files and logs are in", dir)
	}()
	n := &network{dir: dir, visitors: baseVisitors}
	if opts.soak > 0 {
		n.visitors *= soakFactor
	}
	defer n.close()
	if err := n.build(ctx, opts.binary); err != nil {
		return err
	}
	s := &scenario{network: n, crowd: newCrowd(n), out: out, began: time.Now()}
	defer s.crowd.stop()
	if opts.soak > 0 {
		return s.soak(ctx, opts.soak)
	}
	return s.underFire(ctx)
}
