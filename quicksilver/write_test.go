package quicksilver_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	qs "github.com/foreshore-go/foreshore/quicksilver"
)

func TestABatchIsWrittenWholeOrNotAtAll(t *testing.T) {
	root := newRoot(t)
	root.write(qs.Put("a", []byte("1")), qs.Put("empty", nil))
	for name, c := range map[string]struct {
		condition qs.Op
		holds     bool
	}{
		"the value":                 {qs.IfValue("a", []byte("1")), true},
		"another value":             {qs.IfValue("a", []byte("2")), false},
		"an empty value":            {qs.IfValue("empty", nil), true},
		"absent is not empty":       {qs.IfValue("none", nil), false},
		"absent":                    {qs.IfAbsent("none"), true},
		"empty is not absent":       {qs.IfAbsent("empty"), false},
		"judged before the changes": {qs.IfAbsent("judged before the changes"), true},
	} {
		before := root.Position()
		_, err := root.Write(t.Context(), qs.Put(name, []byte("x")), c.condition)
		if c.holds {
			assert.NoError(t, err, name)
			assert.Equal(t, "x", root.get(name))
			continue
		}
		assert.ErrorIs(t, err, qs.ErrConflict, name)
		assert.ErrorIs(t, root.getErr(name), qs.ErrNotFound, name)
		assert.Equal(t, before, root.Position(), name)
	}
}

func TestTheLaterChangeToAKeyCountsAndValuesAreCopied(t *testing.T) {
	root, value := newRoot(t), []byte("second")
	root.write(qs.Put("a", []byte("first")), qs.Delete("b"), qs.Put("a", value), qs.Put("b", nil), qs.Put("c", nil), qs.Delete("c"))
	value[0] = 'X'
	got, err := root.Get(t.Context(), "a")
	require.NoError(t, err)
	got[1] = 'X'
	assert.Equal(t, "second", root.get("a"))
	root.restart()
	assert.Equal(t, map[string]string{"a": "second", "b": ""}, root.all())
}

func TestLimits(t *testing.T) {
	root := newRoot(t)
	replica := newReplica(t, root)
	replica.reach(qs.Position{})
	large := make([]byte, qs.MaxValueBytes)
	var fullest []qs.Op
	for i := range qs.MaxBatchOps {
		fullest = append(fullest, qs.Put(fmt.Sprintf("%0200d", i), large[:qs.MaxBatchBytes/qs.MaxBatchOps-200]))
	}
	for want, ops := range map[string][]qs.Op{
		"has 0 bytes":            {qs.Put("", nil)},
		"has 1025 bytes":         {qs.Delete(strings.Repeat("k", qs.MaxKeyBytes+1))},
		"has 1048577 bytes":      {qs.Put("k", append(large, 0))},
		"limit of 8388608 bytes": slices.Repeat([]qs.Op{qs.Put("k", large)}, 8),
		"has 10001 ops":          append(slices.Clone(fullest), qs.Delete("k")),
		"no Put or Delete":       {qs.IfAbsent("k")},
		"op 2":                   {qs.Delete("k"), {}},
		"17 replicas":            {qs.Delete("k"), qs.Replicated(17)},
	} {
		_, err := root.Write(t.Context(), ops...)
		assert.ErrorIs(t, err, qs.ErrInvalid, want)
		assert.ErrorContains(t, err, want)
	}
	assert.Zero(t, root.Position().Sequence)

	root.write(fullest...)
	longest := strings.Repeat("\x00\xff", qs.MaxKeyBytes/2)
	replica.reach(root.write(qs.Put(longest, large)))
	assert.Len(t, replica.get(longest), qs.MaxValueBytes)
	assert.Len(t, replica.all(), qs.MaxBatchOps+1)
}

func TestConcurrentWritesShareCommitsAndLeaveNoGap(t *testing.T) {
	const writers, each = 32, 20
	root := newRoot(t)
	root.put("counter", "0")
	var mu sync.Mutex
	var sequences []uint64
	var group sync.WaitGroup
	for w := range writers {
		group.Go(func() {
			for done := 0; done < each; {
				ops := []qs.Op{qs.Put(fmt.Sprint(w), nil)}
				if done == 0 {
					old, _ := root.Get(t.Context(), "counter")
					n, _ := strconv.Atoi(string(old))
					ops = append(ops, qs.IfValue("counter", old), qs.Put("counter", fmt.Append(nil, n+1)))
				}
				pos, err := root.Write(t.Context(), ops...)
				if errors.Is(err, qs.ErrConflict) {
					continue
				}
				assert.NoError(t, err)
				mu.Lock()
				sequences, done = append(sequences, pos.Sequence), done+1
				mu.Unlock()
			}
		})
	}
	group.Wait()
	assert.Equal(t, fmt.Sprint(writers), root.get("counter"))
	slices.Sort(sequences)
	for i, sequence := range sequences {
		require.EqualValues(t, i+2, sequence)
	}
	assert.Less(t, root.Stats().Commits, uint64(writers*each/2))
}

