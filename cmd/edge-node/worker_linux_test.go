package main

import (
	"bytes"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/internal/testlab"
)

// sandboxes returns the IDs of the serving process's children.
func (n *fleetNode) sandboxes() (pids []int) {
	parent := fmt.Appendf(nil, "\nPPid:\t%d\n", n.status().PID)
	files, err := filepath.Glob("/proc/[0-9]*/status")
	require.NoError(n.t, err)
	for _, file := range files {
		if status, _ := os.ReadFile(file); bytes.Contains(status, parent) { // it may have gone
			pid, err := strconv.Atoi(filepath.Base(filepath.Dir(file)))
			require.NoError(n.t, err)
			pids = append(pids, pid)
		}
	}
	return pids
}

func (f *fleet) awaitEnd(pids []int) {
	f.t.Helper()
	require.NotEmpty(f.t, pids)
	for _, pid := range pids {
		f.await("a sandbox to end", func() bool {
			status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
			return err != nil || bytes.Contains(status, []byte("(zombie)"))
		})
	}
}

// slowShop is a node whose Worker, given /slow, waits for an origin that waits for the test. ask starts
// such a request, and returns a function that lets it finish.
func slowShop(t *testing.T) (n *fleetNode, ask func() (answer func() string)) {
	arrived, proceed := make(chan struct{}), make(chan struct{})
	origin := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		arrived <- struct{}{}
		select {
		case <-proceed:
		case <-r.Context().Done():
		}
	}))
	t.Cleanup(origin.Close)
	f := &fleet{t: t, dir: t.TempDir(), origin: origin.URL}
	n = f.alone("a", "timeouts: {shutdown: 1m}", "sites:\n"+f.scriptedShop(`if (request.url.endsWith("/slow")) await fetch(request); `+saysItsWord, "mussel"))
	f.nodes = map[string]*fleetNode{"a": n}
	return n, func() func() string {
		answer := make(chan string, 1)
		go func() { answer <- n.get("shop", "/slow") }()
		select {
		case <-arrived:
		case early := <-answer:
			require.Fail(t, "the request did not wait", early)
		}
		return func() string {
			close(proceed)
			return <-answer
		}
	}
}

func TestSandboxesStartWithTheFirstWorkerAndEndWithTheNode(t *testing.T) {
	t.Parallel()
	f := &fleet{t: t, dir: t.TempDir(), origin: "http://127.0.0.1:1"}
	n := f.alone("a", "", oneShop(f))
	assert.Empty(t, n.sandboxes())
	n.mustRun("apply", f.next("", f.scriptedShop(saysItsWord, "mussel")))
	assert.Equal(t, "mussel/9", n.says("shop"))
	pids := n.sandboxes()
	n.kill()
	f.awaitEnd(pids)
}

func TestWorkersServeThroughAnUpgrade(t *testing.T) {
	t.Parallel()
	n, ask := slowShop(t)
	old, answer, stop := n.sandboxes(), ask(), n.browse("shop")
	writeProgram(t, filepath.Join(n.dir, "hangs"), "#!/bin/sh\nexec sleep 100\n")
	output, err := n.run("upgrade", "--binary", "./hangs", "--timeout", "300ms")
	assert.Error(t, err, output)
	assert.Equal(t, old, n.sandboxes(), "only the successor is killed")

	n.upgrade()
	assert.Equal(t, []string{"mussel/9"}, slices.Collect(maps.Keys(stop()["a"])))
	assert.Equal(t, "mussel/9", answer(), "the old process still reads its table")
	n.awaitEnd(old)

	for _, pid := range n.sandboxes() {
		// It has its standard streams, and may have what the test was started with.
		expected := append(openFiles(pid, "[012]"), openFiles(os.Getpid(), "*")...)
		for _, file := range openFiles(pid, "*") {
			if !slices.Contains(expected, file) {
				assert.NotRegexp(t, `^(socket|pipe):|^`+regexp.QuoteMeta(n.dir), file, "the sandbox has inherited it")
			}
		}
	}
}

// openFiles may find none unless the test is root's.
func openFiles(pid int, descriptors string) (files []string) {
	links, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/%s", pid, descriptors))
	for _, link := range links {
		if file, err := os.Readlink(link); err == nil {
			files = append(files, file)
		}
	}
	return files
}

// systemd stops a service by signalling each of its processes.
func TestARequestOutlastsASignalToEveryProcess(t *testing.T) {
	t.Parallel()
	n, ask := slowShop(t)
	answer, pids := ask(), n.sandboxes()
	for _, pid := range append(pids, n.cmd.Process.Pid) {
		require.NoError(t, syscall.Kill(pid, syscall.SIGTERM))
	}
	n.await("the node to begin stopping", func() bool { return n.status().Stopping })
	assert.Equal(t, "mussel/9", answer())
	n.awaitEnd(pids)
}

func TestMissingConfinementIsSaidAtStartUp(t *testing.T) {
	t.Parallel()
	f := &fleet{t: t, dir: t.TempDir(), origin: "http://127.0.0.1:1"}
	configure := func(keys string) {
		f.write("a.yaml", fmt.Sprintf("version: 1\nnode: {data_dir: a, http: \"127.0.0.1:0\", workers: {%s}}\nsites:\n%s", keys, f.scriptedShop(saysItsWord, "mussel")))
	}
	n := &fleetNode{fleet: f, name: "a"}
	t.Cleanup(n.kill)
	start := func() (said string) {
		log, err := os.Create(filepath.Join(f.dir, "a.log"))
		require.NoError(t, err)
		defer log.Close()
		n.cmd = exec.Command("edge-node", "serve", "--config", "a.yaml")
		// A user who has no ID in a namespace can make no more of them.
		n.cmd.Dir, n.cmd.Stderr, n.cmd.SysProcAttr = f.dir, log, &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWUSER}
		if err := n.cmd.Start(); err != nil {
			n.cmd = nil
			testlab.Skip(t, "this system allows no user namespace: "+err.Error())
		}
		f.await("the node to serve", func() (isServing bool) {
			all, _ := os.ReadFile(log.Name())
			said, _, isServing = strings.Cut(string(all), "msg=serving")
			return isServing
		})
		n.address = n.status().Listeners.HTTP
		return said
	}
	configure("")
	assert.Regexp(t, `level=WARN msg="Workers are not fully confined.*missing=.*namespaces`, start())
	assert.Equal(t, "mussel/9", n.says("shop"))
	assert.Contains(t, n.mustRun("status"), "NOT CONFINED")

	t.Log("a successor that cannot run a Worker does not take over from a process that can")
	configure("require_confinement: true")
	output, err := n.run("upgrade")
	if !assert.Error(t, err) {
		n.successor, _ = os.FindProcess(n.status().PID)
	}
	assert.Contains(t, output, "site shop: its Worker does not load: workers: sandboxes cannot be confined")
	assert.Equal(t, "mussel/9", n.says("shop"))

	n.stop()
	assert.Contains(t, start(), "sandboxes cannot be confined")
	assert.Equal(t, "503", n.says("shop"))
	assert.Contains(t, n.mustRun("status"), "none can run")
}
