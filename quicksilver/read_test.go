package quicksilver_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/internal/testlab/alloctest"
	qs "github.com/foreshore-go/foreshore/quicksilver"
)

func TestReadsFromMemoryDoNotAllocate(t *testing.T) {
	root, err := qs.Open(t.TempDir(), qs.Options{})
	require.NoError(t, err)
	defer root.Close()
	_, err = root.Write(t.Context(), qs.Put("k", []byte("value")))
	require.NoError(t, err)
	buffer, ctx, key := make([]byte, 0, 64), t.Context(), []byte("k")
	var missErr error
	assert.Zero(t, alloctest.Count(func() {
		buffer, _ = root.AppendValue(ctx, buffer[:0], string(key))
		buffer, missErr = root.AppendValue(ctx, buffer, "absent")
	}))
	assert.Equal(t, "value", string(buffer))
	assert.ErrorIs(t, missErr, qs.ErrNotFound)
}

func TestDataLargerThanMemory(t *testing.T) {
	root := start(t, qs.Options{MemoryBytes: smallest})
	replica := start(t, qs.Options{MemoryBytes: smallest}, root)
	replica.reach(qs.Position{})
	replica.reach(root.fill())
	for _, n := range []*node{root, replica} {
		for i := range ballastKeys {
			key, value := ballast(i)
			require.Equal(t, value, n.get(key))
		}
		assert.False(t, n.Stats().InMemory)
		eventually(t, func() bool { return n.Stats().MemoryBytes <= smallest })

		diskReads := func(f func()) uint64 {
			before := n.Stats().DiskReads
			f()
			return n.Stats().DiskReads - before
		}
		// The filter began with room for few keys, and has to be renewed. It then lets up to 1% through, and before that 9%.
		eventually(t, func() bool {
			return diskReads(func() {
				for i := range 2000 {
					assert.ErrorIs(t, n.getErr(fmt.Sprint("absent", i)), qs.ErrNotFound)
				}
			}) < 60
		})
		eventually(t, func() bool { return diskReads(func() { n.get("ballast-00000") }) == 0 })
	}
}

func TestReadersNeverSeePartOfABatch(t *testing.T) {
	// Values this large do not all fit, so some reads go to disk.
	for name, c := range map[string]struct{ keys, padding, rounds int }{"in memory": {300, 0, 200}, "partly on disk": {40, 100 << 10, 15}} {
		t.Run(name, func(t *testing.T) {
			root := start(t, qs.Options{MemoryBytes: smallest})
			replica := start(t, qs.Options{MemoryBytes: smallest}, root)
			write := func(version int) qs.Position {
				var ops []qs.Op
				for i := range c.keys {
					ops = append(ops, qs.Put(fmt.Sprint(i), append(fmt.Appendf(nil, "%08d", version), make([]byte, c.padding)...)))
				}
				return root.write(ops...)
			}
			replica.reach(write(0))
			var isDone atomic.Bool
			var readers sync.WaitGroup
			for _, n := range []*node{root, replica} {
				readers.Go(func() {
					var value []byte
					var err error
					for newest := 0; !isDone.Load(); {
						if value, err = n.AppendValue(t.Context(), value[:0], strconv.Itoa(rand.IntN(c.keys))); !assert.NoError(t, err) {
							return
						}
						version, _ := strconv.Atoi(string(value[:8]))
						if version < newest {
							t.Errorf("read version %d after %d", version, newest)
							return
						}
						newest = version
					}
				})
			}
			for version := range c.rounds {
				replica.reach(write(version + 1))
			}
			isDone.Store(true)
			readers.Wait()
		})
	}
}

func TestScansAgreeWithAModelWhetherOrNotEntriesAreSaved(t *testing.T) {
	root := newRoot(t)
	replica := newReplica(t, root)
	model, random, unsaved := map[string]string{}, rand.New(rand.NewPCG(7, 8)), 0
	for round := range 60 {
		var ops []qs.Op
		for range 100 {
			key := strconv.Itoa(random.IntN(2000))
			if ops, model[key] = append(ops, qs.Put(key, fmt.Append(nil, round))), fmt.Sprint(round); random.IntN(3) == 0 {
				ops = append(ops, qs.Delete(key))
				delete(model, key)
			}
		}
		replica.reach(root.write(append(ops, qs.Replicated(round%10/9))...))
		if stats := replica.Stats(); stats.Durable != stats.Position {
			unsaved++
		}
		for _, prefix := range []string{"", "1", "19", "999", "x"} {
			var want, got []string
			for _, key := range slices.Sorted(maps.Keys(model)) {
				if strings.HasPrefix(key, prefix) {
					want = append(want, key+"="+model[key])
				}
			}
			for item, err := range replica.Scan(t.Context(), prefix) {
				require.NoError(t, err)
				got = append(got, item.Key+"="+string(item.Value))
			}
			require.Equal(t, want, got)
		}
	}
	assert.Positive(t, unsaved)
}

func TestASnapshotStandsStillAndHoldsUpNoWriter(t *testing.T) {
	root := newRoot(t)
	pos := root.write(qs.Put("a", []byte("old")), qs.Put("b", []byte("old")))
	snapshot, err := root.Snapshot()
	require.NoError(t, err)
	var seen []string
	for item, err := range snapshot.Scan(t.Context(), "") {
		require.NoError(t, err)
		seen = append(seen, item.Key+"="+string(item.Value))
		root.write(qs.Delete("b"), qs.Put("c", nil))
		root.fill() // the file grows under it
	}
	assert.Equal(t, []string{"a=old", "b=old"}, seen)
	assert.Equal(t, pos, snapshot.Position())
	value, err := snapshot.Get(t.Context(), "b")
	assert.NoError(t, err)
	assert.Equal(t, "old", string(value))
	_, err = snapshot.Get(t.Context(), "c")
	assert.ErrorIs(t, err, qs.ErrNotFound)

	root.stop()
	_, err = snapshot.Get(t.Context(), "c")
	assert.ErrorIs(t, err, qs.ErrUnavailable)
	snapshot.Close()
}
