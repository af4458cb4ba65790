package cluster

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAReleasedClusterCarriesOn(t *testing.T) {
	t.Parallel()
	a := start(t, "east", "a", nil, nil, oldSecret)
	b := start(t, "east", "b", a, a, oldSecret)
	c := start(t, "east", "c", a, a, oldSecret)
	for _, n := range []*testNode{a, b, c} {
		n.awaitMembers(t, "east/a", "east/b", "east/c")
	}
	before := a.Stats()

	a.Release()
	assert.Equal(t, before, a.Stats())
	assert.Empty(t, a.Absent())
	require.NoError(t, a.Tell(FloodFinding, []byte("while released")))
	for from, to := range map[*testNode]*testNode{a: b, b: a} {
		answer, err := ask(from.Transport(), to)
		require.NoError(t, err)
		assert.Equal(t, to.self.Name, answer)
	}
	c.Close() // unseen by a

	require.NoError(t, a.Reclaim())
	require.NoError(t, a.Reclaim())
	assert.Equal(t, before.Gossip, a.Stats().Gossip)
	require.NoError(t, b.Tell(FloodFinding, []byte("afterwards")))
	a.await(t, "a rumour", func() bool { return slices.Contains(a.rumours, "afterwards") })
	b.await(t, "the queued rumour", func() bool { return slices.Contains(b.rumours, "while released") })
	a.awaitMembers(t, "east/a", "east/b")
	a.await(t, "the roll", func() bool { return slices.Equal(slices.Collect(maps.Keys(a.Absent())), []string{"c"}) })
}
