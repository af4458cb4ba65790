package quicksilver_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	qs "github.com/foreshore-go/foreshore/quicksilver"
)

func TestDamageUnderARunningReplicaIsNeverServedAndIsRepaired(t *testing.T) {
	const i = ballastKeys - 101 // among the last to be loaded, which do not fit
	key, value := ballast(i)
	for name, text := range map[string]string{"a value": value[:11], "a key": key} {
		t.Run(name, func(t *testing.T) {
			root := newRoot(t)
			pos := root.fill()
			replica := start(t, qs.Options{MemoryBytes: smallest}, root)
			replica.reach(pos)
			root.unplug()
			replica.damage("data.db", text)
			assert.ErrorIs(t, replica.getErr(key), qs.ErrCorrupt)
			assert.ErrorIs(t, replica.Stats().Err, qs.ErrCorrupt)
			_, err := replica.Promote(t.Context())
			assert.ErrorIs(t, err, qs.ErrCorrupt)
			other, want := ballast(i - 500)
			assert.Equal(t, want, replica.get(other))

			root.plugIn()
			eventually(t, func() bool { return replica.Stats().Err == nil })
			assert.Equal(t, value, replica.get(key))
			assert.EqualValues(t, 1, replica.Stats().Corruptions)
			replica.reach(root.write(qs.Delete(key), qs.Replicated(1)))
		})
	}
}

func TestAReplicaThatOpensDamagedWaitsForItsOwnDatabase(t *testing.T) {
	for name, damage := range map[string]func(*node){
		"a value":        func(n *node) { n.damage("data.db", "precious") },
		"a missing file": func(n *node) { require.NoError(t, os.Remove(filepath.Join(n.dir, "data.db"))) },
		"an empty file":  func(n *node) { require.NoError(t, os.Truncate(filepath.Join(n.dir, "data.db"), 0)) },
	} {
		t.Run(name, func(t *testing.T) {
			root, foreign := newRoot(t), newRoot(t)
			replica := newReplica(t, root)
			replica.reach(root.put("k", "precious"))
			replica.stop()
			damage(replica)
			root.serving.Store(foreign.Store)
			replica.open()
			eventually(t, func() bool { return foreign.Stats().DivergedFollowers > 0 })
			assert.ErrorIs(t, replica.getErr("k"), qs.ErrCorrupt)
			root.plugIn()
			replica.reach(root.Position())
			assert.Equal(t, "precious", replica.get("k"))
		})
	}
}

func TestADamagedRootDoesNotOpenOrPassItsDamageOn(t *testing.T) {
	root := newRoot(t)
	root.put("k", "precious")
	root.fill() // bbolt may keep its own copy of a very small bucket
	root.settle()
	root.damage("data.db", "precious")
	replica := newReplica(t, root)
	assert.ErrorIs(t, root.awaitErr("checksum"), qs.ErrCorrupt)
	assert.Equal(t, "precious", root.get("k"), "memory is whole")
	assert.ErrorIs(t, replica.getErr("k"), qs.ErrUnavailable)
	_, err := root.Write(t.Context(), qs.Put("other", nil))
	assert.ErrorIs(t, err, qs.ErrCorrupt)

	root.stop()
	_, err = qs.Open(root.dir, root.opts)
	assert.ErrorIs(t, err, qs.ErrCorrupt)
	require.NoError(t, os.Remove(filepath.Join(root.dir, "data.db")))
	_, err = qs.Open(root.dir, root.opts)
	assert.ErrorContains(t, err, "data.db is missing")
}

func TestDamageToTheLogAloneCostsOnlyTheLog(t *testing.T) {
	root := newRoot(t)
	replica := newReplica(t, root)
	replica.reach(root.put("k", "first"))
	replica.stop()
	root.put("k", "only in the log")
	root.put("k", "last")
	root.stop()
	root.damage("data.db", "only in the log")
	root.open()
	replica.open()
	replica.reach(root.put("more", "v"))
	assert.Equal(t, map[string]string{"k": "last", "more": "v"}, replica.all())
	assert.EqualValues(t, 1, root.Stats().Corruptions)
	root.restart()
	assert.Zero(t, root.Stats().Corruptions)
}

