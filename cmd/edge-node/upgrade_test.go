//go:build unix

package main

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/datadir"
	"github.com/foreshore-go/foreshore/internal/testlab"
)

func TestAFailedUpgradeLeavesTheNodeServing(t *testing.T) {
	t.Parallel()
	l := newLineage(t).start("")
	first, stream := l.status().PID, l.stream(3)
	holdsEverything := func() {
		t.Helper()
		assert.Equal(t, first, l.status().PID)
		_, err := datadir.Open(l.path("state"))
		assert.ErrorContains(t, err, "another edge-node is using")
		_, err = l.command("purge", "--everything")
		assert.NoError(t, err)
		l.loadsPages()
		stream.exchange()
	}
	finish := l.startLoad()
	for _, tc := range []struct{ name, binary, setting, timeout, want string }{
		{name: "missing", binary: l.path("missing"), want: "no such file"},
		{name: "not a program", binary: l.write("junk", "junk"), want: "exec format error"},
		{name: "exits", binary: l.write("exits", "#!/bin/sh\n"), want: "exited"},
		{name: "crashes", binary: l.write("crashes", "#!/bin/sh\necho 'panic: oh' >&2; kill -KILL $$\n"), want: "signal: killed. It said:\npanic: oh"},
		{name: "babbles", binary: l.write("babbles", "#!/bin/sh\nyes | head -c 30000 >&2; exit 1\n"), want: "y\n(any more is in the node's log)"},
		{name: "hangs", binary: l.write("hangs", "#!/bin/sh\nexec sleep 100\n"), timeout: "300ms", want: "killed: it was not ready within 300ms"},
		{name: "bad file", setting: "colour: red", want: "edge.yaml:10:3: "},
		{name: "fails late", setting: "admin_token_file: missing", want: "missing"},
	} {
		l.configure(tc.setting)
		args := []string{"upgrade", "--binary", tc.binary}
		if tc.timeout != "" {
			args = append(args, "--timeout", tc.timeout)
		}
		_, err := l.command(args...)
		assert.ErrorContains(t, err, "the upgrade failed, and the node goes on serving: ", tc.name)
		assert.ErrorContains(t, err, tc.want, tc.name)
		holdsEverything()
	}
	finish()

	l.configure("")
	failLate(t, l.path("state"), l.write("never-ready", neverReady), stream.exchange)
	holdsEverything()

	l.upgrade()
	stream.exchange()
	stream.end()
	l.awaitExit(first)
	l.loadsPages()
	_, err := l.command("purge", "--everything")
	assert.NoError(t, err, "the old process left the new one's socket alone")
}

func TestUpgradeStartsWhatIsNowAtThePath(t *testing.T) {
	t.Parallel()
	l := newLineage(t).start("")
	program, err := os.Readlink(l.path("bin/edge-node"))
	require.NoError(t, err)
	require.NoError(t, os.Remove(l.path("bin/edge-node")))
	l.write("bin/edge-node", "#!/bin/sh\necho the new release >&2\nexec '"+program+"' \"$@\"\n")
	l.awaitExit(l.upgrade())
	l.awaitLog("the new release")

	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+l.at.Admin+"/metrics", nil)
	require.NoError(t, err)
	request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(l.read("state/admin.token")))
	response, err := http.DefaultTransport.RoundTrip(request)
	require.NoError(t, err)
	defer response.Body.Close()
	assert.Equal(t, http.StatusOK, response.StatusCode)
}

