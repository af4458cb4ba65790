package quicksilver_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	qs "github.com/foreshore-go/foreshore/quicksilver"
)

func (n *node) awaitUpstream(upstream *node) {
	n.t.Helper()
	eventually(n.t, func() bool { return n.Stats().Upstream == upstream.server.URL })
}

func (n *node) awaitErr(text string) error {
	n.t.Helper()
	var err error
	eventually(n.t, func() bool {
		err = n.Stats().Err
		return err != nil && strings.Contains(err.Error(), text)
	})
	return err
}

func TestAReplicaWithNoDataDoesNotSayThatAKeyIsAbsent(t *testing.T) {
	root := newRoot(t)
	root.unplug()
	replica := newReplica(t, root)
	assert.ErrorIs(t, replica.getErr("k"), qs.ErrUnavailable)
	assert.Greater(t, replica.Stats().Staleness, 100*365*24*time.Hour)
	_, err := replica.Promote(t.Context())
	assert.ErrorIs(t, err, qs.ErrUnavailable)
	root.plugIn()
	replica.reach(qs.Position{})
	assert.ErrorIs(t, replica.getErr("k"), qs.ErrNotFound)
}

func TestCutOffAReplicaServesAndSaysHowStaleItIs(t *testing.T) {
	root := newRoot(t)
	middle := newReplica(t, root)
	leaf := newReplica(t, middle)
	leaf.reach(root.put("k", "v"))
	eventually(t, func() bool { return leaf.Stats().Staleness < 3*heartbeat })
	assert.Zero(t, root.Stats().Staleness)
	assert.NoError(t, leaf.Stats().Err)

	root.unplug()
	cut := time.Now()
	// The leaf's own upstream is well, and only passes the staleness on.
	eventually(t, func() bool { return leaf.Stats().Staleness > 10*heartbeat })
	assert.ErrorContains(t, middle.Stats().Err, "cut off")

	middle.unplug()
	leaf.restart()
	assert.Equal(t, "v", leaf.get("k"))
	assert.InDelta(t, time.Since(cut), leaf.Stats().Staleness, float64(2*time.Second))
	assert.Greater(t, leaf.Stats().Staleness, 10*heartbeat)
}

func TestAReplicaCatchesUpFromTheLogOrElseFromASnapshot(t *testing.T) {
	for name, c := range map[string]struct {
		root       qs.Options
		bootstraps uint64
	}{
		"the log reaches": {qs.Options{}, 0},
		"trimmed by size": {qs.Options{LogBytes: 1 << 20}, 1},
		"trimmed by age":  {qs.Options{LogAge: time.Millisecond}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			root := start(t, c.root)
			replica := newReplica(t, root)
			replica.reach(root.put("gone", "v"))
			replica.stop()
			root.write(qs.Delete("gone"))
			pos := root.fill()
			if c.bootstraps > 0 {
				eventually(t, func() bool { return root.Stats().LogStart.Sequence > 2 })
			}
			root.restart() // so that the entries come from its disk
			replica.open()
			replica.reach(pos)
			replica.reach(root.put("after", "v"))
			assert.Equal(t, root.all(), replica.all())
			assert.Equal(t, c.bootstraps, replica.Stats().Bootstraps)
		})
	}
}

func TestAnIdleLogIsTrimmedToo(t *testing.T) {
	root := start(t, qs.Options{LogAge: heartbeat})
	pos := root.put("k", "v")
	eventually(t, func() bool { return root.Stats().LogStart == pos })
	assert.Zero(t, root.Stats().LogBytes)
}

func TestAReplicaFailsOverNeverGoesBackAndReturns(t *testing.T) {
	root, relay := newRoot(t), newRoot(t)
	relay.serving.Store(root.Store) // a second way to the root, which can be cut alone
	best, lagging := newReplica(t, root), newReplica(t, relay)
	leaf := newReplica(t, best, lagging)
	lagging.reach(root.put("k", "old"))
	relay.unplug()
	eventually(t, func() bool { return lagging.Stats().Upstream == "" })
	leaf.reach(root.put("k", "new"))
	leaf.awaitUpstream(best)

	best.unplug()
	_ = leaf.awaitErr("behind this replica")
	assert.Equal(t, "new", leaf.get("k"))

	relay.serving.Store(root.Store)
	leaf.reach(root.put("k", "newer"))
	leaf.awaitUpstream(lagging)
	best.plugIn()
	leaf.awaitUpstream(best)
}

func TestAReplicaLeavesAnUpstreamThatIsItselfCutOff(t *testing.T) {
	root, relay := newRoot(t), newRoot(t)
	relay.serving.Store(root.Store)
	middle := newReplica(t, relay)
	leaf := newReplica(t, middle, root)
	leaf.awaitUpstream(middle)
	relay.unplug()
	eventually(t, func() bool { return middle.Stats().Upstream == "" })
	leaf.reach(root.put("k", "v"))
	leaf.awaitUpstream(root)
}

