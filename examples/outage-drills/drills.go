package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/foreshore-go/foreshore/rollout"
)

type drill struct {
	name string
	run  func(ctx context.Context, f *fleet, out io.Writer) error
}

func drills(good int) []drill {
	return []drill{
		{"A rule that burns CPU", burnCPU},
		{"A generated file that doubles, every other time", doubleFile},
		{"A flag that wakes a latent panic", wakePanic},
		{"Good changes under the same noise", func(ctx context.Context, f *fleet, out io.Writer) error {
			return f.pushGood(ctx, out, 1, good)
		}},
	}
}

func burnCPU(ctx context.Context, f *fleet, out io.Writer) error {
	c := goodConfig(0)
	c.Pattern = ".*.*=.*"
	_, err := f.pushBad(ctx, out, c, "log a new kind of script injection", "a request costs")
	return err
}

func doubleFile(ctx context.Context, f *fleet, out io.Writer) error {
	for generation := 1; generation <= 3; generation++ {
		c := goodConfig(generation)
		c.Features = slices.Concat(c.Features, c.Features)
		failed, err := f.pushBad(ctx, out, c, "regenerate the features", "rejected it")
		if err != nil {
			return err
		}
		if failed > 0 {
			return fmt.Errorf("the bad file failed %d requests", failed)
		}
		if err := f.pushGood(ctx, out, generation, 1); err != nil {
			return err
		}
	}
	return nil
}

func wakePanic(ctx context.Context, f *fleet, out io.Writer) error {
	c := goodConfig(0)
	c.SkipTestTool = true
	_, err := f.pushBad(ctx, out, c, "turn off the test tool", "requests failed")
	return err
}

// pushBad returns how many requests failed on the first stage's nodes.
func (f *fleet) pushBad(ctx context.Context, out io.Writer, c config, message, symptom string) (failed int, err error) {
	var e rollout.Entry
	start := time.Now()
	t, err := f.under(ctx, func() (err error) {
		e, err = f.push(ctx, c, message)
		return err
	})
	if err != nil {
		return 0, err
	}
	if e.Outcome != rollout.RolledBack || e.Stage != plan.Stages[0].Name || !strings.Contains(e.Reason, symptom) {
		return 0, fmt.Errorf("it was %s at stage %s, with the reason %q", e.Outcome, e.Stage, e.Reason)
	}
	for i := staffNodes; i < fleetSize; i++ {
		if s := t[i]; s.failed > 0 || s.versions[e.Version.ID] > 0 {
			return 0, fmt.Errorf("%s served %d requests with the change, and failed %d", f.nodes[i].Name, s.versions[e.Version.ID], s.failed)
		}
	}
	total := t.total()
	fmt.Fprintf(out, "  %s at stage %s in %v: %s\n", e.Outcome, e.Stage, time.Since(start).Round(time.Millisecond), e.Reason)
	fmt.Fprintf(out, "    it failed %d of %d requests, none on the other %d nodes\n", total.failed, total.requests, fleetSize-staffNodes)
	return total.failed, f.checkServing(ctx, e.Previous)
}

func (f *fleet) pushGood(ctx context.Context, out io.Writer, generation, count int) error {
	var e rollout.Entry
	t, err := f.under(ctx, func() (err error) {
		for i := range count {
			if e, err = f.push(ctx, goodConfig(generation+i), "regenerate the features"); err != nil {
				return err
			}
			if e.Outcome != rollout.Completed {
				return fmt.Errorf("good change %d was %s: %s", i+1, e.Outcome, e.Reason)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	total := t.total()
	if total.failed > 0 {
		return fmt.Errorf("good changes failed %d requests", total.failed)
	}
	fmt.Fprintf(out, "  %d good of %[1]d completed, while the origin failed %d of %d requests\n", count, total.noise, total.requests)
	return f.checkServing(ctx, f.controller.Status().Stable.ID)
}

func (f *fleet) checkServing(ctx context.Context, version string) error {
	const each = 25
	for i, s := range f.load(ctx, each*fleetSize) {
		if s.failed > 0 || s.versions[version] != each {
			return fmt.Errorf("afterwards %s failed %d requests, and served %v instead of %s", f.nodes[i].Name, s.failed, s.versions, version)
		}
	}
	return nil
}