func TestDuringAnUpgrade(t *testing.T) {
	t.Parallel()
	l := newLineage(t).start("")
	_, err := l.command("upgrade", "--timeout", "11m")
	require.ErrorContains(t, err, "at most 10m")

	hangs, result := l.write("hangs", "#!/bin/sh\necho waiting >&2; touch started; exec sleep 100\n"), make(chan error, 1)
	go func() {
		_, err := l.command("upgrade", "--binary", hangs)
		result <- err
	}()
	l.awaitFile("started")
	_, err = l.command("upgrade")
	assert.ErrorContains(t, err, "another upgrade is in progress")
	_, err = l.command("purge", "--everything")
	assert.ErrorContains(t, err, "an upgrade is in progress")
	l.loadsPages()

	pid := l.status().PID
	require.NoError(t, syscall.Kill(pid, syscall.SIGTERM))
	assert.ErrorContains(t, <-result, "killed: the node is stopping. It said:\nwaiting")
	l.awaitExit(pid)
}

func TestDrainingQUICOutlivesTheSuccessor(t *testing.T) {
	t.Parallel()
	l := newLineage(t).start("")
	oldest := l.stream(3)
	l.upgrade()
	l.awaitExit(l.upgrade()) // a gap in the line
	older := l.stream(3)
	pid := l.upgrade()
	require.NoError(t, syscall.Kill(l.status().PID, syscall.SIGKILL))
	older.exchange()
	oldest.exchange()
	older.end()
	time.Sleep(100 * time.Millisecond)
	require.NoError(t, syscall.Kill(pid, syscall.SIGKILL))
	oldest.exchange()
}

func TestAnUpgradeCanMoveAListener(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("it needs a second loopback address")
	}
	t.Parallel()
	l := newLineage(t).start("")
	stream := l.stream(3)
	first, second := l.upgrade(), l.status().PID
	l.write("edge.yaml", strings.Replace(l.read("edge.yaml"), `https: "127.0.0.1:0"`, `https: "127.0.0.2:0"`, 1))
	l.upgrade()
	before := l.at
	l.at = l.status().Listeners
	assert.Equal(t, before.HTTP, l.at.HTTP)
	assert.NotEqual(t, before.HTTPS, l.at.HTTPS)
	l.loadsPages()
	time.Sleep(1500 * time.Millisecond) // the second process, with no clients, would be gone by now
	stream.exchange()
	stream.end()
	l.awaitExit(first)
	l.awaitExit(second)
}

func (l *lineage) startMember(name string, seeds ...string) *lineage {
	l.write("secret", strings.Repeat("secret", 6))
	return l.start(fmt.Sprintf(`name: %s
  cluster: {secret_file: secret, peers: {listen: "127.0.0.1:0"}, gossip: {listen: "127.0.0.1:0", join: [%s]}}`, name, strings.Join(seeds, ",")))
}

func TestOtherNodesDoNotNoticeAnUpgrade(t *testing.T) {
	t.Parallel()
	a := newLineage(t).startMember("a")
	b := newLineage(t).startMember("b", fmt.Sprintf("%q", a.status().Cluster.Gossip))
	a.await("the nodes to meet", func() bool { return len(a.status().Cluster.Members) == 2 })
	before := a.status().Cluster

	failLate(t, a.path("state"), a.write("never-ready", neverReady), func() {})
	assert.Equal(t, before, a.status().Cluster)
	c := newLineage(t).startMember("c", fmt.Sprintf("%q", before.Gossip))
	for _, n := range []*lineage{a, b, c} {
		n.await("gossip that was taken back", func() bool { return len(n.status().Cluster.Members) == 3 })
	}

	result := make(chan error, 1)
	stalls := a.write("stalls", "#!/bin/sh\ntouch started; until [ -e finish ]; do sleep 0.05; done; exit 1\n")
	go func() {
		_, err := a.command("upgrade", "--binary", stalls, "--timeout", "5m")
		result <- err
	}()
	a.awaitFile("started")
	newLineage(t).startMember("d", fmt.Sprintf("%q", before.Gossip))
	a.await("gossip while a successor hangs", func() bool { return len(a.status().Cluster.Members) == 4 })
	a.write("finish", "")
	require.Error(t, <-result)

	before = a.status().Cluster
	old := a.upgrade()
	assert.Equal(t, before, a.status().Cluster, "a has no seeds, yet knows the others at once")
	a.awaitExit(old)
	for _, n := range []*lineage{a, b} {
		_, err := n.command("purge", "--everything")
		assert.NoError(t, err, "every node's peer listener answers")
		assert.NotContains(t, n.read("log"), "left or failed")
	}
	require.NoError(t, syscall.Kill(c.status().PID, syscall.SIGTERM))
	a.await("the successor to see a node leave", func() bool { return len(a.status().Cluster.Members) == 3 })
}

