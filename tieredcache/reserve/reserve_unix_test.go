//go:build unix

package reserve

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/cache"
	"github.com/foreshore-go/foreshore/internal/testlab"
	"github.com/foreshore-go/foreshore/internal/testlab/cachetest"
)

const (
	lasting  = "Cache-Control: max-age=36000"
	patience = time.Minute
)

var get = cachetest.Get

// fixture is a reserve in a folder of its own, with a clock that can be put forward.
type fixture struct {
	*Reserve
	t      *testing.T
	ahead  atomic.Int64
	stores atomic.Int64 // calls of Store that have returned
}

func (f *fixture) Store(ctx context.Context, e cache.Entry, data io.Reader) error {
	defer f.stores.Add(1)
	return f.Reserve.Store(ctx, e, data)
}

func newFixture(t *testing.T, s3 *testlab.Seaweed, opts Options) *fixture {
	f := &fixture{t: t}
	opts.Endpoint, opts.Bucket, opts.Prefix = s3.URL, cmp.Or(opts.Bucket, testlab.S3Bucket), rand.Text()
	opts.AccessKey, opts.SecretKey, opts.Timeout = testlab.S3AccessKey, cmp.Or(opts.SecretKey, testlab.S3SecretKey), cmp.Or(opts.Timeout, patience)
	var err error
	f.Reserve, err = open(opts, func() time.Time { return time.Now().Add(time.Duration(f.ahead.Load())) })
	require.NoError(t, err)
	t.Cleanup(func() { f.Close() })
	return f
}

// server returns an empty cache, as after evicting everything.
func (f *fixture) server() *cache.Cache {
	c, err := cache.New(cache.Options{Reserve: f})
	require.NoError(f.t, err)
	f.t.Cleanup(func() { c.Close() })
	return c
}

// fill gets a response from the origin, and waits until the reserve has been offered it.
func (f *fixture) fill(origin http.Handler, target string, fields ...string) cachetest.Result {
	before := f.stores.Load()
	result := get(f.server().Handler(origin), target, fields...)
	require.Eventually(f.t, func() bool { return f.stores.Load() > before }, patience, time.Millisecond, target)
	return result
}

// has reports whether an empty cache can do without the origin.
func (f *fixture) has(target string, fields ...string) bool {
	return get(f.server().Handler(http.NotFoundHandler()), target, fields...).Status == http.StatusOK
}

func (f *fixture) names(folder string) (names []string) {
	for found, err := range f.list(f.t.Context(), f.root()+folder, "") {
		require.NoError(f.t, err)
		names = append(names, found.Key)
	}
	return names
}

func (f *fixture) read(name string) ([]byte, map[string]string) {
	body, info, _, err := f.client.GetObject(f.t.Context(), f.opts.Bucket, name, minio.GetObjectOptions{})
	require.NoError(f.t, err)
	defer body.Close()
	data, err := io.ReadAll(body)
	require.NoError(f.t, err)
	return data, info.UserMetadata
}

func (f *fixture) write(name string, data []byte, metadata map[string]string) {
	_, err := f.client.Client.PutObject(f.t.Context(), f.opts.Bucket, name, strings.NewReader(string(data)), int64(len(data)), minio.PutObjectOptions{UserMetadata: metadata})
	require.NoError(f.t, err)
}

func serving(body string) *cachetest.Origin {
	return &cachetest.Origin{Serve: func(w http.ResponseWriter, _ *http.Request, _ int) {
		cachetest.Add(w.Header(), lasting, "Set-Cookie: id=1", "Age: 7")
		_, _ = io.WriteString(w, body)
	}}
}