func TestAWriteCanWaitForReplicasAnywhereInTheTree(t *testing.T) {
	root := newRoot(t)
	middle := newReplica(t, root)
	leaves := []*node{newReplica(t, middle), newReplica(t, middle)}
	for range 5 {
		pos := root.write(qs.Put("k", nil), qs.Replicated(3))
		for _, n := range append(leaves, middle) {
			assert.Equal(t, pos, n.Stats().Durable)
		}
	}

	leaves[0].stop()
	// The deadline also covers the root's own disk, which may be slow.
	writeInVain := func(op qs.Op) (qs.Position, error) {
		for wait := 300 * time.Millisecond; ; wait *= 2 {
			pos, err := root.Write(within(t, wait), op, qs.Replicated(3))
			if errors.Is(err, qs.ErrUnconfirmed) || !errors.Is(err, context.DeadlineExceeded) || wait > 10*time.Second {
				return pos, err
			}
		}
	}
	pos, err := writeInVain(qs.Put("k", []byte("kept")))
	assert.ErrorIs(t, err, qs.ErrUnconfirmed)
	assert.ErrorIs(t, err, context.DeadlineExceeded)
	assert.Equal(t, root.Position(), pos)
	assert.Equal(t, "kept", root.get("k"))

	// A replica that starts again is not a second replica.
	leaves[1].restart()
	_, err = writeInVain(qs.Put("k", nil))
	assert.ErrorIs(t, err, qs.ErrUnconfirmed)

	confirmed := make(chan error)
	go func() {
		_, err := root.Write(bounded(t), qs.Put("late", nil), qs.Replicated(3))
		confirmed <- err
	}()
	eventually(t, func() bool { return root.getErr("late") == nil })
	leaves[0].open()
	assert.NoError(t, <-confirmed)
}

func TestAFullStoreTakesOnlyDeletionsUntilItHasRoom(t *testing.T) {
	root := start(t, qs.Options{DiskBytes: 16 << 20, LogBytes: 100 << 10})
	var deletions []qs.Op
	eventually(t, func() bool {
		var puts []qs.Op
		for i := range 500 {
			key := fmt.Sprint(rand.Uint64())
			if puts = append(puts, qs.Put(key, make([]byte, 500))); i%3 == 0 {
				deletions = append(deletions, qs.Delete(key))
			}
		}
		_, err := root.Write(t.Context(), puts...)
		return errors.Is(err, qs.ErrFull) && root.Stats().DiskBytes > 16<<20
	})
	root.restart()
	assert.ErrorIs(t, root.Stats().Err, qs.ErrFull)

	// This rewrites nearly every page at once.
	root.write(deletions[:min(len(deletions), qs.MaxBatchOps)]...)
	for key := range root.all() {
		if root.write(qs.Delete(key)); root.Stats().Err == nil {
			break
		}
	}
	root.restart()
	root.put("k", "v")
}

func TestADirectoryRemembersItsRole(t *testing.T) {
	root := newRoot(t)
	replica, empty := newReplica(t, root), start(t, qs.Options{Upstreams: []string{root.server.URL + "/"}})
	replica.reach(root.put("k", "v"))
	_, err := replica.Write(t.Context(), qs.Delete("k"))
	assert.ErrorIs(t, err, qs.ErrNotRoot)
	_, err = qs.Open(root.dir, root.opts)
	assert.ErrorIs(t, err, qs.ErrLocked)

	root.stop()
	never := newReplica(t, root)
	for _, n := range []*node{replica, empty, never} {
		n.stop()
		_, err = qs.Open(n.dir, root.opts)
		assert.ErrorIs(t, err, qs.ErrWrongRole)
	}
	_, err = qs.Open(root.dir, replica.opts)
	assert.ErrorIs(t, err, qs.ErrWrongRole)

	assert.ErrorIs(t, root.getErr("k"), qs.ErrClosed)
	_, err = root.Write(t.Context(), qs.Delete("k"))
	assert.ErrorIs(t, err, qs.ErrClosed)
	assert.ErrorIs(t, never.WaitFor(t.Context(), qs.Position{}), qs.ErrClosed)
}

func TestBadOptions(t *testing.T) {
	for want, opts := range map[string]qs.Options{
		"MemoryBytes is 1":   {MemoryBytes: 1},
		"DiskBytes is -1":    {DiskBytes: -1},
		"LogAge":             {LogAge: -1},
		"LogBytes":           {LogBytes: 1 << 40},
		"Heartbeat":          {Heartbeat: time.Hour},
		"Token is empty":     {Upstreams: []string{"http://127.0.0.1:1"}},
		"upstream 1 is not":  {Token: token, Upstreams: []string{"127.0.0.1:1"}},
		"17 upstreams":       {Token: token, Upstreams: slices.Repeat([]string{"http://127.0.0.1:1"}, 17)},
		"there are 9 secret": {Token: token, OtherTokens: slices.Repeat([]string{token}, 8)},
	} {
		_, err := qs.Open(t.TempDir(), opts)
		assert.ErrorContains(t, err, want)
	}
	_, err := qs.Open("", qs.Options{})
	assert.ErrorContains(t, err, "the directory's name is empty")
}

func FuzzParsePosition(f *testing.F) {
	f.Add("1:42")
	f.Add("1:42:9f3a6c01")
	f.Fuzz(func(t *testing.T, text string) {
		if pos, err := qs.ParsePosition(text); err == nil {
			var again qs.Position
			require.NoError(t, again.UnmarshalText([]byte(pos.String())))
			require.Equal(t, pos, again)
		}
	})
}