func TestNoFormatChangesWhileAPredecessorLives(t *testing.T) {
	t.Parallel()
	const foreign = `{"version":2,"gone":[]}`
	a := newLineage(t).startMember("a")
	a.await("the list of nodes", func() bool { return a.read("state/members.json") != "" })
	stream := a.stream(3)
	a.write("state/identity.json", foreign)
	a.write("state/members.json", foreign)
	first := a.upgrade()
	a.awaitExit(a.upgrade()) // only the first is left, which is not this one's parent
	seed := fmt.Sprintf("%q", a.status().Cluster.Gossip)
	refusals := strings.Count(a.read("log"), "members.json has version 2, and this release writes 1")
	newLineage(t).startMember("b", seed)
	a.await("an attempt to save", func() bool {
		return strings.Count(a.read("log"), "members.json has version 2, and this release writes 1") > refusals
	})
	assert.Equal(t, foreign, a.read("state/identity.json"))
	assert.Equal(t, foreign, a.read("state/members.json"))
	stream.exchange()

	stream.end()
	a.awaitExit(first)
	_, err := syscall.Wait4(first, nil, 0, nil)
	require.NoError(t, err)
	newLineage(t).startMember("c", seed)
	a.await("the file to be replaced", func() bool { return strings.Contains(a.read("state/members.json"), `"version":1`) })
}

func TestSystemdFollowsTheMainProcess(t *testing.T) {
	t.Parallel()
	dir, err := os.MkdirTemp("", "notify") //nolint:usetesting // the test's own is too long for a socket
	require.NoError(t, err)
	defer os.RemoveAll(dir)
	manager, err := net.ListenPacket("unixgram", filepath.Join(dir, "socket"))
	require.NoError(t, err)
	defer manager.Close()
	next := func() string {
		require.NoError(t, manager.SetReadDeadline(time.Now().Add(patience)))
		message := make([]byte, 100)
		n, _, err := manager.ReadFrom(message)
		require.NoError(t, err)
		return string(message[:n])
	}
	l := newLineage(t).start("", "NOTIFY_SOCKET="+manager.LocalAddr().String())
	assert.Equal(t, "READY=1", next())
	failLate(t, l.path("state"), l.write("never-ready", neverReady), func() {})
	for range 2 {
		l.awaitExit(l.upgrade())
		assert.Equal(t, fmt.Sprint("MAINPID=", l.status().PID), next())
	}
	require.NoError(t, syscall.Kill(l.status().PID, syscall.SIGTERM))
	assert.Equal(t, "STOPPING=1", next())
}

func TestTheUnitIsValid(t *testing.T) {
	t.Parallel()
	analyze := testlab.Program(t, "systemd-analyze")
	unit, err := os.ReadFile("edge-node.service")
	require.NoError(t, err)
	program, err := exec.LookPath("edge-node")
	require.NoError(t, err)
	// With the lines for node.interface switched on.
	text := strings.NewReplacer("/usr/local/bin/edge-node", program, "\n#A", "\nA", "\n#C", "\nC", "\n#S", "\nS").Replace(string(unit))
	path := filepath.Join(t.TempDir(), "edge-node.service")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o644))
	output, err := exec.CommandContext(t.Context(), analyze, "verify", path).CombinedOutput()
	require.NoError(t, err, "%s", output)
	assert.NotContains(t, string(output), "edge-node.service")
}