func TestWithSeaweedFS(t *testing.T) {
	if testing.Short() {
		t.Skip("it starts SeaweedFS twice")
	}
	s3 := testlab.RequireSeaweed(t, t.TempDir())
	for _, c := range []struct {
		name string
		test func(*fixture)
	}{
		{"what is fresh for ten hours outlives the servers", testKeeps},
		{"variants are apart", testVariants},
		{"a stale object is validated", testValidates},
		{"purges", testPurges},
		{"a request keeps an object for thirty days", testRetention},
		{"corruption is a miss", testCorruption},
		{"format 1 opens", testFormatV1},
	} {
		t.Run(c.name, func(t *testing.T) { c.test(newFixture(t, s3, Options{})) })
	}
	t.Run("a wrong key or bucket is named", func(t *testing.T) {
		for want, opts := range map[string]Options{"signature": {SecretKey: "wrong"}, "bucket does not exist": {Bucket: "absent"}} {
			_, err := newFixture(t, s3, opts).Load(t.Context(), cache.Entry{URL: "http://a/"})
			assert.ErrorContains(t, err, want)
			assert.NotErrorIs(t, err, fs.ErrNotExist)
		}
	})
	t.Run("it goes away", func(t *testing.T) { testOutage(newFixture(t, s3, Options{Timeout: time.Second}), s3) })
}

func testKeeps(f *fixture) {
	for _, size := range []int{0, 1000, 64 << 10, 9_000_000} {
		body, target := cachetest.Body("kept", size), fmt.Sprint("/", size)
		origin := serving(body)
		f.fill(origin, target)
		c := f.server()
		result := get(c.Handler(origin), target)
		assert.True(f.t, result.Body == body)
		assert.Regexp(f.t, `^reserve; hit, foreshore; fwd=uri-miss; stored; ttl=359`, result.CacheStatus())
		assert.Empty(f.t, result.Header["Set-Cookie"])
		assert.Equal(f.t, 1, origin.Calls())
	}
	f.fill(cachetest.NewOrigin("Cache-Control: max-age=35999"), "/brief")
	assert.False(f.t, f.has("/brief"))
	assert.False(f.t, f.has("/1000", "Authorization: a"))
	assert.False(f.t, f.has("http://other.example/1000"))
	assert.Len(f.t, f.names("objects/"), 4)
}

func testVariants(f *fixture) {
	origin, languages := cachetest.NewOrigin(lasting, "Vary: Accept-Language"), []string{"Accept-Language: en", "Accept-Language: pt", "Accept-Language: de"}
	for _, language := range languages {
		f.fill(origin, "/", language)
	}
	for i, language := range languages {
		assert.Equal(f.t, fmt.Sprint("response ", i+1), get(f.server().Handler(origin), "/", language).Body)
	}
	assert.False(f.t, f.has("/", languages[0], "X-Forwarded-Host: other"))
	get(f.server().Handler(origin), "PUT /")
	require.Eventually(f.t, func() bool { return len(f.names("objects/")) == 0 }, patience, 10*time.Millisecond, "an unsafe request invalidates them all")
}

func testValidates(f *fixture) {
	var status atomic.Int64
	origin := &cachetest.Origin{Serve: func(w http.ResponseWriter, r *http.Request, n int) {
		if n == 1 {
			cachetest.Respond(w, n, lasting+", stale-if-error=600", "Age: 36001", `ETag: "1"`)
			return
		}
		assert.Equal(f.t, `"1"`, r.Header.Get("If-None-Match"))
		w.WriteHeader(int(status.Load()))
		cachetest.Respond(w, n)
	}}
	f.fill(origin, "/")
	for _, c := range []struct {
		status       int64
		body, detail string
	}{{304, "response 1", "fwd-status=304"}, {503, "response 1", "stale-if-error"}, {200, "response 4", "fwd=uri-miss"}} {
		status.Store(c.status)
		result := get(f.server().Handler(origin), "/")
		assert.Equal(f.t, c.body, result.Body)
		assert.Contains(f.t, result.CacheStatus(), c.detail)
	}
}

