package countmin

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func newTopK(t testing.TB, options TopKOptions) *TopK {
	t.Helper()
	topK, err := NewTopK(options)
	require.NoError(t, err)
	return topK
}

func TestTopKReports(t *testing.T) {
	item := func(key string, count uint64) Item { return Item{Key: []byte(key), Count: count} }
	for _, tt := range []struct {
		name       string
		adds, want []Item
	}{
		{"nothing", nil, nil},
		{"heaviest first", []Item{item("a", 1), item("b", 2)}, []Item{item("b", 2), item("a", 1)}},
		{"ties in key order", []Item{item("b", 1), item("a", 1)}, []Item{item("a", 1), item("b", 1)}},
		{"the empty key", []Item{item("", 1), item("", 1)}, []Item{item("", 2)}},
		{"adding zero enters nothing", []Item{item("a", 0)}, nil},
		{"long keys are cut", []Item{item("abcdX", 1), item("abcdY", 1)}, []Item{item("abcd", 2)}},
		{"counts saturate", []Item{item("a", math.MaxUint64), item("a", 2)}, []Item{item("a", math.MaxUint64)}},
		{
			"a weight too big for a cell still leads",
			[]Item{item("a", 1<<50), item("b", 1<<51), item("c", 1<<60)},
			[]Item{item("c", 1<<60), item("b", 1<<51)},
		},
		{
			"a deposed leader comes back with its count",
			[]Item{item("a", 5), item("b", 9), item("c", 6), item("a", 2)},
			[]Item{item("b", 9), item("a", 7)},
		},
	} {
		topK := newTopK(t, TopKOptions{K: 2, MaxKeyBytes: 4, Seed: 1})
		for _, add := range tt.adds {
			topK.Add(add.Key, add.Count)
		}
		assert.Equal(t, tt.want, topK.AppendTop(nil), tt.name)
	}
}

// With cells to spare nothing decays, so any difference from a map is a fault in the heap or the chains.
func TestRoomyTopKMatchesExactCounts(t *testing.T) {
	for _, k := range []int{1, 2, 7, 64, 300} {
		topK, truth := newTopK(t, TopKOptions{K: k, MemoryBytes: 1 << 18, Seed: 1}), exact{}
		random := rand.New(rand.NewPCG(uint64(k), 0))
		for i := range 4000 {
			key, n := keyOf(random.IntN(200)), 1+random.Uint64N(1<<30)
			require.Equal(t, truth[string(key)], topK.Add(key, 0))
			truth[string(key)] += n
			require.Equal(t, truth[string(key)], topK.Add(key, n))
			if i%200 == 0 {
				require.Equal(t, truth.top(k), topK.AppendTop(nil))
			}
		}
	}
}

func TestTopKFindsHeavyHittersIn16KB(t *testing.T) {
	zipf := zipfStream(3, 100_000, 100_000, 0.8)
	shifted := slices.Clone(zipf)
	for i := len(zipf) / 3; i < len(zipf); i++ {
		shifted[i] = -1 - zipf[i]
	}
	for _, tt := range []struct {
		name                 string
		stream               []int
		minWeight, maxWeight uint64
	}{
		{"packets", zipf, 1, 1},
		{"bytes", zipf, 40, 1500},
		{"large weights", zipf, 1 << 32, 1 << 32},
		{"heavy keys that come late", shifted, 1, 1},
	} {
		t.Run(tt.name, func(t *testing.T) {
			topK, truth := newTopK(t, TopKOptions{K: 100, MemoryBytes: 16_000, MaxKeyBytes: 16, Seed: 1}), exact{}
			random := rand.New(rand.NewPCG(1, 1))
			for _, id := range tt.stream {
				key, n := keyOf(id), tt.minWeight+random.Uint64N(tt.maxWeight-tt.minWeight+1)
				topK.Add(key, n)
				truth[string(key)] += n
			}
			top := topK.AppendTop(nil)
			assert.GreaterOrEqual(t, keysInCommon(truth.top(100), top), 80)
			for _, item := range top[:10] {
				assert.InEpsilon(t, truth[string(item.Key)], item.Count, 0.1)
			}
		})
	}
}

