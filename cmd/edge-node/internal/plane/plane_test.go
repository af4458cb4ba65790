package plane

import (
	"cmp"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/authdns"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/caching"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/cluster"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/datadir"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/edgecode"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/origin"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/seal"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/site"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/version"
	"github.com/foreshore-go/foreshore/quicksilver"
	"github.com/foreshore-go/foreshore/rollout"
	"github.com/foreshore-go/foreshore/workers"
)

func TestMain(m *testing.M) {
	workers.RunIfChild()
	m.Run()
}

// bench is a node alone, without listeners.
type bench struct {
	*Plane
	t      *testing.T
	dir    string
	origin string
	dns    *authdns.Server
	host   *edgecode.Host
	name   string // in place of the machine's
}

func newBench(t *testing.T) *bench {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Host == "broken" {
			w.WriteHeader(http.StatusInternalServerError)
		}
		_, _ = io.WriteString(w, r.Host)
	}))
	t.Cleanup(server.Close)
	return &bench{t: t, dir: t.TempDir(), origin: server.URL}
}

// site is answered with says.
func (b *bench) site(name, says, more string) string {
	return fmt.Sprintf("- {name: %s, hosts: [%[1]s.example], origins: [{url: %q, host_header: %s}], %s}\n", name, b.origin, says, more)
}

func (b *bench) load(sites string) config.Config {
	path := filepath.Join(b.dir, "edge.yaml")
	require.NoError(b.t, os.WriteFile(path, []byte("version: 1\nsites:\n"+sites), 0o600))
	c, err := config.LoadSites(path)
	require.NoError(b.t, err)
	return c.WithDefaults()
}

func (b *bench) start(sites string) {
	if b.Plane != nil {
		b.Close()
		b.opts.Dir.Close()
	}
	c, log := b.load(sites), slog.New(slog.DiscardHandler)
	c.Node.Probation, c.Node.Name = 15*time.Second, cmp.Or(b.name, c.Node.Name)
	dir, err := datadir.Open(filepath.Join(b.dir, "state"))
	require.NoError(b.t, err)
	cache, err := caching.Open(caching.Options{Node: c.Node, Logger: log})
	require.NoError(b.t, err)
	pool := origin.NewPool(origin.PoolOptions{})
	b.host = edgecode.NewHost(edgecode.Options{Node: &c.Node, RequestID: site.RequestID, Logger: log})
	router, err := site.NewRouter(site.Options{Node: c.Node, Pool: pool, Cache: cache.Cache(), Workers: b.host, LoopID: "test", Logger: log})
	require.NoError(b.t, err)
	b.Plane, err = Open(Options{Config: c, Dir: dir, Router: router, DNS: b.dns, Cache: cache, Logger: log})
	require.NoError(b.t, err)
	for _, closePart := range []func(){dir.Close, pool.Close, b.host.Close, cache.Close, b.Close} {
		b.t.Cleanup(closePart)
	}
}

func (b *bench) root() *root {
	r, err := b.currentRoot()
	require.NoError(b.t, err)
	return r
}

func (b *bench) apply(sites string) error {
	r := b.root()
	base, current, err := r.stable()
	require.NoError(b.t, err)
	change, err := version.ChangeTo(b.load(sites).Bundle, base, current)
	require.NoError(b.t, err)
	started, err := r.apply(b.t.Context(), Apply{Change: change}, func(string) {})
	if err != nil {
		return err
	}
	return r.await(b.t.Context(), started.ID, func(string) {})
}

func (b *bench) get(name string) string {
	w := httptest.NewRecorder()
	b.opts.Router.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "http://"+name+".example/", nil))
	first, _, _ := strings.Cut(w.Body.String(), "\n")
	return first
}

// needsDatabase passes every check but that of a node with no mmdb file.
const needsDatabase = `waf: {rules: [{id: r, action: block, expression: 'ip.src.country eq "PT"'}]}`

func TestChangingOneSiteBuildsOnlyThatSite(t *testing.T) {
	const rules = "waf: {rules: [{id: r, action: block, expression: ssl}]}"
	b := newBench(t)
	b.start(b.site("a", "one", rules) + b.site("b", "one", rules))
	assert.Equal(t, "one", b.get("b"))
	before := b.opts.Router.Current()
	require.NoError(t, b.apply(b.site("a", "one", rules)+b.site("b", "two", rules)))
	after := b.opts.Router.Current()
	assert.True(t, before.Site("a") == after.Site("a"))
	assert.True(t, before.Site("b").Config().WAF == after.Site("b").Config().WAF, "nor are its rules compiled again")
	assert.Equal(t, "two", b.get("b"))
	assert.EqualValues(t, 2, after.Site("b").Health().Requests, "its counters go on")
}