func testPurges(f *fixture) {
	const base = "http://shop.example"
	many := []string{base + "/many"}
	for i := range maxDeletedURLs {
		many = append(many, fmt.Sprint(base, "/absent/", i))
	}
	targets := []string{"/url", "/many", "/folder/a", "/tagged", "http://blog.example/", "/last"}
	for _, target := range targets {
		f.fill(cachetest.NewOrigin(lasting, "Cache-Tag: tag"+target), target)
	}
	for i, p := range []cache.Purge{
		{URLs: []string{base + "/url"}}, {URLs: many}, {Prefixes: []string{base + "/folder/"}},
		{Tags: []string{"TAG/tagged"}}, {Hosts: []string{"blog.example"}}, {Everything: true},
	} {
		_, err := f.server().Purge(f.t.Context(), cache.Purge{Site: "another", Everything: true})
		require.NoError(f.t, err)
		require.True(f.t, f.has(targets[i]), "%s before its purge", targets[i])
		_, err = f.server().Purge(f.t.Context(), p)
		require.NoError(f.t, err)
		require.False(f.t, f.has(targets[i]), targets[i])
	}
	assert.Empty(f.t, f.names("objects/"))

	later := cache.Entry{URL: base + "/last", Lifetime: day, Fetched: time.Now().Add(2 * maxClockSkew)}
	require.NoError(f.t, f.Store(f.t.Context(), later, strings.NewReader("")))
	assert.True(f.t, f.loads(later), "what is fetched later is kept")
}

func (f *fixture) loads(e cache.Entry) bool {
	data, err := f.Load(f.t.Context(), e)
	if errors.Is(err, fs.ErrNotExist) {
		return false
	}
	require.NoError(f.t, err)
	return data.Close() == nil
}

func testRetention(f *fixture) {
	for _, target := range []string{"/asked", "/forgotten", "/purged", "/never-read"} {
		f.fill(serving("body"), target)
	}
	entry := func(target string) cache.Entry {
		return cache.Entry{URL: "http://shop.example" + target, Lifetime: day}
	}
	require.NoError(f.t, f.Purge(f.t.Context(), cache.Purge{Prefixes: []string{"http://shop.example/purged"}}))
	modified := func() time.Time {
		info, err := f.client.StatObject(f.t.Context(), f.opts.Bucket, f.nameOf(entry("/asked")), minio.StatObjectOptions{})
		require.NoError(f.t, err)
		return info.LastModified
	}
	stored := modified()
	time.Sleep(time.Second) // the resolution of S3's own clock

	f.ahead.Store(int64(29 * day))
	require.NoError(f.t, f.sweep(f.t.Context()))
	assert.True(f.t, f.has("/asked"))
	require.Eventually(f.t, func() bool { return modified().After(stored) }, patience, 10*time.Millisecond)
	require.NoError(f.t, f.Renew(f.t.Context(), entry("/purged")))
	assert.False(f.t, f.loads(entry("/purged")), "renewing does not undo a purge")

	f.ahead.Store(int64(58 * day))
	assert.True(f.t, f.loads(entry("/asked")))
	assert.False(f.t, f.loads(entry("/forgotten")))
	assert.Len(f.t, f.names("objects/"), 2)
	f.ahead.Store(int64(90 * day))
	require.NoError(f.t, f.sweep(f.t.Context()))
	assert.Equal(f.t, []string{f.root() + "swept"}, f.names(""))
}

func testCorruption(f *fixture) {
	body := cachetest.Body("page", 300_000)
	f.fill(serving(body), "/")
	name := f.names("objects/")[0]
	whole, metadata := f.read(name)
	for _, at := range []int{2, 12, 45, 100, 1000, 250_000} {
		flipped := slices.Clone(whole)
		flipped[at]++
		for _, damaged := range [][]byte{flipped, whole[:at]} {
			f.write(name, damaged, metadata)
			origin := serving(body)
			result := f.fill(origin, "/")
			assert.True(f.t, result.Body == body && !result.Aborted, "damage at %d", at)
			assert.Equal(f.t, 1, origin.Calls())
		}
	}
	require.True(f.t, f.has("/"), "and it is mended")
	_, start := f.recordsFrom("", time.Now())
	f.write(start, []byte("what was purged?"), nil)
	assert.False(f.t, f.has("/"))
}