func TestALostIdentityFileIsWrittenAgain(t *testing.T) {
	root := newRoot(t)
	root.put("k", "v")
	root.stop()
	path := filepath.Join(root.dir, "identity")
	want, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, []byte("nonsense"), 0o600))
	root.open()
	got, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, want, got)
}

func TestAReplicaKeepsItsDataUntilToldOtherwise(t *testing.T) {
	copyOf := func(t *testing.T, n *node) *node {
		n.stop()
		clone := newRoot(t)
		clone.stop()
		clone.dir = filepath.Join(t.TempDir(), "copy")
		require.NoError(t, os.CopyFS(clone.dir, os.DirFS(n.dir)))
		n.open()
		clone.open()
		return clone
	}
	// Each makes another root from one that is still empty.
	for name, c := range map[string]struct {
		other func(*testing.T, *node) *node
		want  string
	}{
		"a new, empty root": {func(t *testing.T, _ *node) *node { return newRoot(t) }, "it has database"},
		"a foreign root": {func(t *testing.T, _ *node) *node {
			other := newRoot(t)
			other.fill()
			return other
		}, "it has database"},
		"files that were copied back": {copyOf, "does not pass through"},
		"a fork that is longer": {func(t *testing.T, root *node) *node {
			other := copyOf(t, root)
			other.fill()
			return other
		}, "does not pass through"},
		"an empty backup": {func(t *testing.T, root *node) *node {
			other := newRoot(t)
			_, err := other.Restore(t.Context(), root.backup())
			require.NoError(t, err)
			return other
		}, "has no keys"},
	} {
		t.Run(name, func(t *testing.T) {
			root := newRoot(t)
			other, replica := c.other(t, root), newReplica(t, root)
			precious := root.put("k", "precious")
			replica.reach(precious)
			require.NoError(t, replica.SetUpstreams([]string{other.server.URL}))
			assert.ErrorIs(t, replica.awaitErr(c.want), qs.ErrDiverged)
			assert.Equal(t, map[string]string{"k": "precious"}, replica.all())
			assert.ErrorIs(t, replica.WaitFor(within(t, heartbeat), qs.Position{Epoch: 1, Sequence: 99}), qs.ErrDiverged)

			require.NoError(t, replica.Resync(bounded(t)))
			replica.reach(other.write(qs.Put("new", nil), qs.Replicated(1)))
			assert.Equal(t, other.all(), replica.all())
			assert.ErrorIs(t, other.WaitFor(bounded(t), precious), qs.ErrLost, "the same numbers are not the same write")
			assert.ErrorIs(t, replica.watch("", precious).end(), qs.ErrGap)
		})
	}
}

func TestAResyncThatFailsLeavesNoPermissionBehind(t *testing.T) {
	root, foreign := newRoot(t), newRoot(t)
	replica := newReplica(t, root)
	replica.reach(root.put("k", "precious"))
	root.unplug()
	require.Error(t, replica.Resync(within(t, heartbeat)))
	root.serving.Store(foreign.Store)
	_ = replica.awaitErr("it has database")
	assert.Equal(t, "precious", replica.get("k"))
}

func TestARootThatCrashesHasEveryWriteThatItAcknowledged(t *testing.T) {
	root, crashed := newRoot(t), t.TempDir()
	// A copy that is made before the file has the write is what a crash would leave.
	eventually(t, func() bool {
		key := fmt.Sprint(root.Position().Sequence)
		root.settle()
		pos := root.put(key, "acknowledged")
		require.NoError(t, os.RemoveAll(crashed))
		require.NoError(t, os.CopyFS(crashed, os.DirFS(root.dir)))
		return uint64(root.Stats().Keys) < pos.Sequence
	})
	reopened, err := qs.Open(crashed, root.opts)
	require.NoError(t, err)
	defer reopened.Close()
	assert.Equal(t, root.Position(), reopened.Position())
	value, err := reopened.Get(t.Context(), fmt.Sprint(root.Position().Sequence-1))
	assert.NoError(t, err)
	assert.Equal(t, "acknowledged", string(value))
}
