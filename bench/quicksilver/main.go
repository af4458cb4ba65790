//go:build cgo && linux

// Quicksilver measures the store beside bbolt, LMDB and etcd. Arguments name the parts to run:
// reads, writes, fan-out and scale.
package main

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"time"

	"github.com/foreshore-go/foreshore/bench/internal/report"
	"github.com/foreshore-go/foreshore/quicksilver"
)

const (
	keyBytes   = 20
	valueBytes = 100
	token      = "the benchmark's token"
)

var keys = flag.Int("keys", 1_000_000, "how many keys the stores hold")

func main() {
	flag.Parse()
	report.Run("quicksilver", func(r *report.Report) error {
		dir, err := os.MkdirTemp("", "foreshore-bench")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		l := &lab{dir: dir}
		defer l.close()
		for _, part := range []struct {
			name    string
			measure func(*report.Report, *lab) error
		}{{"reads", reads}, {"writes", writes}, {"fan-out", fanOut}, {"scale", scale}} {
			if flag.NArg() == 0 || slices.Contains(flag.Args(), part.name) {
				if err := part.measure(r, l); err != nil {
					return fmt.Errorf("%s: %w", part.name, err)
				}
			}
		}
		return nil
	})
}

// appendKey makes keys of which the even ones exist, so that a miss falls between two hits.
func appendKey(dst []byte, n int) []byte { return fmt.Appendf(dst, "zone/%010d/rule", n) }

func randomKey() string { return string(appendKey(nil, 2*rand.IntN(*keys))) }

func newValue() []byte {
	value := make([]byte, valueBytes)
	for i := range value {
		value[i] = byte(rand.Uint32())
	}
	return value
}

// load gives put the keys from one number to another, a batch at a time.
func load(from, to, batch int, put func(keys [][]byte, value []byte) error) error {
	for ; from < to; from += batch {
		var keys [][]byte
		for n := from; n < min(from+batch, to); n++ {
			keys = append(keys, appendKey(nil, 2*n))
		}
		if err := put(keys, newValue()); err != nil {
			return err
		}
	}
	return nil
}

func loadStore(store *quicksilver.Store, from, to int) error {
	return load(from, to, quicksilver.MaxBatchOps, func(keys [][]byte, value []byte) error {
		var ops []quicksilver.Op
		for _, key := range keys {
			ops = append(ops, quicksilver.Put(string(key), value))
		}
		_, err := store.Write(context.Background(), ops...)
		return err
	})
}

// percentile sorts the samples.
func percentile(samples []time.Duration, p float64) time.Duration {
	slices.Sort(samples)
	return samples[int(float64(len(samples))*p/100)]
}