func TestTwoReplicasThatPreferEachOtherStillFollowTheRoot(t *testing.T) {
	root := newRoot(t)
	a := newReplica(t, root)
	b := newReplica(t, a, root)
	b.awaitUpstream(a)
	require.NoError(t, a.SetUpstreams([]string{b.server.URL, root.server.URL}))
	for deadline := time.Now().Add(15 * heartbeat); time.Now().Before(deadline); {
		b.reach(root.put("k", "v"))
		require.False(t, a.Stats().Upstream == b.server.URL && b.Stats().Upstream == a.server.URL)
	}
}

func TestASilentUpstreamIsLeft(t *testing.T) {
	root := newRoot(t)
	silent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	}))
	t.Cleanup(silent.Close)
	start(t, qs.Options{Upstreams: []string{silent.URL}}, root).reach(root.put("k", "v"))
}

// stalling is a transport whose bodies stop being read after their first bytes.
type stalling struct{ http.Transport }

type stalledBody struct {
	io.ReadCloser
	ctx   context.Context
	reads int
}

func (s *stalling) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := s.Transport.RoundTrip(r.WithContext(context.WithoutCancel(r.Context())))
	if err == nil {
		response.Body = &stalledBody{ReadCloser: response.Body, ctx: r.Context()}
	}
	return response, err
}

func (b *stalledBody) Read(p []byte) (int, error) {
	if b.reads++; b.reads > 1 {
		<-b.ctx.Done()
		return 0, b.ctx.Err()
	}
	return b.ReadCloser.Read(p)
}

func TestAStalledFollowerHoldsNobodyUp(t *testing.T) {
	root := start(t, qs.Options{MemoryBytes: smallest})
	quick := newReplica(t, root)
	quick.awaitUpstream(root)
	stalled, err := qs.Open(t.TempDir(), qs.Options{Token: token, Upstreams: []string{root.server.URL}, Transport: &stalling{}, Heartbeat: time.Minute})
	require.NoError(t, err)
	defer stalled.Close()
	eventually(t, func() bool { return root.Stats().Followers == 2 })
	for range 4 { // more than the sockets' buffers take
		quick.reach(root.fill())
	}
	eventually(t, func() bool { return root.Stats().MemoryBytes <= smallest })
	require.NoError(t, root.Release())
	require.Eventually(t, func() bool { return root.Stats().Followers == 0 }, 10*time.Second, time.Millisecond)
}

func TestOnlyHoldersOfATokenAreFed(t *testing.T) {
	root := start(t, qs.Options{OtherTokens: []string{"the next token to be used"}})
	pos := root.put("k", "secret")
	for token, isFed := range map[string]bool{"the next token to be used": true, "a token that is not known": false} {
		replica, err := qs.Open(t.TempDir(), qs.Options{Token: token, Upstreams: []string{root.server.URL}})
		require.NoError(t, err)
		if isFed {
			assert.NoError(t, replica.WaitFor(bounded(t), pos))
		} else {
			eventually(t, func() bool { return strings.Contains(replica.Stats().Err.Error(), "403") })
			assert.Zero(t, replica.Position())
		}
		require.NoError(t, replica.Close())
	}

	open, err := qs.Open(t.TempDir(), qs.Options{})
	require.NoError(t, err)
	defer open.Close()
	root.serving.Store(open)
	_ = newReplica(t, root).awaitErr("403")
}

func TestStreamsWorkOverHTTP2AndAtAnyRoute(t *testing.T) {
	root, routes := newRoot(t), http.NewServeMux()
	routes.Handle("/exact", root.Handler())
	routes.Handle("/tree/", root.Handler())
	server := httptest.NewUnstartedServer(routes)
	server.EnableHTTP2, server.Config.WriteTimeout, server.Config.ReadTimeout = true, 5*heartbeat, 5*heartbeat
	server.StartTLS()
	t.Cleanup(server.Close)
	for _, path := range []string{"/exact", "/tree/"} {
		replica := start(t, qs.Options{Upstreams: []string{server.URL + path}, Transport: server.Client().Transport})
		for i, deadline := 0, time.Now().Add(7*heartbeat); time.Now().Before(deadline); i++ {
			replica.reach(root.write(qs.Put("k", fmt.Append(nil, i)), qs.Replicated(1)))
		}
	}
}

func TestStreamsDoNotKeepAServerFromShuttingDown(t *testing.T) {
	root := newRoot(t)
	newReplica(t, root).awaitUpstream(root)
	assert.NoError(t, root.server.Config.Shutdown(within(t, 10*time.Second)))
}
