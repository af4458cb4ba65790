package workers_test

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/workers"
)

// onlySandbox returns the ID of this process's one child.
func onlySandbox(t *testing.T) int {
	statuses, err := filepath.Glob("/proc/[0-9]*/status")
	require.NoError(t, err)
	var children []string
	for _, file := range statuses {
		if status, _ := os.ReadFile(file); strings.Contains(string(status), "\nPPid:\t"+strconv.Itoa(os.Getpid())+"\n") {
			children = append(children, filepath.Base(filepath.Dir(file)))
		}
	}
	require.Len(t, children, 1)
	pid, err := strconv.Atoi(children[0])
	require.NoError(t, err)
	return pid
}

func TestASandboxIsConfined(t *testing.T) {
	t.Setenv("PROXY_PASSWORD", "tide-table-77")
	inherited, err := syscall.Open(filepath.Join(t.TempDir(), "inherited"), syscall.O_CREAT|syscall.O_RDWR, 0o600)
	require.NoError(t, err)
	defer func() { assert.NoError(t, syscall.Close(inherited)) }()
	f := newFixture(t, workers.Options{})
	if !f.Stats().Confined {
		assert.Contains(t, f.log.String(), "level=WARN")
		require.Empty(t, os.Getenv("FORESHORE_TEST_REQUIRE"), "sandboxes cannot be confined here")
		t.Skip("sandboxes cannot be confined here")
	}
	get(f.load(workers.Script{Source: []byte(counting)}), "/").mustBe(t, 200, "1")
	dir := "/proc/" + strconv.Itoa(onlySandbox(t))

	for _, kind := range []string{"user", "mnt", "net", "pid", "ipc", "uts"} {
		ours, _ := os.Readlink("/proc/self/ns/" + kind)
		theirs, err := os.Readlink(dir + "/ns/" + kind)
		require.NoError(t, err)
		assert.NotEqual(t, ours, theirs)
	}
	files, err := os.ReadDir(dir + "/root")
	require.NoError(t, err)
	assert.Empty(t, files)
	environment, err := os.ReadFile(dir + "/environ")
	require.NoError(t, err)
	assert.NotContains(t, string(environment), "tide-table-77")
	descriptors, _ := filepath.Glob(dir + "/fd/*")
	require.NotEmpty(t, descriptors)
	for _, descriptor := range descriptors {
		target, _ := os.Readlink(descriptor)
		assert.NotContains(t, target, "inherited")
	}
	threads, _ := filepath.Glob(dir + "/task/*/status")
	require.NotEmpty(t, threads)
	for _, thread := range threads {
		status, err := os.ReadFile(thread)
		require.NoError(t, err)
		assert.Contains(t, string(status), "Seccomp:\t2")
		assert.Contains(t, string(status), "NoNewPrivs:\t1")
	}
}

func TestAKilledSandboxFailsOnlyItsRequestsInFlight(t *testing.T) {
	f, g := newFixture(t, workers.Options{}), newGate()
	working, idle := f.load(workers.Script{Name: "working", Source: []byte(counting)}), f.load(workers.Script{Name: "idle", Source: []byte(counting)})
	inFlight := g.ask(working, "/")
	<-g.entered
	require.NoError(t, syscall.Kill(onlySandbox(t), syscall.SIGKILL))
	(<-inFlight).mustHave(t, 503, "was stopped")
	get(working, "/").mustBe(t, 200, "1")
	get(idle, "/").mustBe(t, 200, "1")
	assert.True(t, working.Stats().Apart, "it may have been the cause")
	assert.False(t, idle.Stats().Apart)
	assert.EqualValues(t, 1, f.Stats().Replacements)
}

func TestAWorkerThatIsStoppedAtTheCeilingGivesItsMemoryBack(t *testing.T) {
	skipIfShort(t)
	f, g := newFixture(t, workers.Options{MemoryBytes: 128 << 20}), newGate()
	large, small := f.load(holding("large", 200, "for (;;);")), f.load(holding("small", 80, "await fetch(request)"))
	statm := "/proc/" + strconv.Itoa(onlySandbox(t)) + "/statm"
	resident := func() int {
		text, err := os.ReadFile(statm)
		require.NoError(t, err)
		pages, err := strconv.Atoi(strings.Fields(string(text))[1])
		require.NoError(t, err)
		return pages * os.Getpagesize()
	}
	stopped := g.ask(large, "/")
	eventually(t, "the sandbox has grown", func() bool { return resident() > 200<<20 })
	spared := g.ask(small, "/")
	(<-stopped).mustHave(t, 503, "short of memory")
	eventually(t, "the sandbox has shrunk", func() bool { return resident() < 180<<20 })
	close(g.open)
	(<-spared).mustBe(t, 200, "80")
}
