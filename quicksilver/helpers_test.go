package quicksilver_test

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/foreshore-go/foreshore/quicksilver"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	token     = "a token that is long enough"
	heartbeat = 40 * time.Millisecond
	smallest  = 4 << 20
)

// node is a store behind a server, whose address outlasts a restart.
type node struct {
	*quicksilver.Store
	t       *testing.T
	dir     string
	opts    quicksilver.Options
	server  *httptest.Server
	serving atomic.Pointer[quicksilver.Store]
}

func start(t *testing.T, opts quicksilver.Options, upstreams ...*node) *node {
	opts.Token, opts.Heartbeat, opts.DiskBytes = token, heartbeat, cmp.Or(opts.DiskBytes, 256<<20)
	for _, upstream := range upstreams {
		opts.Upstreams = append(opts.Upstreams, upstream.server.URL)
	}
	n := &node{t: t, dir: t.TempDir(), opts: opts}
	n.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if store := n.serving.Load(); store != nil {
			store.Handler().ServeHTTP(w, r)
		} else {
			http.Error(w, "cut off", http.StatusBadGateway)
		}
	}))
	t.Cleanup(func() {
		require.NoError(t, n.Close())
		n.server.Close()
	})
	n.open()
	return n
}

func newRoot(t *testing.T) *node { return start(t, quicksilver.Options{}) }

func newReplica(t *testing.T, upstreams ...*node) *node {
	return start(t, quicksilver.Options{}, upstreams...)
}

func (n *node) open() {
	store, err := quicksilver.Open(n.dir, n.opts)
	require.NoError(n.t, err)
	n.Store = store
	n.plugIn()
}

func (n *node) stop() { require.NoError(n.t, n.Close()) }

func (n *node) restart() {
	n.stop()
	n.open()
}

// unplug cuts it off from its followers.
func (n *node) unplug() {
	n.serving.Store(nil)
	n.server.CloseClientConnections()
	eventually(n.t, func() bool { return n.Stats().Followers == 0 })
}

func (n *node) plugIn() { n.serving.Store(n.Store) }

func (n *node) write(ops ...quicksilver.Op) quicksilver.Position {
	n.t.Helper()
	pos, err := n.Write(bounded(n.t), ops...)
	require.NoError(n.t, err)
	return pos
}

func (n *node) put(key, value string) quicksilver.Position {
	n.t.Helper()
	return n.write(quicksilver.Put(key, []byte(value)))
}

func (n *node) reach(pos quicksilver.Position) {
	n.t.Helper()
	require.NoError(n.t, n.WaitFor(bounded(n.t), pos))
}

func (n *node) get(key string) string {
	n.t.Helper()
	value, err := n.Get(n.t.Context(), key)
	require.NoError(n.t, err)
	return string(value)
}

func (n *node) getErr(key string) error {
	_, err := n.Get(n.t.Context(), key)
	return err
}

func (n *node) all() map[string]string {
	n.t.Helper()
	items := map[string]string{}
	for item, err := range n.Scan(n.t.Context(), "") {
		require.NoError(n.t, err)
		items[item.Key] = string(item.Value)
	}
	return items
}

// settle waits until the file has everything.
func (n *node) settle() {
	require.NoError(n.t, n.Release())
	require.NoError(n.t, n.Reclaim())
}

func (n *node) backup() *bytes.Buffer {
	var out bytes.Buffer
	_, err := n.Backup(n.t.Context(), &out)
	require.NoError(n.t, err)
	return &out
}

// fill writes more than the smallest memory takes: ballastKeys values that ballast predicts.
func (n *node) fill() (pos quicksilver.Position) {
	for from := 0; from < ballastKeys; from += 1000 {
		var ops []quicksilver.Op
		for i := from; i < from+1000; i++ {
			key, value := ballast(i)
			ops = append(ops, quicksilver.Put(key, []byte(value)))
		}
		pos = n.write(ops...)
	}
	return pos
}

const ballastKeys = 6000

func ballast(i int) (key, value string) {
	return fmt.Sprintf("ballast-%05d", i), fmt.Sprintf("value-%05d%1000s", i, "")
}

// damage changes the last byte of every copy of text in a file, in place. A digit falls, and a letter may rise.
func (n *node) damage(name, text string) {
	path := filepath.Join(n.dir, name)
	data, err := os.ReadFile(path)
	require.NoError(n.t, err)
	require.True(n.t, bytes.Contains(data, []byte(text)))
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	require.NoError(n.t, err)
	defer file.Close()
	for at := 0; bytes.Contains(data[at:], []byte(text)); {
		at += bytes.Index(data[at:], []byte(text)) + len(text)
		_, err := file.WriteAt([]byte{data[at-1] ^ 0x10}, int64(at-1))
		require.NoError(n.t, err)
	}
}

func bounded(t *testing.T) context.Context { return within(t, 30*time.Second) }

func within(t *testing.T, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	t.Cleanup(cancel)
	return ctx
}

func eventually(t *testing.T, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, 30*time.Second, 2*time.Millisecond)
}
