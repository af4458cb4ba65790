package main

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/control"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/packetpath"
	"github.com/foreshore-go/foreshore/internal/testlab"
)

const (
	patience = time.Minute

	labNginx = `daemon off; master_process off; pid nginx.pid; events {}
http {
  client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
  access_log off; client_max_body_size 0;
  server { listen 127.0.0.1:3000; root .; location /upload { dav_methods PUT; } }
}`
	labConfig = `version: 1
node:
  https: ":443"
  admin: ":9090"
  data_dir: state
  access_log: off
  overload: {enabled: false} # other tests take the processors
  packets: %s
sites: [{name: shop, hosts: ["*"], origins: [{url: "http://127.0.0.1:3000"}]}]
`
	page4, page6 = "https://192.0.2.1:443/page.html", "https://[2001:db8::1]:443/page.html"
)

var page = strings.Repeat("The tide comes in, and the tide goes out.\n", 500)

// lab is nginx and the real program in one namespace, with the internet in another.
type lab struct {
	*testlab.Network
	t     *testing.T
	dir   string
	nginx *exec.Cmd
}

func newLab(t *testing.T) *lab {
	if testing.Short() {
		t.Skip("it sends floods")
	}
	testlab.TakeTurn(t)
	l := &lab{Network: testlab.RequireNetwork(t), t: t, dir: t.TempDir()}
	l.write("nginx.conf", labNginx)
	l.write("page.html", page)
	l.nginx = l.start(l.Edge, testlab.Program(t, "nginx"), "-p", l.dir, "-c", "nginx.conf", "-e", "stderr")
	l.await("nginx to listen", func() bool {
		conn, err := l.Edge.DialContext(t.Context(), "tcp", "127.0.0.1:3000")
		return err == nil && conn.Close() == nil
	})
	return l
}

func (l *lab) path(name string) string { return filepath.Join(l.dir, name) }

func (l *lab) write(name, content string) {
	require.NoError(l.t, os.WriteFile(l.path(name), []byte(content), 0o600))
}

func (l *lab) await(what string, done func() bool) {
	l.t.Helper()
	require.Eventually(l.t, done, patience, 10*time.Millisecond, "waiting for "+what)
}

// start runs a program until the test ends.
func (l *lab) start(host *testlab.Host, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(l.t.Context(), program, args...)
	cmd.Dir, cmd.Stderr = l.dir, l.t.Output()
	require.NoError(l.t, host.Start(cmd))
	l.t.Cleanup(func() { _ = cmd.Wait() })
	return cmd
}

// run runs a program to its end, and returns all that it printed.
func (l *lab) run(host *testlab.Host, program string, args ...string) (string, error) {
	var output strings.Builder
	cmd := exec.CommandContext(l.t.Context(), program, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = l.dir, &output, &output
	require.NoError(l.t, host.Start(cmd))
	err := cmd.Wait()
	return output.String(), err
}

func (l *lab) mustRun(host *testlab.Host, program string, args ...string) string {
	l.t.Helper()
	output, err := l.run(host, program, args...)
	require.NoError(l.t, err, output)
	return output
}

func (l *lab) serveArgs(packets string) []string {
	l.write("edge.yaml", fmt.Sprintf(labConfig, packets))
	return []string{"serve", "--config", "edge.yaml", "--interface", testlab.Interface}
}

// serve starts a node with this node.packets section.
func (l *lab) serve(packets string) *exec.Cmd {
	cmd := l.start(l.Edge, "edge-node", l.serveArgs(packets)...)
	l.await("the node to serve", func() bool {
		status, err := control.FetchStatus(l.t.Context(), l.path("state"))
		return err == nil && status.PID == cmd.Process.Pid
	})
	return cmd
}

func (l *lab) packets() *packetpath.Stats {
	status, err := control.FetchStatus(l.t.Context(), l.path("state"))
	require.NoError(l.t, err)
	require.Empty(l.t, status.Packets.Error)
	return status.Packets
}

// strayUDP is the kernel's own count of the IPv4 datagrams that got past XDP and found no socket.
func (l *lab) strayUDP() uint64 {
	snmp, err := os.ReadFile(fmt.Sprintf("/proc/%d/net/snmp", l.nginx.Process.Pid))
	require.NoError(l.t, err)
	rows := strings.Split(string(snmp), "\nUdp: ")
	require.Equal(l.t, "NoPorts", strings.Fields(rows[1])[1])
	count, err := strconv.ParseUint(strings.Fields(rows[2])[1], 10, 64)
	require.NoError(l.t, err)
	return count
}

// metrics scrapes the admin listener from outside.
func (l *lab) metrics() string {
	token, err := os.ReadFile(l.path("state/admin.token"))
	require.NoError(l.t, err)
	request, err := http.NewRequestWithContext(l.t.Context(), http.MethodGet, "http://192.0.2.1:9090/metrics", nil)
	require.NoError(l.t, err)
	request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(string(token)))
	response, err := (&http.Transport{DialContext: l.Outside.DialContext, DisableKeepAlives: true}).RoundTrip(request)
	require.NoError(l.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(l.t, err)
	return string(body)
}
