package cache_test

import (
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/cache"
	"github.com/foreshore-go/foreshore/internal/testlab/alloctest"
	"github.com/foreshore-go/foreshore/internal/testlab/cachetest"
)

// sized answers /SIZE/anything with that many bytes.
func sized() *cachetest.Origin {
	return originOf(func(w http.ResponseWriter, r *http.Request, _ int) {
		size := strings.Split(r.URL.Path, "/")[1]
		cachetest.Add(w.Header(), fresh, "Content-Length: "+size)
		_, _ = io.WriteString(w, bodyOf(r.URL.Path))
	})
}

func bodyOf(path string) string {
	size, _ := strconv.Atoi(strings.Split(path, "/")[1])
	return cachetest.Body(path, size)
}

func files(t *testing.T, dir string) (paths []string, bytes int64) {
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || entry.Name() == "lock" {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			paths, bytes = append(paths, path), bytes+info.Size()
		}
		return err
	}))
	return paths, bytes
}

func TestAScanDoesNotPushOutWhatIsPopular(t *testing.T) {
	origin := sized()
	h := open(t, cache.Options{MemoryBytes: 4 << 20}).Handler(origin)
	popular := func() {
		for i := range 200 {
			get(h, fmt.Sprint("/10000/popular", i))
		}
	}
	popular()
	popular()
	for i := range 4000 {
		get(h, fmt.Sprint("/10000/scan", i))
	}
	before := origin.Calls()
	popular()
	assert.Equal(t, before, origin.Calls())
}

func TestBudgetsHold(t *testing.T) {
	const budget = 8 << 20
	for _, size := range []int{10, 3000, 200_000} {
		before := alloctest.Heap()
		c := open(t, cache.Options{MemoryBytes: budget})
		h := c.Handler(sized())
		for i := range 3 * budget / (size + 1000) {
			get(h, fmt.Sprintf("/%d/%d", size, i))
		}
		assert.InDelta(t, budget, c.Stats().MemoryBytes, budget/20)
		assert.Less(t, alloctest.Heap()-before, int64(budget*13/10), "the heap, with bodies of %d bytes", size)
		runtime.KeepAlive(c)
	}
	opts := cache.Options{MemoryBytes: 1 << 20, Dir: t.TempDir(), DiskBytes: budget}
	for _, opts.DiskBytes = range []int64{budget, budget / 4} {
		c := open(t, opts)
		h := c.Handler(sized())
		for i := range 200 {
			get(h, fmt.Sprintf("/%d/%d", 1000*i, i))
		}
		c.Close()
		_, bytes := files(t, opts.Dir)
		assert.LessOrEqual(t, bytes, opts.DiskBytes)
		assert.Greater(t, bytes, opts.DiskBytes*3/4)
	}
}

func TestMarksAndVariantsAreBounded(t *testing.T) {
	c := open(t, cache.Options{})
	h := c.Handler(originOf(func(w http.ResponseWriter, r *http.Request, n int) {
		respond(w, n, map[bool]string{true: fresh, false: "Cache-Control: private"}[r.URL.Path == "/"], "Vary: Cookie")
	}))
	before := alloctest.Heap()
	for i := range 30_000 {
		get(h, fmt.Sprint("/private/", strings.Repeat("long", 50), i))
	}
	assert.Less(t, alloctest.Heap()-before, int64(200_000))
	for i := range 1000 {
		get(h, "/", fmt.Sprint("Cookie: id=", i))
	}
	assert.EqualValues(t, 256, c.Stats().Objects)
}

func TestACorruptFileIsAMiss(t *testing.T) {
	for _, path := range []string{"/1000/small", "/300000/larger-than-memory-takes"} {
		for name, damage := range map[string]func(data []byte) []byte{
			"its magic": func(b []byte) []byte { b[0]++; return b }, "its first block": func(b []byte) []byte { b[10]++; return b },
			"its last block": func(b []byte) []byte { b[len(b)-500]++; return b }, "its head": func(b []byte) []byte { b[len(b)-30]++; return b },
			"its size": func(b []byte) []byte { b[len(b)-10]++; return b }, "cut short": func(b []byte) []byte { return b[:len(b)/2] },
			"emptied": func([]byte) []byte { return nil },
		} {
			for _, whileOpen := range []bool{false, true} {
				opts, origin := cache.Options{MemoryBytes: 1 << 20, Dir: t.TempDir()}, sized()
				c := open(t, opts)
				get(c.Handler(origin), path)
				if c.Close(); whileOpen {
					c = open(t, opts)
				}
				paths, _ := files(t, opts.Dir)
				data, err := os.ReadFile(paths[0])
				require.NoError(t, err)
				require.NoError(t, os.WriteFile(paths[0], damage(data), 0o600))
				if !whileOpen {
					c = open(t, opts)
				}
				result := get(c.Handler(origin), path)
				assert.True(t, result.Body == bodyOf(path) && !result.Aborted, "%s with %s", path, name)
				assert.Equal(t, 2, origin.Calls())
				assert.EqualValues(t, 1, c.Stats().Corruptions)
				assert.NoFileExists(t, paths[0])
			}
		}
	}
}

