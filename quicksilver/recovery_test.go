package quicksilver_test

import (
	"bytes"
	"errors"
	"io"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	qs "github.com/foreshore-go/foreshore/quicksilver"
)

func TestAfterARestoreReplicasResynchronise(t *testing.T) {
	for _, name := range []string{"in place", "on a new machine", "for the second time"} {
		t.Run(name, func(t *testing.T) {
			root := newRoot(t)
			middle := newReplica(t, root)
			leaf := newReplica(t, middle)
			kept := root.put("k", "kept")
			leaf.reach(kept)
			backup := leaf.backup().Bytes()
			if name == "for the second time" {
				_, err := root.Restore(t.Context(), bytes.NewReader(backup))
				require.NoError(t, err)
			}
			root.put("k", "lost")
			lost := root.put("extra", "lost")
			leaf.reach(lost)
			if name != "in place" {
				root.stop()
				root.dir = t.TempDir()
				root.open()
			}
			start, err := root.Restore(t.Context(), bytes.NewReader(backup))
			require.NoError(t, err)
			assert.Greater(t, start.Epoch, lost.Epoch)
			assert.Equal(t, kept.Sequence+1, start.Sequence)
			assert.FileExists(t, filepath.Join(root.dir, "replaced.db"))

			leaf.reach(start)
			assert.Equal(t, map[string]string{"k": "kept"}, leaf.all())
			assert.ErrorIs(t, leaf.getErr("extra"), qs.ErrNotFound)
			assert.NoError(t, leaf.WaitFor(t.Context(), kept))
			assert.ErrorIs(t, leaf.WaitFor(t.Context(), lost), qs.ErrLost)
			leaf.reach(root.write(qs.Put("k", nil), qs.Replicated(2)))
		})
	}
}

func TestABadBackupChangesNothing(t *testing.T) {
	root := newRoot(t)
	root.put("k", "old")
	good := root.backup().Bytes()
	pos := root.put("k", "new")
	for i := range good {
		flipped := bytes.Clone(good)
		flipped[i] ^= 2
		for _, bad := range [][]byte{good[:i], flipped} {
			_, err := root.Restore(t.Context(), bytes.NewReader(bad))
			if i == 8 && len(bad) > i {
				require.ErrorContains(t, err, "version 3")
			} else {
				require.ErrorIs(t, err, qs.ErrCorrupt, i)
			}
		}
	}
	assert.Equal(t, pos, root.Position())
	assert.NoFileExists(t, filepath.Join(root.dir, "incoming.db"))
	root.put("k", "newer")

	_, err := newReplica(t, root).Restore(t.Context(), bytes.NewReader(good))
	assert.ErrorIs(t, err, qs.ErrNotRoot)
}

func (n *node) awaitFence() {
	n.t.Helper()
	eventually(n.t, func() bool { return errors.Is(n.Stats().Err, qs.ErrFenced) })
	_, err := n.Write(n.t.Context(), qs.Put("k", nil))
	assert.ErrorIs(n.t, err, qs.ErrFenced)
}

func TestPromotionKeepsWhatTheReplicaHadAndFencesTheOldRoot(t *testing.T) {
	old, relay := newRoot(t), newRoot(t)
	relay.serving.Store(old.Store)
	heir := newReplica(t, relay)
	behind, ahead := newReplica(t, heir), newReplica(t, old, heir)
	kept := old.put("k", "kept")
	behind.reach(kept)
	relay.unplug()
	eventually(t, func() bool { return heir.Stats().Upstream == "" })
	lost := old.put("k", "lost")
	ahead.reach(lost)

	start, err := heir.Promote(t.Context())
	require.NoError(t, err)
	pos := heir.write(qs.Put("new", nil), qs.Replicated(2))
	assert.Zero(t, pos.Compare(qs.Position{Epoch: start.Epoch, Sequence: kept.Sequence + 2}))
	for _, n := range []*node{heir, behind, ahead} {
		n.reach(pos)
		assert.Equal(t, map[string]string{"k": "kept", "new": ""}, n.all())
		assert.ErrorIs(t, n.WaitFor(t.Context(), lost), qs.ErrLost)
	}
	assert.EqualValues(t, 1, behind.Stats().Bootstraps, "it follows the log into the new epoch")

	// The heir cannot reach it, but a replica can.
	old.awaitFence()
	ahead.stop()
	old.restart()
	old.awaitFence()
	assert.Equal(t, "lost", old.get("k"))

	heir.stop()
	_, err = qs.Open(heir.dir, heir.opts)
	assert.ErrorIs(t, err, qs.ErrWrongRole)
	heir.opts.Upstreams = nil
	heir.open()
	behind.reach(heir.put("k", "again"))
}

func TestThePromotedReplicaItselfFencesTheOldRootWhenItReturns(t *testing.T) {
	old := newRoot(t)
	heir := newReplica(t, old)
	heir.reach(old.put("k", "v"))
	old.stop()
	start, err := heir.Promote(t.Context())
	require.NoError(t, err)
	heir.opts.Upstreams = nil
	heir.restart()
	old.open()
	old.awaitFence()
	assert.ErrorIs(t, newReplica(t, old).awaitErr("no upstream has its epoch"), qs.ErrFenced)

	heir.stop()
	again, err := old.Promote(t.Context())
	require.NoError(t, err)
	assert.Greater(t, again.Epoch, start.Epoch)
	old.put("k", "the fence is lifted")
}

func TestARestoreThatWaitsForItsInputHoldsUpNothing(t *testing.T) {
	root := newRoot(t)
	backup := root.backup().Bytes()
	r, w := io.Pipe()
	failure := make(chan error)
	go func() {
		_, err := root.Restore(t.Context(), r)
		failure <- err
	}()
	_, err := w.Write(backup[:20])
	require.NoError(t, err)
	root.put("k", "kept")
	root.stop()
	_, err = w.Write(backup[20:])
	require.NoError(t, err)
	assert.ErrorIs(t, <-failure, qs.ErrClosed)
	root.open()
	assert.Equal(t, "kept", root.get("k"))
}
