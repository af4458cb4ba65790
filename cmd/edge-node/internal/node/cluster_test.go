package node_test

import (
	"context"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/caching"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/control"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/node"
	"github.com/foreshore-go/foreshore/internal/testlab/cachetest"
)

func (e *edge) purgeAll() caching.PurgeResult {
	result, err := control.Purge(deadline(e.t), e.config.Node.DataDir, caching.Purge{Everything: true})
	require.NoError(e.t, err)
	return result
}

// joining makes a node one of a cluster. The name is that of its data centre, a dash and a number.
func joining(name string, others []*edge, distance time.Duration) tweak {
	return func(c *config.Config, opts *node.Options) {
		n := &c.Node
		n.Name, n.DataCentre = name, strings.Split(name, "-")[0]
		n.Cache.PeerTimeout, n.Cache.TierWindow, n.Cache.TierRevisit = patience, time.Minute, 10*time.Second
		n.Cluster = config.Cluster{
			Secrets: []config.Secret{config.Secret(strings.Repeat("secret", 6))}, Peers: "127.0.0.1:0",
			Gossip: config.Gossip{Listen: "127.0.0.1:0"}, WideGossip: config.Gossip{Listen: "127.0.0.1:0"},
		}
		for _, other := range others {
			at := other.Status().Cluster
			if n.Cluster.WideGossip.Join = append(n.Cluster.WideGossip.Join, at.WideGossip); at.DataCentre == n.DataCentre {
				n.Cluster.Gossip.Join = append(n.Cluster.Gossip.Join, at.Gossip)
			}
		}
		opts.Origins.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
			time.Sleep(distance)
			return new(net.Dialer).DialContext(ctx, network, address)
		}
	}
}

func TestTwoDataCentresFetchOnce(t *testing.T) {
	t.Parallel()
	shop := cachetest.NewOrigin(fresh)
	url := startOrigin(t, shop.ServeHTTP)
	var nodes []*edge
	for _, name := range []string{"far-1", "far-2", "far-3", "near-1"} {
		nodes = append(nodes, frontURL(t, url, joining(name, nodes, map[bool]time.Duration{true: 200 * time.Millisecond}[name != "near-1"])))
	}
	objects := func() (counts []int64) {
		for _, e := range nodes {
			counts = append(counts, e.Status().Cache.Objects)
		}
		return counts
	}
	for _, e := range nodes {
		eventually(t, func() bool {
			status := e.Status()
			return len(status.Cluster.Members) == 4 && len(status.Cache.Tiers) == 1 && status.Cache.Tiers[0].Upper == "near"
		})
	}
	visitAll := func(nodes []*edge, first int) {
		for i := range 30 {
			for _, e := range nodes {
				require.Equal(t, fmt.Sprint("response ", first+i), e.visitor("h2").read(fmt.Sprint("/", i)))
			}
		}
	}
	visitAll(nodes, 1)
	counts := objects()
	assert.Equal(t, []int64{30, 30}, []int64{counts[0] + counts[1] + counts[2], counts[3]}, "one copy a data centre")
	assert.Zero(t, nodes[0].Status().OriginConnections.Opened+nodes[1].Status().OriginConnections.Opened+nodes[2].Status().OriginConnections.Opened)
	assert.Regexp(t, `^foreshore-near; fwd=uri-miss; stored; ttl=\d+, foreshore-far; hit`, nodes[1].visitor("h3").visit("/0").Header.Get("Cache-Status"))

	assert.Equal(t, caching.PurgeResult{Purged: 60, Nodes: 4, Unreached: map[string]string{}}, nodes[1].purgeAll())
	assert.Equal(t, []int64{0, 0, 0, 0}, objects())

	// A peer and the upper tier go without a word.
	nodes[2].Close()
	nodes[3].Close()
	for i := range 30 {
		for _, e := range nodes[:2] {
			require.Contains(t, e.visitor("plain").read(fmt.Sprint("/", i)), "response ")
		}
	}
	assert.Equal(t, []string{"far-3", "near-1"}, slices.Sorted(maps.Keys(nodes[0].purgeAll().Unreached)))

	nodes[1].Shutdown(t.Context())
	eventually(t, func() bool { return strings.HasPrefix(nodes[0].purgeAll().Unreached["far-2"], "it has been away") })
}
