package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
)

// A gauge is flat if it rises by no more than tolerance of itself, plus its slack.
type gauge struct {
	title, metric string
	unit, slack   float64
}

const tolerance = 0.1

var gauges = [...]gauge{
	// The collector sets its goal from the live heap, so this has none of the garbage's sawtooth.
	{"heap goal, MiB", "go_memstats_next_gc_bytes", 1 << 20, 0},
	{"resident, MiB", "process_resident_memory_bytes", 1 << 20, 0},
	{"goroutines", "go_goroutines", 1, 25},
	{"descriptors", "process_open_fds", 1, 15},
}

// A reading has a value for each of the gauges.
type reading [len(gauges)]float64

// watch reads the node's metrics until ctx ends.
func (n *node) watch(ctx context.Context, interval time.Duration) (history []reading, err error) {
	for sleep(ctx, interval) {
		text, err := n.askAdmin(context.WithoutCancel(ctx), "/metrics")
		if err != nil {
			return nil, err
		}
		var r reading
		for i, g := range gauges {
			_, rest, _ := strings.Cut(string(text), "\n"+g.metric+" ")
			value, _, _ := strings.Cut(rest, "\n")
			if r[i], err = strconv.ParseFloat(value, 64); err != nil {
				return nil, fmt.Errorf("%v has no metric %s: %w", n, g.metric, err)
			}
		}
		history = append(history, r)
	}
	return history, nil
}

// judgeGrowth prints each gauge's median in each quarter of the run, and compares the second with the last.
// The first quarter is for caches and pools to fill.
func judgeGrowth(out io.Writer, nodes []*node, histories [][]reading) (err error) {
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprint(table, "\nby quarter")
	for _, g := range gauges {
		fmt.Fprint(table, "\t", g.title)
	}
	for i, history := range histories {
		if len(history) < 4*3 {
			return fmt.Errorf("%v gave only %d readings", nodes[i], len(history))
		}
		fmt.Fprint(table, "\n", nodes[i])
		for j, g := range gauges {
			inQuarter := func(q int) float64 { return median(history[q*len(history)/4:(q+1)*len(history)/4], j) / g.unit }
			early, late := inQuarter(1), inQuarter(3)
			fmt.Fprintf(table, "\t%.0f %.0f %.0f %.0f", inQuarter(0), early, inQuarter(2), late)
			if late > early*(1+tolerance)+g.slack {
				err = errors.Join(err, fmt.Errorf("%v is not flat: %s rose from %.0f to %.0f", nodes[i], g.title, early, late))
			}
		}
	}
	fmt.Fprintln(table)
	return errors.Join(err, table.Flush())
}

func median(readings []reading, gauge int) float64 {
	var values []float64
	for _, r := range readings {
		values = append(values, r[gauge])
	}
	slices.Sort(values)
	return values[len(values)/2]
}
