package tieredcache_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/foreshore-go/foreshore/cache"
	"github.com/foreshore-go/foreshore/internal/testlab/cachetest"
	"github.com/foreshore-go/foreshore/tieredcache"
)

const (
	fresh    = "Cache-Control: max-age=600"
	patience = time.Minute
)

var get = cachetest.Get

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// world is servers that talk over loopback, before one origin.
type world struct {
	t       *testing.T
	origin  http.Handler
	opts    tieredcache.Options
	list    []tieredcache.Server
	servers map[string]*server

	mu    sync.Mutex
	asked []string // the data centres that have contacted the origin
	heard []string // those that have had a request from another server
}

type server struct {
	*tieredcache.Tiers
	handler  http.Handler
	listener *httptest.Server
}

func newWorld(t *testing.T, origin http.Handler) *world {
	return &world{t: t, origin: origin, servers: map[string]*server{}, opts: tieredcache.Options{
		Cache: cache.Options{MemoryBytes: 16 << 20, Secrets: cachetest.Secrets(), PeerTimeout: patience, CollapseTimeout: patience},
	}}
}

func (w *world) note(list *[]string, dataCentre string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	*list = append(*list, dataCentre)
}

func (w *world) take(list *[]string) (taken []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	taken, *list = *list, nil
	return taken
}

// add starts a data centre, whose servers are named after it with a number.
func (w *world) add(dataCentre string, size int, regional string) {
	for i := range size {
		opts := w.opts
		opts.Self, opts.Cache.Name = fmt.Sprint(dataCentre, i), dataCentre
		tiers, err := tieredcache.New(opts)
		require.NoError(w.t, err)
		s := &server{Tiers: tiers, handler: tiers.Handler(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
			w.note(&w.asked, dataCentre)
			w.origin.ServeHTTP(out, r)
		}))}
		s.listener = httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
			w.note(&w.heard, dataCentre)
			tiers.PeerHandler().ServeHTTP(out, r)
		}))
		w.t.Cleanup(s.kill)
		w.servers[opts.Self] = s
		w.list = slices.DeleteFunc(w.list, func(s tieredcache.Server) bool { return s.Name == opts.Self })
		w.list = append(w.list, tieredcache.Server{Name: opts.Self, URL: s.listener.URL, DataCentre: dataCentre, Regional: regional})
	}
}

// kill gives the other servers no warning.
func (s *server) kill() {
	s.listener.Listener.Close()
	s.listener.CloseClientConnections()
	s.Close()
	s.listener.Close()
}

func (w *world) connect(origin tieredcache.Origin) {
	for _, s := range w.servers {
		require.NoError(w.t, errors.Join(s.SetServers(w.list), s.SetOrigins([]tieredcache.Origin{origin})))
	}
}

func (w *world) awaitRoute(upper, fallback string) {
	w.t.Helper()
	for name, s := range w.servers {
		require.Eventually(w.t, func() bool {
			route := s.Stats().Routes[0]
			return route.Upper == upper && route.Fallback == fallback
		}, patience, 5*time.Millisecond, name)
	}
}

// at makes the data centres that are added next take so long to connect.
func (w *world) at(latency *atomic.Int64) {
	w.opts.Dial = func(context.Context, string, string) (net.Conn, error) {
		time.Sleep(time.Duration(latency.Load()) * time.Millisecond)
		conn, _ := net.Pipe()
		return conn, nil
	}
}

func milliseconds(n int64) *atomic.Int64 {
	latency := new(atomic.Int64)
	latency.Store(n)
	return latency
}

