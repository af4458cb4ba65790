package cluster

import (
	"crypto/tls"
	"encoding/hex"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/memberlist"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/datadir"
)

const anyPort = "127.0.0.1:0"

var oldSecret, newSecret = config.Secret(strings.Repeat("old ", 8)), config.Secret(strings.Repeat("new ", 8))

type testNode struct {
	*Cluster
	mu      sync.Mutex
	seen    []string
	rumours []string
	log     strings.Builder
}

func (n *testNode) Write(line []byte) (int, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.log.Write(line)
}

// start starts a node that joins the wide pool through wideSeed, and its own through seed. Either may be nil.
func start(t *testing.T, dataCentre, name string, seed, wideSeed *testNode, secrets ...config.Secret) *testNode {
	n := &testNode{}
	opts := Options{Name: name, DataCentre: dataCentre, Logger: slog.New(slog.NewTextHandler(n, nil)), Cluster: config.Cluster{
		Secrets: secrets, Peers: anyPort, Weight: 1, Gossip: config.Gossip{Listen: anyPort}, WideGossip: config.Gossip{Listen: anyPort},
	}}
	if seed != nil {
		opts.Gossip.Join = []string{seed.Stats().Gossip}
	}
	if wideSeed != nil {
		opts.WideGossip.Join = []string{wideSeed.Stats().WideGossip}
	}
	var err error
	opts.Dir, err = datadir.Open(t.TempDir())
	require.NoError(t, err)
	t.Cleanup(opts.Dir.Close)
	n.Cluster, err = Listen(opts)
	require.NoError(t, err)
	t.Cleanup(n.Close)
	n.Serve(Handlers{
		Peers: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, name) }),
		OnChange: func(members []Member) {
			n.mu.Lock()
			defer n.mu.Unlock()
			n.seen = nil
			for _, m := range members {
				n.seen = append(n.seen, m.DataCentre+"/"+m.Name)
			}
		},
		OnRumour: func(_ Topic, payload []byte) {
			n.mu.Lock()
			defer n.mu.Unlock()
			n.rumours = append(n.rumours, string(payload))
		},
	})
	return n
}

func (n *testNode) await(t *testing.T, what string, done func() bool) {
	t.Helper()
	require.Eventually(t, func() bool {
		n.mu.Lock()
		defer n.mu.Unlock()
		return done()
	}, 2*time.Minute, 10*time.Millisecond, "%s waits for %s", n.self.Name, what)
}

func (n *testNode) awaitMembers(t *testing.T, want ...string) {
	t.Helper()
	n.await(t, fmt.Sprint(want), func() bool { return slices.Equal(n.seen, want) })
}

func ask(transport http.RoundTripper, n *testNode) (string, error) {
	response, err := (&http.Client{Transport: transport}).Get("https://" + n.self.Peers.String())
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return string(body), err
}

func TestDataCentresFindEachOtherAndShareRumours(t *testing.T) {
	t.Parallel()
	a := start(t, "east", "a", nil, nil, oldSecret)
	b := start(t, "east", "b", a, a, oldSecret)
	c := start(t, "west", "c", nil, a, oldSecret)
	d := start(t, "west", "d", c, a, oldSecret)
	for _, n := range []*testNode{a, b, c, d} {
		n.awaitMembers(t, "east/a", "east/b", "west/c", "west/d")
	}

	longest := strings.Repeat("x", maxRumour)
	require.NoError(t, b.Tell(FloodFinding, []byte(longest)))
	require.ErrorContains(t, b.Tell(FloodFinding, []byte(longest+"x")), "gossip carries 1100")
	for _, n := range []*testNode{a, c, d} {
		n.await(t, "the rumour", func() bool { return len(n.rumours) > 0 })
	}
	for _, n := range []*testNode{a, b, c, d} {
		n.await(t, "the rumour to die down", func() bool { return n.pools[0].queue.NumQueued()+n.pools[1].queue.NumQueued() == 0 })
	}
	d.Leave(t.Context())
	a.awaitMembers(t, "east/a", "east/b", "west/c")
	b.Close() // without a word
	a.awaitMembers(t, "east/a", "west/c")

	assert.Equal(t, []string{longest}, a.rumours, "once, though it came through both pools")
	assert.Empty(t, b.rumours, "its own")
}

func TestASecretCanRotate(t *testing.T) {
	t.Parallel()
	a := start(t, "east", "a", nil, nil, oldSecret, newSecret)
	b := start(t, "east", "b", a, nil, newSecret, oldSecret)
	a.awaitMembers(t, "east/a", "east/b")
	answer, err := ask(a.Transport(), b)
	require.NoError(t, err)
	assert.Equal(t, "b", answer)
}

