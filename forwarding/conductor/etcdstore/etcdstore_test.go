package etcdstore_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/foreshore-go/foreshore/forwarding"
	"github.com/foreshore-go/foreshore/forwarding/conductor"
	"github.com/foreshore-go/foreshore/forwarding/conductor/etcdstore"
	"github.com/foreshore-go/foreshore/internal/testlab"
)

func start(t *testing.T) (*testlab.Etcd, *clientv3.Client, *etcdstore.Store) {
	testlab.Program(t, "etcd")
	server, err := testlab.StartEtcd(t.TempDir())
	require.NoError(t, err)
	t.Cleanup(server.Kill)
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{server.URL}, Logger: zap.NewNop()})
	require.NoError(t, err)
	t.Cleanup(func() { client.Close() })
	store, err := etcdstore.New(etcdstore.Options{Client: client, Lease: 2 * time.Second})
	require.NoError(t, err)
	return server, client, store
}

func entry(key, value string) conductor.Entry { return conductor.Entry{Key: key, Value: []byte(value)} }

func next[T any](t *testing.T, c <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-c:
	case <-time.After(30 * time.Second):
		t.Fatal("nothing came")
	}
	return value
}

func watch(t *testing.T, store conductor.Store, prefix string) (batches chan map[string]string, ended chan error) {
	batches, ended = make(chan map[string]string, 10), make(chan error, 1)
	go func() {
		ended <- store.Watch(t.Context(), prefix, func(entries []conductor.Entry) {
			batch := map[string]string{}
			for _, e := range entries {
				batch[e.Key] = string(e.Value)
			}
			batches <- batch
		})
	}()
	return batches, ended
}

type leader struct {
	ctx    context.Context
	put    conductor.PutFunc
	resign context.CancelFunc
}

// stand returns a channel that gets the leader once it is elected. It goes on leading after its term, as a paused one would.
func stand(t *testing.T, store conductor.Store) chan leader {
	elected := make(chan leader, 1)
	ctx, resign := context.WithCancel(t.Context())
	go store.Lead(ctx, func(term context.Context, put conductor.PutFunc) error { //nolint:errcheck // the test sees no leader
		elected <- leader{term, put, resign}
		<-ctx.Done()
		return nil
	})
	return elected
}

func TestBothStoresKeepTheContract(t *testing.T) {
	_, _, etcd := start(t)
	for name, store := range map[string]conductor.Store{"etcd": etcd, "memory": &conductor.MemoryStore{}} {
		t.Run(name, func(t *testing.T) {
			none, _ := watch(t, store, "none/")
			assert.Empty(t, next(t, none))
			require.NoError(t, store.Put(t.Context(), entry("a/1", "one"), entry("a/2", "two"), entry("b/1", "other")))
			require.NoError(t, store.Put(t.Context(), entry("a/2", "")))
			batches, _ := watch(t, store, "a/")
			assert.Equal(t, map[string]string{"a/1": "one"}, next(t, batches))

			first := next(t, stand(t, store))
			standby := stand(t, store)
			largest := string(make([]byte, 4*forwarding.MaxBuckets+200_000))
			require.NoError(t, first.put(t.Context(), entry("a/1", ""), entry("a/3", largest)))
			assert.True(t, assert.ObjectsAreEqual(map[string]string{"a/1": "", "a/3": largest}, next(t, batches)), "one write is one batch")
			assert.Never(t, func() bool { return len(standby) > 0 }, 300*time.Millisecond, 10*time.Millisecond)

			first.resign()
			second := next(t, standby)
			require.ErrorIs(t, first.put(t.Context(), entry("a/1", "stale")), conductor.ErrDeposed)
			require.NoError(t, second.put(t.Context(), entry("a/1", "fresh")))
			assert.Equal(t, map[string]string{"a/1": "fresh"}, next(t, batches))
		})
	}
}

func TestALeaderWhoseLeaseHasExpiredCannotPublish(t *testing.T) {
	_, client, store := start(t)
	first := next(t, stand(t, store))
	leases, err := client.Leases(t.Context())
	require.NoError(t, err)
	require.Len(t, leases.Leases, 1)
	_, err = client.Revoke(t.Context(), leases.Leases[0].ID)
	require.NoError(t, err)
	require.ErrorIs(t, first.put(t.Context(), entry("tables", "stale")), conductor.ErrDeposed, "even with nobody else elected")

	second := next(t, stand(t, store))
	require.NoError(t, second.put(t.Context(), entry("tables", "fresh")))
	require.ErrorIs(t, first.put(t.Context(), entry("tables", "stale")), conductor.ErrDeposed)
	batches, _ := watch(t, store, "")
	assert.Equal(t, map[string]string{"tables": "fresh"}, next(t, batches))
	next(t, first.ctx.Done())
}

func TestNothingWaitsInSilenceWhenEtcdDies(t *testing.T) {
	server, _, store := start(t)
	first := next(t, stand(t, store))
	standby := make(chan error, 1)
	go func() { standby <- store.Lead(t.Context(), nil) }()
	batches, ended := watch(t, store, "")
	next(t, batches)
	server.Kill()
	require.Error(t, next(t, ended))
	require.Error(t, next(t, standby))
	next(t, first.ctx.Done())
}

func TestTheExampleRuns(t *testing.T) {
	server, _, _ := start(t)
	t.Setenv("ETCD_URL", server.URL)
	assert.Equal(t, "lisbon-1 leads\n", testlab.Printed(t, Example))
}