func TestOneSitesFaultDoesNotReachAnother(t *testing.T) {
	b := newBench(t)
	good := b.site("a", "one", "") + b.site("b", "one", "")
	b.start(good)
	bad := b.site("a", "two", "") + b.site("b", "two", needsDatabase) + b.site("c", "two", needsDatabase)
	assert.ErrorContains(t, b.apply(bad), "site b")
	assert.Equal(t, []string{"one", "one"}, []string{b.get("a"), b.get("b")})

	// As a stable version, which is how a node that was away meets it, all the rest must be served.
	rejected := b.root().controller.History()[0].Version.ID
	assert.ErrorContains(t, b.root().rollBack(t.Context(), Rollback{Version: rejected, Reason: "test"}, func(string) {}), "site b")
	assert.Equal(t, []string{"two", "one", "503 Service Unavailable"}, []string{b.get("a"), b.get("b"), b.get("c")})
	b.start(good)
	assert.Equal(t, []string{"two", "503 Service Unavailable"}, []string{b.get("a"), b.get("b")})
}

func TestARootWithADamagedStoreServesItsFileAndCanBeRestored(t *testing.T) {
	b := newBench(t)
	file := b.site("a", "file", "waf: {rules: [{id: r, action: block, expression: ssl}]}")
	b.start(file)
	require.NoError(t, b.apply(b.site("a", "applied", "")))
	var backup strings.Builder
	_, err := b.store.Load().Backup(t.Context(), &backup)
	require.NoError(t, err)
	b.Close()
	require.NoError(t, os.Truncate(filepath.Join(b.dir, "state", storeDir, "data.db"), 100))

	b.start(file)
	assert.Equal(t, "file", b.get("a"))
	assert.Contains(t, b.Stats().Error, "corrupt")
	assert.NoError(t, b.flipHere(t.Context(), Flip{Switch: site.Switch{Block: site.WAFBlock}}, func(string) {}))

	require.NoError(t, b.restore(t.Context(), strings.NewReader(backup.String()), func(string) {}))
	assert.Equal(t, "applied", b.get("a"))
	b.start(file)
	assert.Equal(t, "applied", b.get("a"), "a restart does not undo the restore")
}

func TestWhileReleasedItServesAndThenTakesOnItsSuccessorsChanges(t *testing.T) {
	old := newBench(t)
	old.start(old.site("a", "one", ""))
	require.NoError(t, old.Release())
	old.opts.Dir.Close()
	successor := &bench{t: t, dir: old.dir, origin: old.origin}
	successor.start(old.site("a", "two", ""))
	assert.Equal(t, []string{"one", "two"}, []string{old.get("a"), successor.get("a")})
	assert.ErrorIs(t, old.Reclaim(), quicksilver.ErrLocked)

	successor.Close()
	require.NoError(t, old.Reclaim())
	assert.Equal(t, "two", old.get("a"))
	require.NoError(t, old.apply(old.site("a", "three", "")))
}

func TestTidyingKeepsWhatTheHistoryNeeds(t *testing.T) {
	b := newBench(t)
	b.start(b.site("a", "v0", ""))
	for i := range rollout.MaxHistory + 5 {
		require.NoError(t, b.apply(b.site("a", fmt.Sprint("v", i+1), "")))
	}
	r := b.root()
	require.NoError(t, r.collectBlobs())
	assert.Equal(t, 2*rollout.MaxHistory, b.countKeys(blobPrefix), "a manifest and a source each")
	oldest := r.controller.History()[rollout.MaxHistory-1].Version.ID
	require.NoError(t, r.rollBack(t.Context(), Rollback{Version: oldest, Reason: "test"}, func(string) {}))
	assert.Equal(t, "v6", b.get("a"))

	require.NoError(t, r.logPurge(t.Context(), loggedPurge{}))
	between := time.Now()
	require.NoError(t, r.logPurge(t.Context(), loggedPurge{}))
	require.NoError(t, r.trimPurges(between.Add(purgeLifetime)))
	floor, err := read[int64](r.term, purgeFloorKey)
	require.NoError(t, err)
	assert.Equal(t, 1, b.countKeys(purgePrefix))
	assert.WithinRange(t, time.Unix(0, floor), between.Add(-time.Minute), between)
}

