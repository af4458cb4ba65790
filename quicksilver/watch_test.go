package quicksilver_test

import (
	"context"
	"fmt"
	"iter"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	qs "github.com/foreshore-go/foreshore/quicksilver"
)

type watcher struct {
	t    *testing.T
	pull func() (qs.Batch, error, bool)
}

func (n *node) watch(prefix string, after qs.Position) watcher {
	pull, stop := iter.Pull2(n.Watch(bounded(n.t), prefix, after))
	n.t.Cleanup(stop)
	return watcher{n.t, pull}
}

func (w watcher) next() qs.Batch {
	w.t.Helper()
	batch, err, _ := w.pull()
	require.NoError(w.t, err)
	return batch
}

func (w watcher) end() error {
	_, err, _ := w.pull()
	return err
}

func TestAWatchYieldsItsPrefixAndResumesAfterARestart(t *testing.T) {
	root := newRoot(t)
	first := root.write(qs.Put("site/b", []byte("1")), qs.Put("other", nil), qs.Delete("site/a"), qs.Put("sitf", nil))
	root.put("other", "2")
	third := root.put("site/c", "")
	w := root.watch("site/", qs.Position{})
	batch := w.next()
	assert.Equal(t, first, batch.Position)
	assert.WithinDuration(t, time.Now(), batch.Time, time.Minute)
	assert.Equal(t, []qs.Change{{Key: "site/a", Deleted: true}, {Key: "site/b", Value: []byte("1")}}, batch.Changes)
	assert.Equal(t, third, w.next().Position)
	root.restart()
	assert.ErrorIs(t, w.end(), qs.ErrClosed)
	assert.Equal(t, third, root.watch("site/", first).next().Position)
}

func TestAWatchWaitsForAPositionThatTheReplicaHasNotReached(t *testing.T) {
	root := newRoot(t)
	replica := newReplica(t, root)
	replica.reach(root.put("k", "0"))
	root.unplug()
	after, want := root.put("k", "1"), root.put("k", "2")
	for _, err := range replica.Watch(within(t, heartbeat), "", after) {
		assert.ErrorIs(t, err, context.DeadlineExceeded)
	}
	root.plugIn()
	assert.Equal(t, want, replica.watch("", after).next().Position)
}

func TestASlowWatcherGetsEveryChangeOrAnError(t *testing.T) {
	for name, logBytes := range map[string]int64{"the log reaches": 0, "the log is trimmed": 100 << 10} {
		t.Run(name, func(t *testing.T) {
			root := start(t, qs.Options{MemoryBytes: smallest, LogBytes: logBytes})
			root.put("k", "first")
			w := root.watch("", qs.Position{})
			last := w.next().Position
			// Far more than memory keeps, while the watcher takes nothing.
			for i := range 200 {
				root.put("k", fmt.Sprintf("%10000d", i))
			}
			if logBytes > 0 {
				root.settle()
				eventually(t, func() bool { return root.Stats().LogBytes <= logBytes })
				assert.ErrorIs(t, w.end(), qs.ErrGap)
				assert.ErrorIs(t, root.watch("", last).end(), qs.ErrGap)
				last = root.Stats().LogStart
				w = root.watch("", last)
			}
			for last != root.Position() {
				batch := w.next()
				require.Equal(t, last.Sequence+1, batch.Position.Sequence)
				require.Equal(t, fmt.Sprintf("%10000d", last.Sequence-1), string(batch.Changes[0].Value))
				last = batch.Position
			}
		})
	}
}

func TestAWatchEndsWhenItsHistoryIsReplaced(t *testing.T) {
	root := newRoot(t)
	kept := root.put("k", "kept")
	backup := root.backup()
	lost := root.put("k", "lost")
	w := root.watch("", kept)
	require.Equal(t, lost, w.next().Position)

	_, err := root.Restore(t.Context(), backup)
	require.NoError(t, err)
	next := root.put("k", "new") // the sequence has passed the watcher's again
	assert.ErrorIs(t, w.end(), qs.ErrGap)
	assert.ErrorIs(t, root.watch("", lost).end(), qs.ErrGap)
	assert.Equal(t, next, root.watch("", kept).next().Position)
}
