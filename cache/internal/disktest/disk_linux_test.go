package disktest

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/cache"
	"github.com/foreshore-go/foreshore/internal/testlab"
	"github.com/foreshore-go/foreshore/internal/testlab/cachetest"
)

const childDir = "FORESHORE_TEST_CACHE_DIR"

func body(path string) string {
	n, _ := strconv.Atoi(path[1:])
	return cachetest.Body(path, n*7919%400_000)
}

func origin(w http.ResponseWriter, r *http.Request) {
	cachetest.Add(w.Header(), "Cache-Control: max-age=600", `ETag: "1"`, "X-Padding: "+strings.Repeat("x", rand.IntN(100)))
	if r.Header.Get("If-None-Match") != "" {
		w.WriteHeader(http.StatusNotModified)
		return
	}
	for rest := body(r.URL.Path); rest != ""; rest = rest[min(len(rest), 20_000):] {
		_, _ = io.WriteString(w, rest[:min(len(rest), 20_000)])
	}
}

func open(t *testing.T, dir string) (*cache.Cache, http.Handler) {
	c, err := cache.New(cache.Options{MemoryBytes: 1 << 20, Dir: dir})
	require.NoError(t, err)
	t.Cleanup(func() { c.Close() })
	return c, c.Handler(http.HandlerFunc(origin))
}

// child runs the calling test again, in a process of its own.
func child(t *testing.T, dir string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$", "-test.timeout=2m")
	cmd.Env = append(os.Environ(), childDir+"="+dir)
	return cmd
}

func TestTheDiskSurvivesKill9(t *testing.T) {
	const keys = 200
	if dir := os.Getenv(childDir); dir != "" {
		c, h := open(t, dir)
		work := func() {
			for {
				path := fmt.Sprint("/", rand.IntN(keys))
				if cachetest.Get(h, path, "Cache-Control: no-cache"); rand.IntN(10) == 0 {
					_, _ = c.Purge(t.Context(), cache.Purge{URLs: []string{"http://shop.example" + path}})
				}
				fmt.Println()
			}
		}
		go work()
		go work()
		work()
	}
	dir := t.TempDir()
	for range 10 {
		cmd := child(t, dir)
		progress, err := cmd.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, cmd.Start())
		_, err = bufio.NewReader(progress).Discard(60)
		require.NoError(t, err)
		require.NoError(t, cmd.Process.Kill())
		_ = cmd.Wait()
	}
	c, h := open(t, dir)
	unfinished, err := filepath.Glob(dir + "/*/*.partial")
	require.NoError(t, err)
	assert.Empty(t, unfinished)
	for i := range keys {
		path := fmt.Sprint("/", i)
		require.True(t, cachetest.Get(h, path).Body == body(path), path)
	}
	assert.Greater(t, c.Stats().Hits, uint64(keys/2))
}

func TestAFullDiskPassesThrough(t *testing.T) {
	dir := os.Getenv(childDir)
	if dir == "" {
		cmd := child(t, t.TempDir())
		cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
		output, err := cmd.CombinedOutput()
		if cmd.Process == nil {
			testlab.Skip(t, "a file system of its own needs root: "+err.Error())
		}
		require.NoError(t, err, "%s", output)
		return
	}
	require.NoError(t, syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=2m"))
	c, h := open(t, dir)
	for i := range 100 {
		path := fmt.Sprint("/", i)
		waits := []func() cachetest.Result{cachetest.Start(t.Context(), h, path), cachetest.Start(t.Context(), h, path)}
		for _, wait := range waits {
			result := wait()
			require.True(t, result.Body == body(path) && !result.Aborted, path)
		}
	}
	assert.NotZero(t, c.Stats().DiskErrors)
	assert.Contains(t, cachetest.Get(h, "/102").CacheStatus(), "stored", "memory still works")

	_, err := c.Purge(t.Context(), cache.Purge{Everything: true})
	require.NoError(t, err)
	cachetest.Get(h, "/141")
	assert.Contains(t, cachetest.Get(h, "/141").CacheStatus(), "hit", "and so does the disk, once it has room")
}
