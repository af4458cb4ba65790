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
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/control"
	"github.com/foreshore-go/foreshore/internal/testlab/visitor"
)

const lineageConfig = `version: 1
node:
  http: "127.0.0.1:0"
  https: "127.0.0.1:0"
  admin: "127.0.0.1:0"
  data_dir: state
  access_log: off
  timeouts: {shutdown: 3m}
  overload: {enabled: false} # other tests take the processors
  %s
sites: [{name: shop, hosts: ["*"], origins: [{url: %q}]}]
`

// lineage is a node's real processes, one after another, in front of an origin that echoes.
type lineage struct {
	t      *testing.T
	dir    string
	origin *httptest.Server
	posts  atomic.Int64
	at     control.Listeners
}

func newLineage(t *testing.T) *lineage {
	l := &lineage{t: t, dir: t.TempDir()}
	l.origin = httptest.NewServer(http.HandlerFunc(l.serveOrigin))
	t.Cleanup(l.origin.Close)
	return l
}

func (l *lineage) serveOrigin(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.URL.Path == "/socket":
		if socket, err := websocket.Accept(w, r, nil); err == nil {
			conn := websocket.NetConn(context.Background(), socket, websocket.MessageText)
			defer conn.Close()
			_, _ = io.Copy(conn, conn)
		}
	case r.URL.Path == "/stream":
		control := http.NewResponseController(w)
		_ = control.EnableFullDuplex()
		for piece := make([]byte, 1024); ; {
			n, err := r.Body.Read(piece)
			if _, _ = w.Write(piece[:n]); control.Flush() != nil || err != nil {
				return
			}
		}
	case r.Method == http.MethodPost:
		l.posts.Add(1)
		body, _ := io.ReadAll(r.Body)
		_, _ = w.Write(body)
	default:
		_, _ = io.WriteString(w, page)
	}
}

func (l *lineage) path(name string) string { return filepath.Join(l.dir, name) }

func (l *lineage) write(name, content string) string {
	writeProgram(l.t, l.path(name), content)
	return l.path(name)
}

// writeProgram lets no child start meanwhile. It would have the file open, which could then not be run.
func writeProgram(t *testing.T, path, content string) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	require.NoError(t, os.WriteFile(path, []byte(content), 0o700))
}

func (l *lineage) read(name string) string {
	content, _ := os.ReadFile(l.path(name))
	return string(content)
}

// configure writes the file, with one more line in its node section.
func (l *lineage) configure(line string) {
	l.write("edge.yaml", fmt.Sprintf(lineageConfig, line, l.origin.URL))
}

// inOwnGroup has the end of the test stop a command's successors too.
func inOwnGroup(t *testing.T, cmd *exec.Cmd, start func(*exec.Cmd) error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	require.NoError(t, start(cmd))
	t.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		_ = cmd.Wait()
	})
}

