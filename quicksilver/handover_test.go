package quicksilver_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	qs "github.com/foreshore-go/foreshore/quicksilver"
)

func TestARootServesWhileReleasedAndTakesBackWhatItsSuccessorWrote(t *testing.T) {
	root := newRoot(t)
	replica := newReplica(t, root)
	first := root.put("k", "old")
	replica.reach(first)
	w := root.watch("", qs.Position{})
	require.Equal(t, first, w.next().Position)

	require.NoError(t, root.Release())
	successor, err := qs.Open(root.dir, root.opts)
	require.NoError(t, err)
	root.serving.Store(successor)
	second, err := successor.Write(bounded(t), qs.Put("k", []byte("new")), qs.Replicated(1))
	require.NoError(t, err)

	assert.Equal(t, "old", root.get("k"))
	assert.ErrorIs(t, root.getErr("absent"), qs.ErrNotFound)
	_, err = root.Write(t.Context(), qs.Delete("k"))
	assert.ErrorIs(t, err, qs.ErrUnavailable)
	_, err = root.Snapshot()
	assert.ErrorIs(t, err, qs.ErrUnavailable)
	assert.ErrorIs(t, root.Reclaim(), qs.ErrLocked)

	require.NoError(t, successor.Close())
	require.NoError(t, root.Reclaim())
	root.plugIn()
	assert.Equal(t, "new", root.get("k"))
	assert.Equal(t, second, w.next().Position)
	replica.reach(root.put("k", "newer"))
	assert.NoError(t, root.Stats().Err)
}

func TestAReleasedReplicaHandsOverAllThatItShowed(t *testing.T) {
	root := newRoot(t)
	replica := start(t, qs.Options{MemoryBytes: smallest}, root)
	replica.reach(root.fill())
	pos := root.put("k", "unsaved")
	replica.reach(pos)
	require.NoError(t, replica.Release())
	root.unplug()

	served := 0
	for i := range ballastKeys {
		key, want := ballast(i)
		if got, err := replica.Get(t.Context(), key); err == nil {
			require.Equal(t, want, string(got))
			served++
		} else {
			require.ErrorIs(t, err, qs.ErrUnavailable, "never a false absence")
		}
	}
	assert.InDelta(t, ballastKeys/2, served, ballastKeys/4)

	successor, err := qs.Open(replica.dir, replica.opts)
	require.NoError(t, err)
	assert.Equal(t, pos, successor.Position())
	require.NoError(t, successor.Close())
	require.NoError(t, replica.Reclaim())
	root.plugIn()
	replica.reach(root.put("k", "after"))
}

func TestAReplicaDoesNotGoBackToAFileThatItsSuccessorSpoilt(t *testing.T) {
	for _, name := range []string{"older", "damaged"} {
		t.Run(name, func(t *testing.T) {
			root := newRoot(t)
			replica := newReplica(t, root)
			root.write(qs.Put("k", []byte("old")), qs.Replicated(1))
			path := filepath.Join(replica.dir, "data.db")
			require.NoError(t, replica.Release())
			older, err := os.ReadFile(path)
			require.NoError(t, err)
			require.NoError(t, replica.Reclaim())
			replica.reach(root.put("k", "precious"))
			root.unplug()
			require.NoError(t, replica.Release())
			if name == "older" {
				require.NoError(t, os.WriteFile(path, older, 0o600))
			} else {
				replica.damage("data.db", "precious")
			}
			require.NoError(t, replica.Reclaim())
			assert.Equal(t, "precious", replica.get("k"))
			root.plugIn()
			root.write(qs.Put("more", nil), qs.Replicated(1))
			assert.Equal(t, root.all(), replica.all())
		})
	}
}
