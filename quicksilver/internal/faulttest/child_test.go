//go:build linux

package faulttest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/foreshore-go/foreshore/quicksilver"
)

const (
	childVariable = "FAULTTEST_CHILD"
	exitCorrupt   = 3
)

type childOptions struct {
	Dir       string
	Upstreams []string
}

func TestMain(m *testing.M) {
	encoded := os.Getenv(childVariable)
	if encoded == "" {
		os.Exit(m.Run())
	}
	err := runChild(encoded)
	if errors.Is(err, quicksilver.ErrCorrupt) {
		os.Exit(exitCorrupt)
	}
	fmt.Fprintln(os.Stderr, err)
	os.Exit(1)
}

// runChild prints its address, and serves until it is killed or its parent has gone.
func runChild(encoded string) error {
	var opts childOptions
	if err := json.Unmarshal([]byte(encoded), &opts); err != nil {
		return err
	}
	// The ballast does not fit in this memory, and the log holds about a second of writes.
	store, err := quicksilver.Open(opts.Dir, quicksilver.Options{
		Token: "the fault test's token", Upstreams: opts.Upstreams, Heartbeat: 30 * time.Millisecond,
		MemoryBytes: 4 << 20, DiskBytes: 256 << 20, LogBytes: 32 << 10,
	})
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	routes := http.NewServeMux()
	routes.Handle("/stream", store.Handler())
	routes.Handle("/write", answer(store, write))
	routes.Handle("/observe", answer(store, observe))
	routes.Handle("/stats", answer(store, func(_ context.Context, store *quicksilver.Store, _ struct{}) (quicksilver.Stats, error) {
		stats := store.Stats()
		stats.Err = nil
		return stats, nil
	}))
	go func() { _ = http.Serve(listener, routes) }()
	fmt.Println(listener.Addr())
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
}

func answer[In, Out any](store *quicksilver.Store, f func(context.Context, *quicksilver.Store, In) (Out, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var in In
		var out Out
		err := json.NewDecoder(r.Body).Decode(&in)
		if err == nil {
			out, err = f(r.Context(), store, in)
		}
		if err != nil {
			http.Error(w, fmt.Sprint(err, "; ", store.Stats().Err), http.StatusServiceUnavailable)
			return
		}
		_ = json.NewEncoder(w).Encode(out)
	}
}

type writeResult struct {
	Position   quicksilver.Position
	IsConflict bool
}

func write(ctx context.Context, store *quicksilver.Store, b batch) (writeResult, error) {
	ctx, cancel := context.WithTimeout(ctx, 200*time.Millisecond+time.Duration(len(b.Puts))*time.Millisecond)
	defer cancel()
	ops := []quicksilver.Op{quicksilver.Replicated(b.Replicas), quicksilver.IfAbsent(b.Counter)}
	if b.Number > 1 {
		ops[1] = quicksilver.IfValue(b.Counter, []byte(strconv.Itoa(b.Number-1)))
	}
	for key, value := range b.Puts {
		ops = append(ops, quicksilver.Put(key, []byte(value)))
	}
	for _, key := range b.Deletes {
		ops = append(ops, quicksilver.Delete(key))
	}
	pos, err := store.Write(ctx, ops...)
	if errors.Is(err, quicksilver.ErrConflict) || errors.Is(err, quicksilver.ErrUnconfirmed) {
		return writeResult{pos, errors.Is(err, quicksilver.ErrConflict)}, nil
	}
	return writeResult{Position: pos}, err
}

// observation is a snapshot, then single reads in the order in which they were made.
type observation struct {
	Position quicksilver.Position
	Items    map[string]string
	Reads    [][2]string
}

func observe(ctx context.Context, store *quicksilver.Store, prefix string) (observation, error) {
	snapshot, err := store.Snapshot()
	if err != nil {
		return observation{}, err
	}
	defer snapshot.Close()
	seen := observation{Position: snapshot.Position(), Items: map[string]string{}}
	for item, err := range snapshot.Scan(ctx, prefix) {
		if err != nil {
			return observation{}, err
		}
		seen.Items[item.Key] = string(item.Value)
	}
	for i := range 60 {
		key := stampKey(i%writers, rand.IntN(stamps))
		if i%4 == 0 {
			key, _ = ballast(rand.IntN(ballastKeys))
		}
		// Refusing to answer is allowed. A wrong answer is not, and "absent" is an answer.
		if value, err := store.Get(ctx, key); err == nil || errors.Is(err, quicksilver.ErrNotFound) {
			seen.Reads = append(seen.Reads, [2]string{key, string(value)})
		}
	}
	return seen, nil
}
