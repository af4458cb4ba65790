//go:build cgo && linux

package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"sync/atomic"
	"time"
	"unsafe"

	"go.etcd.io/bbolt"

	"github.com/foreshore-go/foreshore/bench/internal/report"
	"github.com/foreshore-go/foreshore/internal/testlab/alloctest"
	"github.com/foreshore-go/foreshore/quicksilver"
)

const readsATurn = 300_000

type contender struct {
	name string
	// put is one durable transaction.
	put func(keys [][]byte, value []byte) error
	// read copies out the value of each key in a run of them, and counts those found. It times each if times is not nil.
	read func(keys string, times []time.Duration) int
}

func readLoop(get func(key string) bool) func(string, []time.Duration) int {
	origin := time.Now()
	return func(keys string, times []time.Duration) (found int) {
		for i := range len(keys) / keyBytes {
			var start time.Duration
			if times != nil {
				start = time.Since(origin)
			}
			if get(keys[i*keyBytes:][:keyBytes]) {
				found++
			}
			if times != nil {
				times[i] = time.Since(origin) - start
			}
		}
		return found
	}
}

func storeContender(store *quicksilver.Store) contender {
	ctx, value := context.Background(), make([]byte, valueBytes)
	return contender{
		name: "quicksilver",
		put: func(keys [][]byte, value []byte) error {
			_, err := store.Write(ctx, quicksilver.Put(string(keys[0]), value))
			return err
		},
		read: readLoop(func(key string) bool {
			_, err := store.AppendValue(ctx, value[:0], key)
			return err == nil
		}),
	}
}

func boltContender(db *bbolt.DB) contender {
	name, value := []byte("data"), make([]byte, valueBytes)
	return contender{
		name: "bbolt",
		put: func(keys [][]byte, value []byte) error {
			return db.Update(func(tx *bbolt.Tx) error {
				bucket, err := tx.CreateBucketIfNotExists(name)
				for i := 0; i < len(keys) && err == nil; i++ {
					err = bucket.Put(keys[i], value)
				}
				return err
			})
		},
		read: readLoop(func(key string) (found bool) {
			err := db.View(func(tx *bbolt.Tx) error {
				found = copy(value, tx.Bucket(name).Get(unsafe.Slice(unsafe.StringData(key), len(key)))) > 0
				return nil
			})
			return found && err == nil
		}),
	}
}

// drawKeys picks evenly from so many keys, or from the gaps between them.
func drawKeys(among int, exist bool) string {
	var run []byte
	for range readsATurn {
		if n := 2 * rand.IntN(among); exist {
			run = appendKey(run, n)
		} else {
			run = appendKey(run, n+1)
		}
	}
	return string(run)
}

// turn returns the nanoseconds of one read.
func (c contender) turn(among int, exist bool, times []time.Duration) (float64, error) {
	run, start := drawKeys(among, exist), time.Now()
	found := c.read(run, times)
	elapsed := time.Since(start)
	if exist && found != readsATurn || !exist && found != 0 {
		return 0, fmt.Errorf("%s found %d of %d keys", c.name, found, readsATurn)
	}
	return float64(elapsed) / readsATurn, nil
}

// besideAWriter returns p99.9 in microseconds, while another goroutine commits one put after another.
func (c contender) besideAWriter() (float64, error) {
	var isDone atomic.Bool
	failure := make(chan error)
	go func() {
		var err error
		for value := newValue(); err == nil && !isDone.Load(); {
			err = c.put([][]byte{[]byte(randomKey())}, value)
		}
		failure <- err
	}()
	times := make([]time.Duration, readsATurn)
	_, err := c.turn(*keys, true, times)
	isDone.Store(true)
	return float64(percentile(times, 99.9)) / 1e3, errors.Join(err, <-failure)
}

func reads(r *report.Report, l *lab) error {
	store, err := l.root()
	if err != nil {
		return err
	}
	lmdb, closeLMDB, err := openLMDB(filepath.Join(l.dir, "lmdb"))
	if err != nil {
		return err
	}
	defer closeLMDB()
	db, err := bbolt.Open(filepath.Join(l.dir, "bbolt"), 0o600, &bbolt.Options{InitialMmapSize: 16 << 30, NoStatistics: true})
	if err != nil {
		return err
	}
	defer db.Close()
	contenders := []contender{storeContender(store), lmdb, boltContender(db)}
	for _, peer := range contenders[1:] {
		if err := load(0, *keys, 10_000, peer.put); err != nil {
			return err
		}
	}

	for _, c := range []struct {
		title, unit string
		target      float64
		measure     func(contender) (float64, error)
	}{
		{"A hit", "ns", 2.5, func(c contender) (float64, error) { return c.turn(*keys, true, nil) }},
		{"A miss", "ns", 5, func(c contender) (float64, error) { return c.turn(*keys, false, nil) }},
		{"p99.9 of a hit beside a writer", "µs", 1, contender.besideAWriter},
	} {
		var turns []func() (float64, error)
		for _, contender := range contenders {
			turns = append(turns, func() (float64, error) { return c.measure(contender) })
		}
		medians, err := report.Medians(9, turns...)
		if err != nil {
			return err
		}
		r.Section(fmt.Sprintf("%s, among %d keys", c.title, *keys))
		for i, contender := range contenders {
			r.Figure(contender.name, medians[i], c.unit)
		}
		r.AtLeast("times as fast as LMDB", medians[1]/medians[0], c.target, "×")
	}
	run := drawKeys(*keys, true)[:1000*keyBytes] + drawKeys(*keys, false)[:1000*keyBytes]
	r.AtMost("allocations in 1,000 hits and 1,000 misses", float64(alloctest.Count(func() { contenders[0].read(run, nil) })), 0, "")
	return nil
}
