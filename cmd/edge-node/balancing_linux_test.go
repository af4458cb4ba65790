package main

import (
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/balancing"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/control"
	"github.com/foreshore-go/foreshore/internal/testlab"
	"github.com/foreshore-go/foreshore/internal/testlab/visitor"
)

const balancedConfig = `version: 1
node:
  name: NAME
  https: ":443"
  data_dir: NAME
  access_log: off
  overload: {enabled: false}
  interface: lab0
  packets: {pin_path: PINS/NAME}
  cluster:
    secret_file: secret
    peers: {listen: "SELF4:7000"}
    gossip: {listen: "SELF4:7946", join: ["192.0.2.11:7946"]}
    balancing:
      address: SELF4
      vips: [203.0.113.0/24, "2001:db8:a::/64"]
      buckets: 256
      etcd: ETCD
      bgp: {as: 65001, next_hop_ipv6: "SELF6", hold_time: 30s, restart_time: 30s, neighbours: [ROUTER]}
      timeouts: {evict: 8s, dead: 5m, syn_cookie: 1s}
sites: [{name: shop, hosts: ["*"], floods: {mode: off}, origins: [{url: "http://ORIGIN"}]}]
`

// anycastLab is real nodes behind a router that runs BIRD, etcd with mutual TLS, and the origin.
type anycastLab struct {
	*lab
	dc    *testlab.DataCentre
	bird  *testlab.BIRD
	etcd  *testlab.RouterEtcd
	nodes []*exec.Cmd
}

func newAnycastLab(t *testing.T, mtu int) *anycastLab {
	if testing.Short() {
		t.Skip("it runs a data centre")
	}
	l := &anycastLab{lab: &lab{t: t, dir: t.TempDir()}, dc: testlab.RequireDataCentre(t, testlab.DataCentreOptions{Servers: 3, MTU: mtu})}
	bird, pins := l.dc.RequireBIRD(t, t.TempDir(), testlab.BIRDOptions{}), testlab.RequireBPFFS(t)
	l.bird, l.etcd = bird, l.dc.RequireEtcd(t, t.TempDir(), testlab.EtcdOptions{MutualTLS: true})
	origin := netip.AddrPortFrom(l.dc.Router.IPv4, 3000).String()
	l.write("nginx.conf", strings.Replace(labNginx, "127.0.0.1:3000", origin, 1))
	l.write("page.html", page)
	l.write("secret", strings.Repeat("s", 32))
	l.start(l.dc.Router, testlab.Program(t, "nginx"), "-p", l.dir, "-c", "nginx.conf", "-e", "stderr")
	for _, s := range l.dc.Servers() {
		l.write(s.Name+".yaml", strings.NewReplacer(
			"NAME", s.Name, "PINS", pins, "SELF4", s.IPv4.String(), "SELF6", s.IPv6.String(), "ORIGIN", origin,
			"ETCD", fmt.Sprintf("{endpoints: [%q], ca_file: %s, cert_file: %s, key_file: %s}", l.etcd.URL, l.etcd.CAFile, l.etcd.CertFile, l.etcd.KeyFile),
			"ROUTER", fmt.Sprintf("{address: %v, as: %d}", bird.IPv4.Addr(), bird.AS),
		).Replace(balancedConfig))
	}
	l.nodes = make([]*exec.Cmd, 3)
	return l
}