func TestStrangersAreKeptOut(t *testing.T) {
	t.Parallel()
	a := start(t, "east", "a", nil, nil, oldSecret)
	stranger := start(t, "east", "stranger", a, nil, newSecret)
	lost := start(t, "west", "lost", a, nil, oldSecret)
	for _, n := range []*testNode{stranger, lost} {
		n.await(t, "a warning", func() bool { return strings.Contains(n.log.String(), "no other node answers") })
	}
	assert.Len(t, a.Members(), 1)
	assert.Empty(t, a.Absent())
	assert.Equal(t, map[string]string{"at " + a.Stats().Gossip: "this node has not been able to join"}, stranger.Absent())

	_, err := ask(a.Transport(), stranger)
	assert.ErrorContains(t, err, "is not in this node's secret_file")
	for name, certificates := range map[string][]tls.Certificate{"none": nil, "another secret's": stranger.peers.transport.TLSClientConfig.Certificates} {
		careless := &http.Transport{ForceAttemptHTTP2: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true, Certificates: certificates}}
		_, err = ask(careless, a)
		assert.Error(t, err, "a client whose certificate is %s", name)
	}
}

func TestARecordedRumourIsNotHeardAgain(t *testing.T) {
	t.Parallel()
	n := start(t, "east", "a", nil, nil, oldSecret)
	fresh, stale := newRumour(time.Now(), FloodFinding, []byte("fresh")), newRumour(time.Now().Add(-2*maxAge), FloodFinding, []byte("stale"))
	for _, r := range []rumour{fresh, stale, fresh, fresh[:5], append(rumour{2}, stale[1:]...), newRumour(time.Now(), FloodFinding, []byte("last"))} {
		n.pools[0].NotifyMsg(r)
	}
	n.await(t, "the last", func() bool { return slices.Contains(n.rumours, "last") })
	assert.Equal(t, []string{"fresh", "last"}, n.rumours)
}

func TestMemoryIsBoundedAndOutlastsARumour(t *testing.T) {
	var m memory
	now := time.Now()
	for id := range uint64(maxRemembered + 10) {
		m.isNew(now, id)
	}
	assert.Len(t, m.recent, maxRemembered)
	assert.False(t, m.isNew(now.Add(3*maxAge), 7))
	assert.True(t, m.isNew(now.Add(6*maxAge), 7))
}

// Nodes of different releases must understand each other.
func TestWireFormatV1(t *testing.T) {
	assert.Equal(t, "a334934a5d1f46035aee2f144adc2cbfe100c0844e92d89e6cba142cefa532b0", hex.EncodeToString(Keys([]config.Secret{oldSecret}, "wide gossip")[0]))

	const described = `{"v":1,"dc":"east","weight":3,"peers":"[::]:7948"}`
	assert.JSONEq(t, described, string(encodeMeta(Member{DataCentre: "east", Weight: 3, Peers: netip.MustParseAddrPort("[::]:7948")})))
	member, err := decodeMember(&memberlist.Node{Name: "a", Addr: net.IPv4(10, 0, 0, 1), Meta: []byte(described)})
	require.NoError(t, err)
	assert.Equal(t, Member{Name: "a", DataCentre: "east", Weight: 3, Peers: netip.MustParseAddrPort("10.0.0.1:7948")}, member)

	r := newRumour(time.Unix(0x01020304, 0), FloodFinding, []byte("hi"))
	assert.Regexp(t, `^0101[0-9a-f]{16}00000000010203046869$`, hex.EncodeToString(r))
}

func TestAbsentNodesOutlastARestart(t *testing.T) {
	dir, err := datadir.Open(t.TempDir())
	require.NoError(t, err)
	defer dir.Close()
	// This is the stored format.
	require.NoError(t, dir.WriteFile(rollFile, []byte(`{"version":1,"gone":{"b":"0001-01-01T00:00:00Z","c":"0001-01-01T00:00:00Z","long-gone":"2020-01-01T00:00:00Z"}}`)))
	for range 2 {
		c := &Cluster{roll: roll{self: "a"}}
		require.NoError(t, c.roll.load(dir))
		assert.Len(t, c.Absent(), 2)
		require.NoError(t, dir.WriteFile(rollFile, c.roll.call(time.Now(), []Member{{Name: "a"}, {Name: "c"}})))
		assert.Equal(t, []string{"b"}, slices.Collect(maps.Keys(c.Absent())))
	}
}
