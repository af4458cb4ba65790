package browsertest

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"os"
	"os/exec"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/control"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/dashboard"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/node"
	"github.com/foreshore-go/foreshore/internal/testlab"
	"github.com/foreshore-go/foreshore/internal/traffic"
)

func TestAPacketFloodIsChartedWithItsRule(t *testing.T) {
	network, b, l := testlab.RequireNetwork(t), newTab(t), newLab(t)
	testlab.TakeTurn(t)
	n := l.start(l.describe("edge", onLoopback+", interface: lab0, packets: {floods: {min_rate: 2000}}", plainSite), node.Options{AtInterface: network.Edge.Do})
	b.do(chromedp.Navigate(link(n)))
	b.await("#packets", `0 a second, \w+ XDP on lab0`)
	meanwhile(t, func(ctx context.Context) {
		_, err := network.Flood(ctx, 15_000, patience, traffic.FixedLengthFlood(1240).Frames(1))
		assert.NoError(t, err)
		<-ctx.Done()
	})
	b.await("#floods tbody", `in force Packets found here .*length=1240.* drop .*\d% of normal traffic`)
	b.await("#packets", `dropped [0-9.]+K/s`)
	b.requireQuietConsole()
}

func TestBucketsMoveAwayFromANodeThatDrains(t *testing.T) {
	dc, b, l := testlab.RequireDataCentre(t, testlab.DataCentreOptions{Servers: 2}), newTab(t), newLab(t)
	etcd, pins, servers := dc.RequireEtcd(t, t.TempDir(), testlab.EtcdOptions{MutualTLS: true}), testlab.RequireBPFFS(t), dc.Servers()
	for _, s := range servers {
		cmd := exec.Command(os.Args[0])
		cmd.Stderr, cmd.Env = os.Stderr, append(os.Environ(), nodeFileVariable+"="+l.describe(s.Name, fmt.Sprintf(`https: ":443", admin: ":9090",
  interface: lab0, packets: {pin_path: %s/%s}, cluster: {secret_file: secret, peers: {listen: "%[3]v:7000"}, gossip: {listen: "%[3]v:7946"},
  balancing: {address: %[3]v, vips: [203.0.113.0/24], buckets: 256, timeouts: {evict: 8s, dead: 5m, syn_cookie: 1s},
  etcd: {endpoints: [%q], ca_file: %s, cert_file: %s, key_file: %s}}}`, pins, s.Name, s.IPv4, etcd.URL, etcd.CAFile, etcd.CertFile, etcd.KeyFile), plainSite))
		alive, err := cmd.StdinPipe()
		require.NoError(t, err)
		require.NoError(t, s.Start(cmd))
		t.Cleanup(func() {
			alive.Close()
			assert.NoError(t, cmd.Wait())
		})
	}
	// The browser reaches the first server through the router.
	proxy, transport := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: netip.AddrPortFrom(servers[0].IPv4, 9090).String()}), &http.Transport{DialContext: dc.Router.DialContext}
	proxy.Transport = transport
	defer transport.CloseIdleConnections()
	front := httptest.NewServer(proxy)
	defer front.Close()
	require.Eventually(t, func() bool {
		_, err := os.Stat(l.path(servers[0].Name + "/control.sock"))
		return err == nil
	}, patience, patience/1000)

	b.do(chromedp.Navigate(dashboard.Link(front.Listener.Addr().String(), token)))
	shares := func(own, other string) string {
		return fmt.Sprintf(`TCP 256 buckets .*?%v \(this\) %s .*?%v %s .*QUIC`, servers[0].IPv4, own, servers[1].IPv4, other)
	}
	b.await("#buckets", `Bucket shares routable .*`+shares(`active 128 \(50\.0%\)`, `active 128 \(50\.0%\)`))
	require.NoError(t, control.Drain(t.Context(), l.path(servers[0].Name), control.DrainRequest{}))
	b.await("#buckets", `safe to stop.*`+shares(`drained 0 \(0\.0%\)`, `active 256 \(100\.0%\)`))
	b.requireQuietConsole()
}