func TestTopKSharesNoMemoryWithItsCaller(t *testing.T) {
	topK := newTopK(t, TopKOptions{K: 2})
	buffer := []byte("aaa")
	topK.Add(buffer, 2)
	copy(buffer, "bbb")
	topK.Add(buffer, 1)
	clear(buffer)
	want := []Item{{Key: []byte("mine")}, {Key: []byte("aaa"), Count: 2}, {Key: []byte("bbb"), Count: 1}}
	kept := topK.AppendTop(slices.Clone(want[:1]))
	require.Equal(t, want, kept)

	scribbled := topK.AppendTop(nil)
	clear(append(scribbled[0].Key, 'x'))
	assert.Equal(t, want[2], scribbled[1], "growing one key must not reach the next")
	clear(scribbled[0].Key)
	assert.Equal(t, want[1:], topK.AppendTop(nil))

	topK.Add([]byte("ccc"), 9)
	assert.Equal(t, want, kept)
}

func TestTopKIsDeterministicAlsoAfterReset(t *testing.T) {
	stream := zipfStream(4, 20_000, 10_000, 0.5)
	run := func(topK *TopK) []Item {
		for _, id := range stream {
			topK.Add(keyOf(id), 1)
		}
		return topK.AppendTop(nil)
	}
	options := TopKOptions{K: 20, MemoryBytes: 4096, Seed: 7}
	topK := newTopK(t, options)
	first := run(topK)
	assert.Equal(t, first, run(newTopK(t, options)))
	topK.Reset()
	assert.Empty(t, topK.AppendTop(nil))
	assert.Equal(t, first, run(topK))
	options.Seed++
	assert.NotEqual(t, first, run(newTopK(t, options)))
}

func sizeOf[T any](s []T) int { return cap(s) * int(unsafe.Sizeof(s[0])) }

func TestTopKStaysWithinMemoryBytes(t *testing.T) {
	for _, options := range []TopKOptions{
		{K: 1, MaxKeyBytes: 1, MemoryBytes: 256},
		{K: 100, MaxKeyBytes: 16, MemoryBytes: 16 << 10},
		{K: maxK, MaxKeyBytes: 4, MemoryBytes: 4 << 20},
	} {
		var topK *TopK
		allocated := bytesAllocated(func() { topK = newTopK(t, options) })
		l := topK.leaders
		held := int(unsafe.Sizeof(*topK)) + sizeOf(l.entries) + sizeOf(l.chains) + sizeOf(l.heap) + sizeOf(l.keys) + sizeOf(topK.candidates.sets)
		assert.LessOrEqual(t, held, options.MemoryBytes)
		assert.Greater(t, held, options.MemoryBytes-setBytes)
		assert.Less(t, allocated, options.MemoryBytes*5/4+8192, "only the allocator's rounding may come on top")
	}
}

func FuzzTopK(f *testing.F) {
	f.Add([]byte("a1b2c3d4e5f6g7h8i9a9b1j3k4a1"))
	f.Fuzz(func(t *testing.T, script []byte) {
		const k = 3
		topK, seen := newTopK(t, TopKOptions{K: k, MaxKeyBytes: 1, MemoryBytes: 360, Seed: 1}), exact{}
		for ; len(script) >= 2; script = script[2:] {
			topK.Add(script[:1], 1<<(script[1]%64))
			seen[string(script[:1])]++
		}
		reported := exact{}
		for _, item := range topK.AppendTop(nil) {
			require.Contains(t, seen, string(item.Key))
			require.Equal(t, item.Count, topK.Add(item.Key, 0))
			reported[string(item.Key)] = item.Count
		}
		require.Len(t, reported, min(k, len(seen)))
	})
}
