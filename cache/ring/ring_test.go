package ring_test

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/cache/ring"
	"github.com/foreshore-go/foreshore/internal/testlab/alloctest"
)

func servers(count int, weight func(i int) int) (list []ring.Server) {
	for i := range count {
		list = append(list, ring.Server{Name: fmt.Sprint("server-", i), Weight: weight(i)})
	}
	return list
}

func equal(int) int { return 1 }

func owners(t *testing.T, list []ring.Server, keys int) []string {
	r, err := ring.New(list)
	require.NoError(t, err)
	names := make([]string, keys)
	for i := range names {
		names[i] = r.Lookup(fmt.Sprint("/images/", i, ".jpg"))
	}
	return names
}

func TestAnEleventhServerTakesItsShareAndNothingElseMoves(t *testing.T) {
	before, after, moved := owners(t, servers(10, equal), 200_000), owners(t, servers(11, equal), 200_000), 0
	for i := range before {
		if before[i] != after[i] {
			moved++
			require.Equal(t, "server-10", after[i])
		}
	}
	t.Logf("%.2f%% of the keys moved", 100*float64(moved)/float64(len(before)))
	assert.InEpsilon(t, 1.0/11, float64(moved)/float64(len(before)), 0.03)
}

func TestANewWeightMovesKeysOnlyToThatServer(t *testing.T) {
	list := servers(10, func(i int) int { return 1 + i })
	before := owners(t, list, 50_000)
	list[3].Weight = 17
	after := owners(t, list, 50_000)
	assert.NotEqual(t, before, after)
	for i := range before {
		require.Contains(t, []string{before[i], "server-3"}, after[i])
	}
}

func TestLoadFollowsTheWeights(t *testing.T) {
	if testing.Short() {
		t.Skip("it places millions of keys")
	}
	for _, list := range [][]ring.Server{servers(11, equal), servers(10, func(i int) int { return 100 * (1 + i) }), servers(300, func(i int) int { return 1 + i%3 })} {
		const keys = 2_000_000
		load, total, worst := map[string]float64{}, 0, 0.0
		for _, name := range owners(t, list, keys) {
			load[name]++
		}
		for _, s := range list {
			total += s.Weight
		}
		for _, s := range list {
			share := load[s.Name] / keys * float64(total) / float64(s.Weight)
			worst = max(worst, share-1, 1-share)
		}
		t.Logf("%d servers: at worst %.1f%% off", len(list), 100*worst)
		assert.Less(t, worst, 0.10)
	}
}

// Servers of different releases must agree on every key's owner.
func TestPlacementIsPinned(t *testing.T) {
	list := servers(20, func(i int) int { return i % 4 })
	names := owners(t, list, 10_000)
	assert.Equal(t, "[server-15 server-11 server-18 server-17]", fmt.Sprint(names[:4]))
	assert.Equal(t, "550ef98d716ed8d5800ab60c9691aa178107352666c3805737279ec7fada8fc9", fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, names))))
	slices.Reverse(list)
	assert.Equal(t, names, owners(t, list, 10_000), "in any order")
}

func TestLookupDoesNotAllocate(t *testing.T) {
	r, err := ring.New(servers(300, equal))
	require.NoError(t, err)
	assert.Zero(t, alloctest.Count(func() { r.Lookup("/index.html") }))
}

func TestBadLists(t *testing.T) {
	for want, list := range map[string][]ring.Server{
		"0 servers": nil, "4097 servers": servers(4097, equal), "no name": {{}},
		"listed twice": {{Name: "a"}, {Name: "a"}}, "weight -1": {{Name: "a", Weight: -1}}, "weight 1001": {{Name: "a", Weight: 1001}},
	} {
		_, err := ring.New(list)
		assert.ErrorContains(t, err, want)
	}
}

func Example() {
	r, err := ring.New([]ring.Server{{Name: "small"}, {Name: "large", Weight: 3}})
	if err != nil {
		panic(err)
	}
	fmt.Println(r.Lookup("/tumbler.jpg"))
	// Output: large
}