func TestBlobsOfAnySize(t *testing.T) {
	store, err := quicksilver.Open(t.TempDir(), quicksilver.Options{})
	require.NoError(t, err)
	defer store.Close()
	for _, size := range []int{0, 1, chunkBytes - 1, chunkBytes, chunkBytes + 1, 20 * chunkBytes} {
		data, batch := make([]byte, size), batcher{ctx: t.Context(), store: store}
		hash := config.Blobs{}.Add(data)
		keys := seal.NewKeyring([][]byte{hash[:]})
		batch.putBlob(keys, hash, data)
		require.NoError(t, batch.flush())
		got, err := loadBlob(store, keys, hash)
		require.NoError(t, err)
		assert.Len(t, got, size)
	}
}

func TestTheDefaultPlan(t *testing.T) {
	for stages, want := range map[string]string{
		"default":                               "reload",
		"default default default":               "10% 50% all",
		"staff canary default default critical": "staff canary 10% 50% 100% all",
		"canary critical":                       "canary all",
		"staff staff":                           "10% all",
	} {
		var nodes []rollout.NodeStatus
		for _, stage := range strings.Fields(stages) {
			nodes = append(nodes, rollout.NodeStatus{Node: rollout.Node{Labels: map[string]string{config.StageLabel: stage}}})
		}
		plan := planFor(rollout.Plan{}, nodes, []string{"a"})
		require.NoError(t, plan.Validate())
		var names []string
		for _, stage := range plan.Stages {
			names = append(names, stage.Name)
		}
		assert.Equal(t, want, strings.Join(names, " "), stages)
	}
}

func TestOneNodeFeedsEachOtherDataCentre(t *testing.T) {
	var members []cluster.Member
	for _, name := range strings.Fields("a1 a2 b1 b2 b3 b4") {
		members = append(members, cluster.Member{Name: name, DataCentre: name[:1]})
	}
	for self, want := range map[string]string{"a1": "a2 b1 b2", "b1": "a2 b2 b3 b4", "b4": "b1 a2 a1"} {
		assert.Equal(t, want, strings.Join(chooseUpstreams(self, "a2", "", members), " "), self)
	}
	assert.Equal(t, []string{"gone", "b4", "a2", "b1", "b2"}, chooseUpstreams("a1", "gone", "b4", members))
	assert.Equal(t, []string{"a2"}, chooseUpstreams("a1", "a2", "", nil))
}

func TestARestartTakesARenewedFileUnlessThatWouldUndoARollback(t *testing.T) {
	b := newBench(t)
	blocks := func(address string) {
		require.NoError(t, os.WriteFile(filepath.Join(b.dir, "list"), []byte(address), 0o600))
	}
	const rules = "waf: {lists: [{name: l, file: list}], rules: [{id: r, action: block, expression: 'ip.src in $l', response: {body: blocked}}]}"
	blocks("203.0.113.1")
	b.start(b.site("a", "one", rules))
	blocks("192.0.2.1") // httptest's client
	b.start(b.site("a", "one", rules))
	assert.Equal(t, "blocked", b.get("a"))

	blocks("203.0.113.1")
	require.NoError(t, b.apply(b.site("a", "two", rules)))
	require.NoError(t, b.root().rollBack(t.Context(), Rollback{Version: "v1", Reason: "test"}, func(string) {}))
	blocks("203.0.113.2")
	b.start(b.site("a", "two", rules))
	assert.Equal(t, "one", b.get("a"))
}

func TestProbationGoesOnThroughAnUpgrade(t *testing.T) {
	for _, name := range []string{"that succeeds", "that fails"} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			file := b.site("a", "good", "")
			b.start(file)
			require.NoError(t, b.apply(b.site("a", "broken", "")))
			require.Equal(t, "broken", b.get("a"))
			if name == "that succeeds" {
				b.start(file)
			} else {
				require.NoError(t, b.Release())
				require.NoError(t, b.Reclaim())
			}
			require.Equal(t, "broken", b.get("a"))
			require.Eventually(t, func() bool { return b.get("a") == "good" }, 14*time.Second, time.Millisecond)
		})
	}
}

func TestASuccessorsDeathDoesNotCountAgainstTheVersionOnProbation(t *testing.T) {
	b := newBench(t)
	b.start(b.site("a", "one", ""))
	require.NoError(t, b.apply(b.site("a", "two", "")))
	path := filepath.Join(b.dir, "state", applierDir, "applier.state")
	asAfterACrash, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, b.Release())
	require.NoError(t, os.WriteFile(path, asAfterACrash, 0o600))
	require.NoError(t, b.Reclaim())
	assert.Equal(t, "two", b.get("a"))
	assert.Len(t, b.root().controller.History(), 2)
}
