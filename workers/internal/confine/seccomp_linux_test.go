//go:build amd64 || arm64

package confine

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

const probeVariable = "FORESHORE_TEST_PROBE"

func TestMain(m *testing.M) {
	if file := os.Getenv(probeVariable); file != "" {
		probe(file)
		unix.Exit(0)
	}
	os.Exit(m.Run())
}

// probe tries, on a thread made after the filter, what a sandbox must not do.
func probe(file string) {
	parent := os.Getppid()
	fmt.Println("filter:", filterCalls())
	var threads sync.WaitGroup
	for range 32 {
		threads.Go(runtime.LockOSThread) // which uses a thread up
	}
	threads.Go(func() {
		runtime.LockOSThread()
		_, err := unix.Open(file, unix.O_RDONLY, 0)
		fmt.Println("open:", err)
		_, err = unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)
		fmt.Println("socket:", err)
		fmt.Println("exec:", unix.Exec(file, nil, nil))
		_, _, errno := unix.RawSyscall(unix.SYS_CLONE, uintptr(unix.SIGCHLD), 0, 0)
		fmt.Println("fork:", errno)
		fmt.Println("signal:", unix.Tgkill(parent, parent, 0))
		_, err = unix.Mmap(-1, 0, 4096, unix.PROT_READ|unix.PROT_EXEC, unix.MAP_ANON|unix.MAP_PRIVATE)
		fmt.Println("new code:", err)
		_, err = unix.Mmap(-1, 0, 4096, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
		fmt.Println("new data:", err)
	})
	threads.Wait()
}

func TestTheFilterLeavesOnlyComputing(t *testing.T) {
	file := t.TempDir() + "/file"
	require.NoError(t, os.WriteFile(file, nil, 0o600))
	cmd := exec.CommandContext(t.Context(), os.Args[0])
	cmd.Env = []string{probeVariable + "=" + file}
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
	assert.Equal(t, `filter: <nil>
open: operation not permitted
socket: operation not permitted
exec: operation not permitted
fork: operation not permitted
signal: operation not permitted
new code: operation not permitted
new data: <nil>
`, string(output))
}