// start runs the program through a link of its own, bin/edge-node, which is first in its PATH.
func (l *lineage) start(line string, env ...string) *lineage {
	l.configure(line)
	program, err := exec.LookPath("edge-node")
	require.NoError(l.t, err)
	require.NoError(l.t, os.Mkdir(l.path("bin"), 0o700))
	require.NoError(l.t, os.Symlink(program, l.path("bin/edge-node")))
	log, err := os.OpenFile(l.path("log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	require.NoError(l.t, err)
	defer log.Close()
	l.t.Cleanup(func() {
		if assert.NotContains(l.t, l.read("log"), "DATA RACE"); l.t.Failed() {
			l.t.Log(l.read("log"))
		}
	})
	env = append(env, "PATH="+l.path("bin")+":"+os.Getenv("PATH"))
	cmd := exec.Command("bin/edge-node", "serve", "--config", "edge.yaml")
	cmd.Dir, cmd.Stderr, cmd.Env = l.dir, log, append(os.Environ(), env...)
	inOwnGroup(l.t, cmd, (*exec.Cmd).Start)
	l.awaitLog("msg=serving")
	l.at = l.status().Listeners
	return l
}

func (l *lineage) await(what string, done func() bool) {
	l.t.Helper()
	require.Eventually(l.t, done, patience, 10*time.Millisecond, "waiting for "+what)
}

func (l *lineage) awaitLog(text string) {
	l.t.Helper()
	l.await(text, func() bool { return strings.Contains(l.read("log"), text) })
}

func (l *lineage) awaitFile(name string) {
	l.t.Helper()
	l.await(name, func() bool {
		_, err := os.Stat(l.path(name))
		return err == nil
	})
}

func (l *lineage) awaitExit(pid int) {
	l.t.Helper()
	l.awaitLog(fmt.Sprintf("msg=stopped pid=%d\n", pid))
}

func (l *lineage) status() control.Status {
	l.t.Helper()
	status, err := control.FetchStatus(l.t.Context(), l.path("state"))
	require.NoError(l.t, err)
	return status
}

// command runs the program in this process, against the node.
func (l *lineage) command(args ...string) (string, error) {
	var output strings.Builder
	root := rootCommand()
	root.SetArgs(append(args, "--data-dir", l.path("state")))
	root.SetOut(&output)
	err := root.ExecuteContext(l.t.Context())
	return output.String(), err
}

// upgrade returns the process that was replaced.
func (l *lineage) upgrade(args ...string) (previous int) {
	l.t.Helper()
	before := l.status()
	output, err := l.command(append([]string{"upgrade"}, args...)...)
	require.NoError(l.t, err)
	after := l.status()
	require.NotEqual(l.t, before.PID, after.PID)
	require.Equal(l.t, before.Generation+1, after.Generation)
	require.Regexp(l.t, fmt.Sprintf(`^process %d is serving from /.*; process %d is finishing`, after.PID, before.PID), output)
	return before.PID
}

// neverReady is the real program, which takes everything over, but whose word that it is ready is lost.
const neverReady = "#!/bin/sh\nexec edge-node \"$@\" 3>/dev/null\n"

// failLate has an upgrade fail when the successor is already serving, after a call of meanwhile.
// The connections that it has accepted die with it.
func failLate(t *testing.T, dataDir, script string, meanwhile func()) {
	t.Helper()
	pid := func() int {
		status, _ := control.FetchStatus(t.Context(), dataDir)
		return status.PID
	}
	before, result := pid(), make(chan error, 1)
	go func() {
		_, err := control.Upgrade(t.Context(), dataDir, control.UpgradeRequest{Binary: script, Timeout: patience})
		result <- err
	}()
	var successor int
	require.Eventually(t, func() bool {
		successor = pid()
		return successor != before && successor != 0
	}, patience, 10*time.Millisecond)
	meanwhile()
	require.NoError(t, syscall.Kill(successor, syscall.SIGKILL))
	require.ErrorContains(t, <-result, "the upgrade failed, and the node goes on serving: ")
	require.Equal(t, before, pid())
}

func (l *lineage) loadsPages() {
	l.t.Helper()
	for _, protocol := range visitor.Protocols {
		v := visitor.New(protocol, nil)
		assert.NoError(l.t, v.Load(l.t.Context(), "https://"+l.at.HTTPS+"/", page))
		v.Close()
	}
}

// conversation is one request or WebSocket that stays open, and echoes. It cannot be retried.
type conversation struct {
	t    *testing.T
	name string
	to   io.WriteCloser
	from io.Reader
	end  func()
}

func (l *lineage) stream(protocol int) *conversation {
	v := visitor.New(protocol, nil)
	body, to := io.Pipe()
	request, err := http.NewRequestWithContext(l.t.Context(), http.MethodPost, "https://"+l.at.HTTPS+"/stream", io.MultiReader(strings.NewReader("!"), body))
	require.NoError(l.t, err)
	response, err := v.RoundTrip(request)
	require.NoError(l.t, err)
	require.Equal(l.t, protocol, response.ProtoMajor)
	_, err = io.ReadFull(response.Body, make([]byte, 1))
	require.NoError(l.t, err)
	return &conversation{l.t, response.Proto, to, response.Body, func() {
		to.Close()
		_, err := io.ReadAll(response.Body)
		assert.NoError(l.t, err, "the end of a stream over %s", response.Proto)
		response.Body.Close()
		v.Close()
	}}
}

func (l *lineage) webSocket() *conversation {
	socket, _, err := websocket.Dial(l.t.Context(), "ws://"+l.at.HTTP+"/socket", nil)
	require.NoError(l.t, err)
	conn := websocket.NetConn(l.t.Context(), socket, websocket.MessageText)
	return &conversation{l.t, "WebSocket", conn, conn, func() { assert.NoError(l.t, conn.Close()) }}
}

func (c *conversation) exchange() {
	c.t.Helper()
	said := page[:5000]
	heard, result := make([]byte, len(said)), make(chan error, 1)
	go func() {
		_, err := io.WriteString(c.to, said)
		if err == nil {
			_, err = io.ReadFull(c.from, heard)
		}
		result <- err
	}()
	select {
	case err := <-result:
		require.NoError(c.t, err, c.name)
		require.True(c.t, said == string(heard), "%s echoed something else", c.name)
	case <-time.After(patience / 3):
		require.Fail(c.t, "no echo", c.name)
	}
}