// testdata/v1 was written by the first release.
func TestDiskFormatV1(t *testing.T) {
	inBubble(t, "opens", func(t *testing.T) {
		dir := t.TempDir()
		require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/v1")))
		require.NoError(t, os.WriteFile(filepath.Join(dir, "notes.txt"), nil, 0o600))
		c := open(t, cache.Options{Dir: dir, Policy: always(cache.Policy{Partition: "pt"})})
		result := get(c.Handler(http.NotFoundHandler()), "/page?a=1", "Accept-Encoding: gzip")
		assert.Equal(t, "response 1", result.Body)
		assert.Equal(t, "foreshore; hit; ttl=600", result.CacheStatus())
		for name, value := range map[string]string{
			"Cache-Control": "max-age=600", "Content-Type": "text/plain; charset=utf-8", "Date": "Sat, 01 Jan 2000 00:00:00 GMT", "Vary": "Accept-Encoding",
		} {
			assert.Equal(t, value, result.Header.Get(name))
		}
		assert.Equal(t, http.StatusOK, result.Status)
		count, err := c.Purge(t.Context(), cache.Purge{Tags: []string{"news"}})
		require.NoError(t, err)
		assert.Equal(t, 1, count)
		assert.FileExists(t, filepath.Join(dir, "notes.txt"))
	})
	// No purge could reach it here, so it must not be there for that release to serve again.
	inBubble(t, "a later one is named and deleted", func(t *testing.T) {
		const name = "50/50efb8aedeea4fa1.object"
		data, err := os.ReadFile("testdata/v1/" + name)
		require.NoError(t, err)
		data[4] = 2
		dir, log := t.TempDir(), new(strings.Builder)
		require.NoError(t, os.CopyFS(dir, fstest.MapFS{name: {Data: data}}))
		c := open(t, cache.Options{Dir: dir, Logger: slog.New(slog.NewTextHandler(log, nil))})
		assert.Zero(t, c.Stats().Objects)
		assert.Contains(t, log.String(), "version 2, and this release reads 1")
		assert.NoFileExists(t, filepath.Join(dir, name))
	})
}

// summingClient keeps nothing of a body, and notes the largest heap on the way.
type summingClient struct {
	header      http.Header
	sum         uint32
	bytes, heap int64
}

func (w *summingClient) Header() http.Header { return w.header }
func (w *summingClient) WriteHeader(int)     {}

func (w *summingClient) Write(data []byte) (int, error) {
	const step = 256 << 20
	if w.bytes/step != (w.bytes+int64(len(data)))/step {
		w.heap = max(w.heap, alloctest.Heap())
	}
	w.sum, w.bytes = crc32.Update(w.sum, crc32.IEEETable, data), w.bytes+int64(len(data))
	return len(data), nil
}

func TestBigObjectsTakeConstantMemory(t *testing.T) {
	if testing.Short() {
		t.Skip("it moves gigabytes")
	}
	for name, c := range map[string]struct {
		size     int64
		declared bool
		opts     cache.Options
		fetches  int
	}{
		"4 GB passes":                   {4_400_000_000, true, cache.Options{}, 2},
		"4 GB of unknown length passes": {4_400_000_000, false, cache.Options{MemoryBytes: 16 << 20}, 2},
		"600 MB is stored":              {600_000_000, false, cache.Options{Dir: t.TempDir()}, 1},
	} {
		block := []byte(cachetest.Body("big", 1_000_000))
		origin := originOf(func(w http.ResponseWriter, _ *http.Request, _ int) {
			if cachetest.Add(w.Header(), fresh); c.declared {
				w.Header().Set("Content-Length", fmt.Sprint(c.size))
			}
			for range c.size / int64(len(block)) {
				_, _ = w.Write(block)
			}
		})
		want := &summingClient{header: http.Header{}}
		origin.Serve(want, nil, 0)
		h := open(t, c.opts).Handler(origin)
		before := alloctest.Heap()
		for range 2 {
			got := &summingClient{header: http.Header{}}
			h.ServeHTTP(got, cachetest.Request(t.Context(), "/"))
			assert.Equal(t, []int64{c.size, int64(want.sum)}, []int64{got.bytes, int64(got.sum)}, name)
			assert.Less(t, got.heap-before, int64(8<<20), name)
		}
		assert.Equal(t, c.fetches, origin.Calls(), name)
	}
}

func TestAHitAllocatesLittle(t *testing.T) {
	h := open(t, cache.Options{}).Handler(cachetest.NewOrigin(fresh, "Vary: Accept-Encoding"))
	r, w := cachetest.Request(t.Context(), "/?a=b", "Accept-Encoding: gzip, deflate, br"), &summingClient{header: http.Header{}}
	assert.LessOrEqual(t, alloctest.Count(func() {
		clear(w.header)
		h.ServeHTTP(w, r)
	}), 3)
}
