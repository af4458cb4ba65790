package server

import (
	"net"
	"net/http"
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
)

func TestWhoseConnectionsCountTogether(t *testing.T) {
	node := config.Config{Node: config.Node{
		TrustedProxies: []netip.Prefix{netip.MustParsePrefix("10.1.0.0/16")}, ProxyProtocolFrom: []netip.Prefix{netip.MustParsePrefix("10.2.0.0/16")},
	}}.WithDefaults().Node
	assert.Equal(t, 2500, node.Limits.ConnectionsPerClient)
	s := &Server{opts: Options{Node: node}, uncapped: uncappedNetworks(&node)}
	sourceOf := func(peer string) string {
		return s.sourceOf(net.TCPAddrFromAddrPort(netip.AddrPortFrom(netip.MustParseAddr(peer), 1))).String()
	}
	none := netip.Addr{}.String()
	for peer, want := range map[string]string{
		"192.0.2.1": "192.0.2.1", "::ffff:192.0.2.1": "192.0.2.1", "2001:db8:1:2:3::4": "2001:db8:1:2::",
		"127.0.0.9": none, "::ffff:127.0.0.1": none, "::1": none, "10.1.0.1": none, "10.2.0.1": none,
	} {
		assert.Equal(t, want, sourceOf(peer), peer)
	}
	s.opts.Node.Limits.ConnectionsPerClient = -1
	assert.Equal(t, none, sourceOf("192.0.2.1"))
}

func TestAClientAtItsCapDisplacesOnlyItsOwnConnections(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		table, greedy := newClientTable(3, 2), netip.MustParseAddr("192.0.2.1")
		other, first, second := table.admit(netip.MustParseAddr("192.0.2.2")), table.admit(greedy), table.admit(greedy)
		for _, c := range []*client{other, first, second} {
			c.hangUp.Store(new(func() {}))
		}
		first.requests.Store(1)
		time.Sleep(evictableAfter)
		third := table.admit(greedy)
		require.NotNil(t, third)
		assert.Equal(t, clientSet{other: {}, first: {}, third: {}}, table.open)
		assert.Nil(t, table.admit(greedy))
		for _, c := range []*client{other, first, second, third} {
			table.remove(c)
		}
		assert.Empty(t, table.bySource)
	})
}

func TestOneClientsConnectionsAreCappedInEveryProtocol(t *testing.T) {
	for major := 1; major <= 3; major++ {
		entered, release := make(chan struct{}), make(chan struct{})
		s, security := serveAdjusted(t, func(_ http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/hold" {
				close(entered)
				<-release
			}
		}, func(s *Server) { s.uncapped, s.clients.perSource = nil, 1 })
		site, holder, held := "https://"+s.HTTPSAddr(), newClient(t, major, security), make(chan error)
		go func() {
			_, err := fetch(t.Context(), holder, http.MethodGet, site+"/hold")
			held <- err
		}()
		<-entered
		_, err := fetch(t.Context(), newClient(t, major, security), http.MethodGet, site)
		assert.Error(t, err, "HTTP/%d", major)
		assert.NotZero(t, s.Stats().Refused)
		close(release)
		require.NoError(t, <-held)
	}
}
