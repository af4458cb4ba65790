package main

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/foreshore-go/foreshore/bench/internal/report"
	"github.com/foreshore-go/foreshore/rollout"
)

const reads = 50_000_000

// settings is large, so that a copy of it would show.
type settings struct {
	step  int
	table [64]int
}

//go:noinline
func readPointer(p *atomic.Pointer[settings]) (sum int) {
	for range reads {
		if s := p.Load(); s != nil {
			sum += s.step
		}
	}
	return sum
}

//go:noinline
func readCurrent(a *rollout.Applier[settings]) (sum int) {
	for range reads {
		if s, ok := a.Current(); ok {
			sum += s.Value.step
		}
	}
	return sum
}

func measureCurrent(r *report.Report) error {
	parse := func(data []byte) (settings, error) { return settings{step: len(data), table: [64]int{}}, nil }
	applier, err := rollout.NewApplier(rollout.ApplierOptions[settings]{Parse: parse})
	if err != nil {
		return err
	}
	defer applier.Close()
	if err := applier.Apply(context.Background(), "v1", []byte("x")); err != nil {
		return err
	}
	var pointer atomic.Pointer[settings]
	pointer.Store(&settings{step: 1})
	nanos, err := report.Medians(15, nanosPerRead(func() int { return readPointer(&pointer) }), nanosPerRead(func() int { return readCurrent(applier) }))
	if err != nil {
		return err
	}
	r.Section("Reading the configuration")
	r.Figure("atomic pointer load", nanos[0], "ns")
	r.Figure("Current", nanos[1], "ns")
	r.AtMost("Current / atomic pointer load", nanos[1]/nanos[0], 2, "×")
	return nil
}

func nanosPerRead(read func() int) func() (float64, error) {
	return func() (float64, error) {
		start := time.Now()
		if read() != reads {
			return 0, errors.New("a read found no configuration")
		}
		return float64(time.Since(start)) / reads, nil
	}
}
