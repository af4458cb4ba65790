package memory

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/internal/testlab/alloctest"
)

const budget = 3 << 20

func TestItAgreesWithAMapWithinItsBudget(t *testing.T) {
	for _, c := range []struct {
		name           string
		keys, maxValue int
		fits           bool
	}{
		{"overwrites of what fits", 5000, 400, true},
		{"more than fits", 40_000, 400, false},
		{"more keys than the index takes", 400_000, 1, false},
		{"large values", 12, 100 << 10, true},
		{"values over a quarter of the budget", 10, 1 << 20, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			cache, model, random := New(budget, 0), map[string][]byte{}, rand.New(rand.NewPCG(1, 2))
			noise := make([]byte, 2*c.maxValue+1000)
			_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
			for range min(300_000, 40*c.keys) {
				key := fmt.Sprint(random.IntN(c.keys))
				switch random.IntN(5) {
				case 0:
					cache.Delete([]byte(key))
					delete(model, key)
				case 1, 2:
					model[key] = noise[random.IntN(1000):][:random.IntN(c.maxValue+1)]
					cache.Put([]byte(key), model[key])
				}
				want, exists := model[key]
				got, answer := cache.Get(key)
				if answer != Unknown && (exists != (answer == Present) || !bytes.Equal(want, got)) || cache.Bytes() > budget {
					t.Fatalf("key %s: answer %d, exists %v, in %d bytes", key, answer, exists, cache.Bytes())
				}
			}
			assert.Equal(t, c.fits, cache.HasEveryValue())
		})
	}
}

func TestTheHeapHoldsWhatItSays(t *testing.T) {
	before := alloctest.Heap()
	cache := New(16<<20, 300_000)
	for i := range 300_000 {
		cache.Put(fmt.Appendf(nil, "key-%d", i), make([]byte, 100))
	}
	assert.InEpsilon(t, alloctest.Heap()-before, cache.Bytes(), 0.02)
	assert.Greater(t, cache.Bytes(), int64(15<<20))
}

func TestValuesThatAreReadOutlastAStreamOfOthers(t *testing.T) {
	cache := New(budget, 0)
	for i := range 100_000 {
		cache.Put(fmt.Append(nil, i), make([]byte, 100))
		if hot := fmt.Sprint("hot", i%100); i > 50_000 {
			_, answer := cache.Get(hot)
			require.Equal(t, Present, answer, i)
		} else if _, answer := cache.Get(hot); answer != Present {
			cache.Put([]byte(hot), nil)
		}
	}
}

func TestTheFilterAnswersForAbsentKeysAndIsRenewed(t *testing.T) {
	const keys = 100_000
	cache := New(budget, 0)
	unknown := func() (n int) {
		for i := range 10_000 {
			if _, answer := cache.Get(fmt.Sprint("absent", i)); answer == Unknown {
				n++
			}
		}
		return n
	}
	for i := range keys {
		cache.Put(fmt.Append(nil, i), make([]byte, 100))
	}
	require.True(t, cache.FilterIsWorn(keys))
	require.Greater(t, unknown(), 5000)

	next := cache.StartFilter(keys)
	cache.Put([]byte("meanwhile"), nil)
	for i := range keys {
		next.Add(fmt.Append(nil, i))
	}
	next.Finish(true)
	assert.False(t, cache.FilterIsWorn(keys))
	assert.Less(t, unknown(), 100)
	_, answer := cache.Get("meanwhile")
	assert.Equal(t, Present, answer)
}

func TestReadersNeverMissAKeyThatIsBeingMoved(t *testing.T) {
	const keys = 2000
	cache := New(budget, 0)
	put := func(key int, version uint64) {
		cache.Put(fmt.Append(nil, key), binary.BigEndian.AppendUint64(make([]byte, 0, 500), version)[:500])
	}
	for key := range keys {
		put(key, 0)
	}
	var isDone atomic.Bool
	var readers sync.WaitGroup
	for range 2 {
		readers.Go(func() {
			var seen [keys]uint64
			for i := 0; !isDone.Load(); i = (i + 1) % keys {
				value, answer := cache.Get(fmt.Sprint(i))
				if answer != Present || binary.BigEndian.Uint64(value) < seen[i] {
					t.Errorf("key %d: answer %d after version %d", i, answer, seen[i])
					return
				}
				seen[i] = binary.BigEndian.Uint64(value)
			}
		})
	}
	for version := range uint64(100_000) {
		put(rand.IntN(keys), version)
		passing := fmt.Append(nil, "passing", version)
		cache.Put(passing, nil)
		cache.Delete(passing)
	}
	isDone.Store(true)
	readers.Wait()
}