// The files in testdata were written by the first release.
func testFormatV1(f *fixture) {
	const site = "e3b0c44298fc1c149afbf4c8996fb924"
	object, err := os.ReadFile("testdata/object.v1")
	require.NoError(f.t, err)
	record, err := os.ReadFile("testdata/purge.v1")
	require.NoError(f.t, err)
	now := fmt.Sprint(time.Now().UnixNano())
	f.write(f.opts.Prefix+"/v1/objects/"+site+"/390c11cc9879c36a2a2f6ddef578c64c-", object, map[string]string{"Renewed": now})
	assert.Equal(f.t, "response 1", get(f.server().Handler(http.NotFoundHandler()), "/page").Body)
	f.write(f.opts.Prefix+"/v1/purges/"+site+"/0"+now+"-A", record, nil)
	assert.NotNil(f.t, decodeRecord(record))
	assert.False(f.t, f.has("/page"))
}

func testOutage(f *fixture, s3 *testlab.Seaweed) {
	origin := serving("body")
	f.fill(origin, "/kept")
	visit := func(c *cache.Cache, h http.Handler) {
		for i := range 20 {
			result := get(h, fmt.Sprint("/", i))
			require.Equal(f.t, []string{"200", "body"}, []string{fmt.Sprint(result.Status), result.Body})
		}
		assert.InDelta(f.t, 2, c.Stats().ReserveErrors, 1, "it is left alone for a while")
	}
	require.NoError(f.t, s3.Process.Signal(syscall.SIGSTOP))
	hung := f.server()
	visit(hung, hung.Handler(origin))

	s3.Kill()
	c := f.server()
	h := c.Handler(origin)
	visit(c, h)
	_, err := c.Purge(f.t.Context(), cache.Purge{Tags: []string{"news"}})
	failure, ok := errors.AsType[*cache.PurgeError](err)
	require.True(f.t, ok)
	assert.ErrorContains(f.t, failure.Reserve, "connection refused")

	s3.Start()
	require.Eventually(f.t, func() bool { return f.has("/kept") }, patience, 100*time.Millisecond)
	n := 0
	require.Eventually(f.t, func() bool {
		n++
		get(h, fmt.Sprint("/new/", n))
		return n > 1 && f.has(fmt.Sprint("/new/", n-1))
	}, patience, 100*time.Millisecond, "the same cache uses it again")
}

func TestBadOptions(t *testing.T) {
	for want, change := range map[string]func(*Options){
		"no path":       func(o *Options) { o.Endpoint += "/bucket" },
		"must be a URL": func(o *Options) { o.Endpoint = "127.0.0.1:1" },
		"bucket's name": func(o *Options) { o.Bucket = "" },
		"are required":  func(o *Options) { o.SecretKey = "" },
		"at least 24h":  func(o *Options) { o.Retention = time.Hour },
	} {
		opts := Options{Endpoint: "http://127.0.0.1:1", Bucket: "edge", AccessKey: "a", SecretKey: "b"}
		change(&opts)
		_, err := New(opts)
		assert.ErrorContains(t, err, want)
	}
}

func FuzzStoredData(f *testing.F) {
	for _, name := range []string{"testdata/object.v1", "testdata/purge.v1"} {
		data, err := os.ReadFile(name)
		require.NoError(f, err)
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		decodeRecord(data)
		if url, tags, err := readLabel(strings.NewReader(string(data))); err == nil {
			again, _, err := readLabel(strings.NewReader(string(appendLabel(nil, cache.Entry{URL: url, Tags: tags}))))
			require.NoError(t, err)
			require.Equal(t, url, again)
		}
	})
}
