//go:build unix

package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/control"
	"github.com/foreshore-go/foreshore/internal/testlab"
)

// fleet is real processes on loopback, with the node "a" as their root.
type fleet struct {
	t      *testing.T
	dir    string
	seeds  string
	origin string
	nodes  map[string]*fleetNode
	// fetches counts the origin's answers, each of which is the Host that it was given and that count.
	fetches atomic.Int64
}

type fleetNode struct {
	*fleet
	name, gossip string
	cmd          *exec.Cmd
	successor    *os.Process
	address      string
}

// newFleet takes each node's name and any more keys of its node section, as in "b, stage: canary".
// Only the root's file has sites. The origin fails for the Host "broken".
func newFleet(t *testing.T, sites func(*fleet) string, nodes ...string) *fleet {
	f := &fleet{t: t, dir: t.TempDir(), nodes: map[string]*fleetNode{}}
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Host == "broken" {
			w.WriteHeader(http.StatusInternalServerError)
			return
		}
		w.Header().Set("Cache-Control", "max-age=3600")
		fmt.Fprint(w, r.Host, " ", f.fetches.Add(1))
	}))
	t.Cleanup(origin.Close)
	f.origin = origin.URL
	f.write("secret", strings.Repeat("secret", 6))
	for _, described := range nodes {
		name, _, _ := strings.Cut(described, ",")
		f.nodes[name] = &fleetNode{fleet: f, name: name, gossip: testlab.LastingAddress(t).String()}
		f.seeds += fmt.Sprintf("%q, ", f.nodes[name].gossip)
	}
	for _, described := range nodes {
		name, _, _ := strings.Cut(described, ",")
		n := f.nodes[name]
		text := fmt.Sprintf(`version: 1
node: {name: %s, root: a, data_dir: %s, http: "127.0.0.1:0", access_log: off,
  cluster: {secret_file: secret, peers: {listen: "127.0.0.1:0"}, gossip: {listen: %q, join: [%s]}}}
`, described, name, n.gossip, f.seeds)
		if name == "a" {
			text += sites(f)
		}
		f.write(name+".yaml", text)
		t.Cleanup(n.kill)
		n.start()
	}
	f.await("every node to have the first version", func() bool {
		for _, n := range f.nodes {
			if s := n.status(); s.Configuration.Version == "" || len(s.Cluster.Members) < len(nodes) {
				return false
			}
		}
		return f.hasRootHeardAll()
	})
	return f
}

// hasRootHeardAll matters to a command that follows: it does not wait for a node that has been silent.
func (f *fleet) hasRootHeardAll() bool {
	state, _ := f.nodes["a"].run("rollout")
	return strings.Count(state, "on the stable version") == len(f.nodes)
}

func (f *fleet) write(name, content string) {
	require.NoError(f.t, os.WriteFile(filepath.Join(f.dir, name), []byte(content), 0o600))
}

func (f *fleet) await(what string, condition func() bool) {
	f.t.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(20 * time.Millisecond) {
		require.True(f.t, time.Now().Before(deadline), "waiting for %s", what)
	}
}

// site is a list entry whose origin says so. The tests poll failing origins as a flood would.
func (f *fleet) site(name, says string) string {
	return fmt.Sprintf("- {name: %s, floods: {mode: off}, hosts: [%[1]s.example], origins: [{url: %q, host_header: %s}]}\n", name, f.origin, says)
}

func (n *fleetNode) start() {
	log, err := os.OpenFile(filepath.Join(n.dir, n.name+".log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	require.NoError(n.t, err)
	defer log.Close()
	n.cmd = exec.Command("edge-node", "serve", "--config", n.name+".yaml")
	n.cmd.Dir, n.cmd.Stderr = n.dir, log
	require.NoError(n.t, n.cmd.Start())
	n.await(n.name+" to serve", func() bool { return n.status().PID == n.cmd.Process.Pid })
	n.address = n.status().Listeners.HTTP
}

func (n *fleetNode) end(signal os.Signal) {
	if n.successor != nil {
		_ = n.successor.Kill()
	}
	if n.cmd != nil && n.cmd.Process.Signal(signal) == nil {
		_ = n.cmd.Wait()
	}
	if log, _ := os.ReadFile(filepath.Join(n.dir, n.name+".log")); n.t.Failed() || strings.Contains(string(log), "DATA RACE") {
		n.t.Errorf("%s said:\n%s", n.name, log)
	}
}

// upgrade may be called once.
func (n *fleetNode) upgrade() {
	n.mustRun("upgrade")
	var err error
	n.successor, err = os.FindProcess(n.status().PID)
	require.NoError(n.t, err)
	require.NotEqual(n.t, n.cmd.Process.Pid, n.successor.Pid)
}

func (n *fleetNode) kill() { n.end(syscall.SIGKILL) }
func (n *fleetNode) stop() { n.end(syscall.SIGTERM) }

func (n *fleetNode) status() control.Status {
	status, _ := control.FetchStatus(n.t.Context(), filepath.Join(n.dir, n.name))
	return status
}

func (n *fleetNode) run(args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(n.t.Context(), time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, "edge-node", append(args, "--data-dir", n.name)...)
	cmd.Dir = n.dir
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func (n *fleetNode) mustRun(args ...string) string {
	n.t.Helper()
	output, err := n.run(args...)
	require.NoError(n.t, err, output)
	return output
}

// get returns the body of a 200, and otherwise the status.
func (n *fleetNode) get(site, path string) string {
	request, _ := http.NewRequest(http.MethodGet, "http://"+n.address+path, nil)
	request.Host = site + ".example"
	request.Close = true // after an upgrade, a kept connection gets one more answer from the old process
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return fmt.Sprint(response.StatusCode)
	}
	return string(body)
}

var fleetPaths atomic.Int64

// says asks for a page that no cache has, and returns which origin answered.
func (n *fleetNode) says(site string) string {
	origin, _, _ := strings.Cut(n.get(site, fmt.Sprint("/", fleetPaths.Add(1))), " ")
	return origin
}

// browse sends some hundreds of requests a second to each node, and returns a function that stops and
// counts each node's answers.
func (f *fleet) browse(site string) func() map[string]map[string]int {
	ctx, cancel := context.WithTimeout(f.t.Context(), 2*time.Minute)
	answers := map[string]map[string]int{}
	var visitors sync.WaitGroup
	for name, n := range f.nodes {
		counts := map[string]int{}
		answers[name] = counts
		visitors.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(3 * time.Millisecond) {
				counts[n.says(site)]++
			}
		})
	}
	stop := func() map[string]map[string]int {
		cancel()
		visitors.Wait()
		return answers
	}
	f.t.Cleanup(func() { stop() })
	return stop
}