func TestThreeHundredLowerTiers(t *testing.T) {
	lowers, each := 300, 4
	if testing.Short() {
		lowers = 30
	}
	body := cachetest.Body("tumbler", 100_000)
	var gates sync.Map // by path, the channel that the second half of the body waits for
	origin := &cachetest.Origin{Serve: func(w http.ResponseWriter, r *http.Request, _ int) {
		cachetest.Add(w.Header(), fresh)
		gate, _ := gates.Load(r.URL.Path)
		if r.URL.Path == "/half-sent" {
			_, _ = io.WriteString(w, body[:50_000])
			<-gate.(chan struct{})
			_, _ = io.WriteString(w, body[50_000:])
			return
		}
		<-gate.(chan struct{})
		_, _ = io.WriteString(w, body)
	}}
	w := newWorld(t, origin)
	w.at(milliseconds(1))
	w.add("upper", 2, "")
	w.at(milliseconds(400))
	w.add("runner-up", 1, "")
	w.at(milliseconds(900))
	w.add("regional", 1, "")
	for i := range lowers {
		w.add(fmt.Sprint("lower", i, "-"), 1, []string{"", "regional"}[i%2])
	}
	w.connect(tieredcache.Origin{Address: "origin.example:443"})
	w.awaitRoute("upper", "runner-up")

	// rush has every lower tier ask at once, and calls meanwhile when all have a miss on its way.
	rush := func(path string, meanwhile func(open func())) {
		gate := make(chan struct{})
		gates.Store(path, gate)
		var waits []func() cachetest.Result
		misses := map[*server]uint64{}
		for i := range lowers {
			s := w.servers[fmt.Sprint("lower", i, "-0")]
			misses[s] = s.Cache().Stats().Misses
			for range each {
				waits = append(waits, cachetest.Start(t.Context(), s.handler, path))
			}
		}
		for s, before := range misses {
			require.Eventually(t, func() bool { return s.Cache().Stats().Misses > before }, patience, time.Millisecond)
		}
		meanwhile(func() { close(gate) })
		for _, wait := range waits {
			result := wait()
			require.True(t, result.Status == http.StatusOK && !result.Aborted && result.Body == body, "%d, %s", result.Status, result.CacheStatus())
		}
	}

	rush("/cold", func(open func()) { open() })
	assert.Equal(t, []string{"upper"}, w.take(&w.asked), "exactly one fetch")

	rush("/half-sent", func(open func()) {
		require.Eventually(t, func() bool { return origin.Calls() == 2 }, patience, time.Millisecond)
		for _, name := range []string{"upper0", "upper1"} {
			w.servers[name].listener.Listener.Close()
			w.servers[name].listener.CloseClientConnections()
		}
		require.Eventually(t, func() bool { return origin.Calls() > 2 }, patience, time.Millisecond)
		open()
	})
	assert.Contains(t, w.take(&w.asked), "runner-up", "the upper tier was killed in mid-body")

	rush("/without-the-upper-tier", func(open func()) { open() })
	assert.Equal(t, []string{"runner-up"}, w.take(&w.asked))

	w.servers["runner-up0"].kill()
	w.servers["regional0"].kill()
	rush("/without-any-tier", func(open func()) { open() })
	assert.Len(t, w.take(&w.asked), lowers)
}

func threeTiers(t *testing.T, origin http.Handler) *world {
	w := newWorld(t, origin)
	w.add("lower", 2, "regional")
	w.add("regional", 2, "")
	w.add("upper", 2, "")
	w.add("spare", 1, "regional")
	w.connect(tieredcache.Origin{Upper: "upper", Fallback: "spare"})
	return w
}

func TestAgeStaysRightAcrossTiers(t *testing.T) {
	t.Parallel()
	w := threeTiers(t, cachetest.NewOrigin(fresh, "Age: 100"))
	began := time.Now()
	for _, tier := range []string{"upper0", "regional0", "lower0"} {
		get(w.servers[tier].handler, "/")
		time.Sleep(1100 * time.Millisecond)
	}
	result := get(w.servers["lower1"].handler, "/")
	age, err := strconv.Atoi(result.Header.Get("Age"))
	require.NoError(t, err)
	assert.GreaterOrEqual(t, age, 103)
	assert.LessOrEqual(t, float64(age), 101+time.Since(began).Seconds())
	assert.Regexp(t, `^upper; hit; ttl=49\d, regional; hit; ttl=49\d, lower; hit; ttl=`+fmt.Sprint(600-age)+`$`, result.CacheStatus())
	assert.Equal(t, []string{"upper"}, w.take(&w.asked))
}

func TestAPurgeGoesFromTheUpperTierDown(t *testing.T) {
	w := threeTiers(t, cachetest.NewOrigin(fresh, "Cache-Tag: news"))
	for _, s := range w.servers {
		require.Equal(t, "response 1", get(s.handler, "/").Body)
	}
	w.take(&w.heard)
	count, err := w.servers["lower0"].Purge(t.Context(), cache.Purge{Tags: []string{"news"}})
	require.NoError(t, err)
	assert.Equal(t, 4, count, "one copy a data centre")
	assert.Equal(t, []string{"upper", "spare", "regional", "lower"}, slices.Compact(w.take(&w.heard)))
	for _, s := range w.servers {
		require.Equal(t, "response 2", get(s.handler, "/").Body)
	}

	w.servers["regional1"].kill()
	w.servers["spare0"].kill()
	_, err = w.servers["upper1"].Purge(t.Context(), cache.Purge{Everything: true})
	failure, ok := errors.AsType[*cache.PurgeError](err)
	require.True(t, ok)
	assert.Equal(t, []string{"regional1", "spare0"}, slices.Sorted(maps.Keys(failure.Unreached)))
	assert.Equal(t, "response 3", get(w.servers["lower0"].handler, "/").Body, "the rest were reached")
}

