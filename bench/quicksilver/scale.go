//go:build cgo && linux

package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/foreshore-go/foreshore/bench/internal/report"
	"github.com/foreshore-go/foreshore/internal/testlab/alloctest"
	"github.com/foreshore-go/foreshore/quicksilver"
)

const budget = 256 << 20

func scale(r *report.Report, l *lab) error {
	l.close()
	root, url, err := l.openRoot("large", quicksilver.Options{MemoryBytes: 4 << 20, LogBytes: 16 << 20})
	if err != nil {
		return err
	}
	dir := filepath.Join(l.dir, "copy")
	bootstrap := func() (*quicksilver.Store, error) {
		if err := os.RemoveAll(dir); err != nil {
			return nil, err
		}
		replica, err := quicksilver.Open(dir, quicksilver.Options{Token: token, Upstreams: []string{url}, MemoryBytes: budget})
		if err != nil {
			return nil, err
		}
		return replica, replica.WaitFor(context.Background(), root.Position())
	}
	r.Section("A new replica, until it serves")
	var perKey []float64
	loaded := 0
	for _, count := range []int{*keys, *keys * 5 / 2, *keys * 5, *keys * 10} {
		if err := loadStore(root, loaded, count); err != nil {
			return err
		}
		seconds, err := report.Medians(3, func() (float64, error) {
			start := time.Now()
			replica, err := bootstrap()
			if err != nil {
				return 0, err
			}
			return time.Since(start).Seconds(), replica.Close()
		})
		if err != nil {
			return err
		}
		r.Figure(fmt.Sprintf("%d keys", count), seconds[0], "s")
		loaded, perKey = count, append(perKey, seconds[0]/float64(count))
	}
	r.AtMost("time a key, at the largest against the smallest", perKey[3]/perKey[0], 1.25, "×")

	before := alloctest.Heap()
	replica, err := bootstrap()
	if err != nil {
		return err
	}
	defer replica.Close()
	reader, most := storeContender(replica), alloctest.Heap()
	times, err := report.Medians(9, func() (float64, error) {
		defer func() { most = max(most, alloctest.Heap()) }()
		return reader.turn(loaded, true, nil)
	}, func() (float64, error) { return reader.turn(loaded, false, nil) })
	if err != nil {
		return err
	}
	r.Section(fmt.Sprintf("%d keys in a budget of 256 MiB, read at random", loaded))
	r.Figure("a hit, mostly from the file", times[0], "ns")
	r.Figure("a miss", times[1], "ns")
	r.AtMost("the live heap at its highest, against the budget", float64(most-before)/budget, 1, "×")
	return nil
}