func (l *anycastLab) serve(i int) {
	s := l.dc.Servers()[i]
	l.nodes[i] = exec.Command("edge-node", "serve", "--config", s.Name+".yaml")
	log, err := os.OpenFile(l.path(s.Name+".log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	require.NoError(l.t, err)
	defer log.Close()
	l.nodes[i].Dir, l.nodes[i].Stderr = l.dir, log
	inOwnGroup(l.t, l.nodes[i], s.Start)
	l.t.Cleanup(func() {
		if text, _ := os.ReadFile(log.Name()); l.t.Failed() {
			l.t.Logf("%s:\n%s", filepath.Base(log.Name()), text)
		}
	})
}

func (l *anycastLab) dataDir(i int) string { return l.path(l.dc.Servers()[i].Name) }

func (l *anycastLab) command(i int, args ...string) string {
	return l.mustRun(l.dc.Servers()[i].Host, "edge-node", append(args, "--data-dir", l.dataDir(i))...)
}

func (l *anycastLab) stats(i int) balancing.Stats {
	if status, err := control.FetchStatus(l.t.Context(), l.dataDir(i)); err == nil {
		return *status.Balancing
	}
	return balancing.Stats{Sets: make([]balancing.SetStats, 2)}
}

func (l *anycastLab) routes() (n int) {
	for _, vips := range []netip.Prefix{testlab.VIPsIPv4, testlab.VIPsIPv6} {
		hops, _ := l.dc.NextHops(vips)
		n += len(hops)
	}
	return n / 2
}

// awaitShares waits until exactly these nodes are routed to, and take new connections.
func (l *anycastLab) awaitShares(nodes ...int) {
	l.t.Helper()
	l.await(fmt.Sprint("the traffic to be shared by ", nodes), func() bool {
		return l.routes() == len(nodes) && !slices.ContainsFunc(nodes, func(i int) bool { return l.stats(i).Sets[0].First == 0 || l.stats(i).Sets[1].First == 0 })
	})
}

// awaitTakeOver waits until the router has had all the routes from the node's present process.
func (l *anycastLab) awaitTakeOver(i int) {
	l.t.Helper()
	l.await("BGP to be taken over", func() bool {
		if bgp := l.stats(i).BGP; bgp == nil || len(bgp.Sessions) == 0 || len(bgp.Sessions[0].Prefixes) < 2 {
			return false
		}
		sessions, err := l.bird.Command("show protocols all")
		return err == nil && !strings.Contains(sessions, "Neighbor graceful restart active")
	})
}

func TestVisitorsNoticeNoDrainUpgradeOrLossOfEtcd(t *testing.T) {
	l := newAnycastLab(t, 0)
	l.serve(0)
	l.serve(1)
	l.awaitShares(0, 1)
	crowd := visitor.StartCrowd(t.Context(), l.dc.Clients, page, "https://203.0.113.255:443/page.html", "https://[2001:db8:a::7]:443/page.html")
	browse := func() {
		t.Helper()
		require.NoError(t, l.dc.Rehash())
		before := crowd.Loaded()
		l.await("visitors to load pages", func() bool { return crowd.Loaded() > before+40 })
	}
	browse()
	l.serve(2)
	l.awaitShares(0, 1, 2)
	browse()
	assert.Contains(t, l.command(2, "status"), "server 525 at 192.0.2.13, routable")

	// An upgrade, failed or not, leaves the routes in place.
	var fewest atomic.Int64
	fewest.Store(3)
	upgraded := make(chan struct{})
	go func() {
		for ; t.Context().Err() == nil; time.Sleep(5 * time.Millisecond) {
			select {
			case <-upgraded:
				return
			default:
				fewest.Store(min(fewest.Load(), int64(l.routes())))
			}
		}
	}()
	l.command(0, "upgrade")
	browse()
	writeProgram(t, l.path("never-ready"), neverReady)
	crowd.Staying(func() {
		failLate(t, l.dataDir(2), l.path("never-ready"), func() {
			browse()
			l.awaitTakeOver(2) // routes that are not sent again do not survive a second restart
		})
	})
	l.awaitTakeOver(2)
	close(upgraded)
	assert.EqualValues(t, 3, fewest.Load())
	browse()

	output := l.command(1, "drain")
	assert.Contains(t, output, "connections left")
	assert.True(t, strings.HasSuffix(output, "it is safe to stop the node\n"), output)
	l.awaitShares(0, 2)
	assert.Contains(t, l.command(1, "drain", "--undo"), "takes traffic again")
	l.awaitShares(0, 1, 2)
	browse()
	l.command(1, "drain")
	require.NoError(t, l.nodes[1].Process.Signal(syscall.SIGKILL))
	browse()

	l.etcd.Kill()
	l.await("etcd to be missed", func() bool { return l.stats(0).Faults != nil })
	browse()
	assert.Equal(t, 2, l.routes())
	require.NoError(t, l.etcd.Start())
	l.serve(1)
	l.awaitShares(0, 1, 2)
	browse()
	assert.Empty(t, crowd.Stop())

	require.NoError(t, l.nodes[1].Process.Signal(syscall.SIGTERM))
	require.NoError(t, l.nodes[1].Wait())
	l.await("the others to take its buckets", func() bool { return l.routes() == 2 && l.stats(0).Sets[0].First+l.stats(2).Sets[0].First == 256 })

	// A node that comes back with another list of VIPs is found out.
	assert.Empty(t, l.stats(0).Differences)
	text, err := os.ReadFile(l.path("server1.yaml"))
	require.NoError(t, err)
	l.write("server1.yaml", strings.Replace(string(text), "203.0.113.0/24, ", "", 1))
	l.serve(1)
	l.await("the difference to be seen", func() bool { return l.stats(0).Differences != nil })
	assert.Contains(t, l.command(0, "status"), "node server1 differs from this one in its VIPs")
}

func TestANodeRefusesTooSmallAnMTU(t *testing.T) {
	l := newAnycastLab(t, 1500)
	output, err := l.run(l.dc.Servers()[0].Host, "edge-node", "serve", "--config", "server0.yaml")
	require.Error(t, err)
	assert.Contains(t, output, "the MTU of lab0 is 1500 and must be at least 1548")
}
