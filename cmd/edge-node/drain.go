package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/balancing"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/control"
)

func drainCommand() *cobra.Command {
	var (
		request control.DrainRequest
		dataDir string
		timeout time.Duration
	)
	cmd := &cobra.Command{
		Use:   "drain [--undo]",
		Short: "Move the node's traffic to the others, and wait until it is safe to stop",
		Long: `Withdraw the node's routes, give its new connections to the other nodes, ask its clients
to reconnect, and return when it is safe to stop.

That takes at least two minutes, the life of a SYN cookie, and as long as the last
download or WebSocket. If this command is interrupted, the drain goes on. It lasts
through an upgrade, and ends with --undo or a restart.`,
		Args: arguments(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := control.Drain(cmd.Context(), dataDir, request); err != nil {
				return err
			}
			if request.Undo && timeout == 0 {
				timeout = 30 * time.Second
			}
			return followDrain(cmd.Context(), dataDir, request.Undo, timeout, printer(cmd))
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&request.Undo, "undo", false, "take traffic again")
	flags.BoolVar(&request.Force, "force", false, "also make every move that waits for live connections, which breaks as many as status says")
	flags.DurationVar(&timeout, "timeout", 0, "fail after waiting for this `DURATION` (default: no limit, or 30s with --undo)")
	addDataDirFlag(cmd, &dataDir)
	return cmd
}

func followDrain(ctx context.Context, dataDir string, isUndo bool, timeout time.Duration, say func(string)) error {
	const pause, upgradeGap = 250 * time.Millisecond, 5 * time.Second
	began, heard, said := time.Now(), time.Now(), ""
	for ; ctx.Err() == nil; time.Sleep(pause) {
		status, err := control.FetchStatus(ctx, dataDir)
		if err != nil && time.Since(heard) > upgradeGap {
			return err
		} else if err != nil {
			continue
		}
		heard = time.Now()
		b := status.Balancing
		switch {
		case b == nil || b.Draining == isUndo:
			return errors.New("another command, or a restart, has reversed this one")
		case isUndo && b.Routable:
			say("the node takes traffic again")
			return nil
		case b.SafeToStop:
			say("it is safe to stop the node")
			return nil
		}
		if line := describeWait(b); line != said {
			said = line
			say(line)
		}
		if timeout > 0 && time.Since(began) >= timeout {
			return fmt.Errorf("not done after %v, and the node keeps trying: %s", timeout, said)
		}
	}
	return ctx.Err()
}

func describeWait(b *balancing.Stats) string {
	var connections, first, second, blocked, cost int
	for _, set := range b.Sets {
		connections, first, second = connections+set.Connections, first+set.First, second+set.Second
		blocked, cost = blocked+set.Blocked, cost+set.Cost
	}
	line := fmt.Sprintf("%d connections left", connections)
	switch {
	case b.Faults != nil:
		return line + "; " + strings.Join(b.Faults, "; ")
	case !b.Draining:
		return "waiting for current tables that list this node, and for its sites"
	case first > 0 && blocked > 0:
		return line + fmt.Sprintf("; %d buckets wait for other nodes' connections, of which --force would break %d", first, cost)
	case first > 0:
		return line + fmt.Sprintf("; %d buckets still bring new ones, until a conductor finds another node to take them", first)
	case connections == 0 && second > 0:
		return line + "; waiting for the last SYN cookie to expire"
	}
	return line
}

func printBalancer(table io.Writer, b *balancing.Stats) {
	if b == nil {
		return
	}
	state := "routable"
	switch {
	case b.SafeToStop:
		state = "drained, and safe to stop"
	case b.Draining:
		state = "draining: " + describeWait(b)
	case b.Behind:
		state = "withdrawn: its tables are out of date"
	case !b.Routable:
		state = "withdrawn: " + describeWait(b)
	}
	fmt.Fprintf(table, "balancer\tserver %d at %v, %s\n", b.ID, b.Address, printable(state))
	fmt.Fprintf(table, "conductor\t%s\n", printable(cmp.Or(b.Conductor, "not heard from")))
	for _, fault := range slices.Concat(b.Faults, b.Differences) {
		fmt.Fprintf(table, "balancer fault\t%s\n", printable(fault))
	}
	for _, set := range b.Sets {
		fmt.Fprintf(table, "%s table\t%s\n", set.Name, describeSet(set))
	}
	var dropped uint64
	for _, n := range b.Dropped {
		dropped += n
	}
	fmt.Fprintf(table, "balanced packets\t%d forwarded, %d unwrapped, %d sent to a second hop, %d dropped\n",
		b.Packets["forwarded"], b.Packets["unwrapped"], b.Packets["sent_on"], dropped)
	for i := 0; b.BGP != nil && i < len(b.BGP.Sessions); i++ {
		s := b.BGP.Sessions[i]
		fmt.Fprintf(table, "bgp\t%v: %s, %d prefixes announced %s\n", s.Neighbour, s.State, len(s.Prefixes), printable(s.Error))
	}
}

func describeSet(set balancing.SetStats) string {
	if set.Buckets == 0 {
		return "none yet"
	}
	text := fmt.Sprintf("generation %d: first in %d of %d buckets, second in %d, %d connections", set.Generation, set.First, set.Buckets, set.Second, set.Connections)
	switch {
	case set.Evicted:
		text += "; evicted"
	case set.Sick:
		text += "; taken out as sick"
	case set.Overloaded:
		text += "; the data centre is overloaded"
	}
	if set.Blocked > 0 {
		text += fmt.Sprintf("; %d moves wait, and forcing them would break %d connections", set.Blocked, set.Cost)
	}
	if set.Uncounted > 0 {
		text += fmt.Sprintf(" and those of %d uncounted slots", set.Uncounted)
	}
	return text
}