func TestAnUnsafeRequestGoesStraightToTheOriginAndInvalidatesAbove(t *testing.T) {
	w := threeTiers(t, cachetest.NewOrigin(fresh))
	for i, name := range []string{"lower0", "lower1", "lower0"} {
		path := fmt.Sprint("/", i)
		before := get(w.servers[name].handler, path).Body
		get(w.servers[name].handler, "POST "+path)
		if i < 2 {
			assert.NotEqual(t, before, get(w.servers["lower1"].handler, path).Body)
		} else {
			require.Eventually(t, func() bool { return get(w.servers["upper0"].handler, path).Body != before }, patience, time.Millisecond)
		}
		assert.Equal(t, []string{"upper", "lower", "upper"}, w.take(&w.asked)[:3])
	}
}

func TestAllFollowOneChoice(t *testing.T) {
	w := newWorld(t, cachetest.NewOrigin(fresh))
	w.opts.Window, w.opts.Revisit = time.Second, time.Second
	latencies := map[string]*atomic.Int64{"a": milliseconds(150), "b": milliseconds(1), "c": milliseconds(60)}
	for name, latency := range latencies {
		w.at(latency)
		w.add(name, 2, "")
	}
	w.connect(tieredcache.Origin{Address: "origin.example:443"})
	w.awaitRoute("b", "c")
	latencies["b"].Store(300)
	w.awaitRoute("c", "a")

	// The one that decides is lost, and the others go on without it.
	w.servers["a0"].kill()
	delete(w.servers, "a0")
	latencies["b"].Store(1)
	w.awaitRoute("b", "c")
}

func TestARestartDoesNotUndoTheChoice(t *testing.T) {
	w := newWorld(t, cachetest.NewOrigin(fresh))
	w.at(milliseconds(200))
	w.add("a", 1, "")
	w.at(milliseconds(50))
	w.add("b", 1, "")
	w.connect(tieredcache.Origin{Address: "origin.example:443"})
	w.awaitRoute("b", "a")

	w.servers["a0"].kill()
	w.at(milliseconds(0)) // it would win now, but the choice stands for an hour
	w.add("a", 1, "")
	w.connect(tieredcache.Origin{Address: "origin.example:443"})
	w.awaitRoute("b", "a")
}

func TestRealConnectsAreTimed(t *testing.T) {
	origin := httptest.NewServer(nil)
	defer origin.Close()
	w := newWorld(t, origin.Config.Handler)
	w.opts.Window, w.opts.Revisit = 10*time.Second, time.Second
	w.add("near", 1, "")
	w.opts.Dial = func(context.Context, string, string) (net.Conn, error) { return nil, errors.New("no route") }
	w.add("cut-off", 1, "")
	w.connect(tieredcache.Origin{Address: origin.Listener.Addr().String()})
	w.awaitRoute("near", "")
	assert.Positive(t, w.servers["cut-off0"].Stats().Routes[0].Latency)
}

func TestBadInput(t *testing.T) {
	for want, opts := range map[string]tieredcache.Options{
		"Self is empty": {}, "at least a second": {Self: "a", Window: 1}, "MemoryBytes": {Self: "a", Cache: cache.Options{MemoryBytes: 1}},
		"must be nil": {Self: "a", Cache: cache.Options{Parents: func(string, string) []cache.Parent { return nil }}},
	} {
		_, err := tieredcache.New(opts)
		assert.ErrorContains(t, err, want)
	}
	tiers, err := tieredcache.New(tieredcache.Options{Self: "a"})
	require.NoError(t, err)
	defer tiers.Close()
	a, b := tieredcache.Server{Name: "a", DataCentre: "x"}, tieredcache.Server{Name: "b", DataCentre: "y", URL: "http://b"}
	for want, servers := range map[string][]tieredcache.Server{
		"not in the list": {b}, "listed twice": {a, a}, "a DataCentre": {{Name: "a"}}, "Secrets": {a, b}, "URL": {a, {Name: "b", DataCentre: "y"}},
	} {
		assert.ErrorContains(t, tiers.SetServers(servers), want)
	}
	for want, origins := range map[string][]tieredcache.Origin{
		"host and port": {{Address: "https://origin.example"}}, "two origins": {{Upper: "x"}, {Upper: "y"}}, "no Upper": {{Fallback: "x"}},
	} {
		assert.ErrorContains(t, tiers.SetOrigins(origins), want)
	}
	assert.Equal(t, http.StatusForbidden, get(tiers.PeerHandler(), "POST /foreshore/tiers").Status)
}
