package dashboard

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/control"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/httpflood"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/site"
	"github.com/foreshore-go/foreshore/rollout"
)

func quietNode() Source {
	return Source{
		Name: "Edge-1", Read: func() Reading { return Reading{} }, Status: func() control.Status { return control.Status{} },
		Rollouts: func(context.Context) (rollout.Status, []rollout.Entry, error) { return rollout.Status{}, nil, nil },
	}
}

func get(d *Dashboard, host, target string) *httptest.ResponseRecorder {
	r, w := httptest.NewRequest(http.MethodGet, target, nil), httptest.NewRecorder()
	r.Host = host
	d.Handler(func(next http.Handler) http.Handler { return next }, http.NotFoundHandler()).ServeHTTP(w, r)
	return w
}

func fetch(t *testing.T, d *Dashboard, after int) (answer struct {
	Samples []sample
	Floods  floodPanel
	Rollout *rolloutPanel
	Sites   table[siteRow]
},
) {
	w := get(d, "localhost", Path+"data?after="+strconv.Itoa(after))
	require.NoError(t, json.Unmarshal(w.Body.Bytes(), &answer))
	return answer
}

func started(t *testing.T, source Source) *Dashboard {
	d := New(source, ":9090")
	d.Start()
	t.Cleanup(d.Close)
	return d
}

func TestHostsThatAStrangerCouldPointHereAreRefused(t *testing.T) {
	d := New(quietNode(), "admin.internal:9090")
	for want, hosts := range map[int][]string{
		http.StatusOK:                 {"127.0.0.1:9090", "10.0.0.1", "[::1]:9090", "localhost:1", "LOCALHOST.", "edge-1:9090", "admin.internal"},
		http.StatusMisdirectedRequest: {"", ":9090", "other.example", "localhost.other.example", "127.0.0.1.other.example", "edge-1.other.example", "localhost:x"},
	} {
		for _, host := range hosts {
			for _, target := range []string{Path, Path + "app.js", Path + "data"} {
				assert.Equal(t, want, get(d, host, target).Code, "%s%s", host, target)
			}
		}
	}
	assert.Equal(t, http.StatusMisdirectedRequest, get(New(quietNode(), ":9090"), "", Path).Code, "with no host configured")
}

func TestRoutes(t *testing.T) {
	d := New(quietNode(), ":9090")
	for target, want := range map[string]int{
		"/": 302, Path + "none.js": 404, Path + "..%2fpage.go": 404, Path + "%2e": 404, Path + "data?after=-1": 400, Path + "data?after=99": 200,
	} {
		assert.Equal(t, want, get(d, "localhost", target).Code, target)
	}
	assert.Equal(t, "no-store", get(d, "localhost", Path+"data").Header().Get("Cache-Control"))
	assert.Equal(t, "close", get(d, "localhost", Path).Header().Get("Connection"))
}

func TestItOnlyAnswersReads(t *testing.T) {
	handler := New(quietNode(), ":9090").Handler(func(next http.Handler) http.Handler { return next }, http.NotFoundHandler())
	for _, method := range []string{http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
		for _, target := range []string{"/", Path, Path + "app.js", Path + "data"} {
			w := httptest.NewRecorder()
			handler.ServeHTTP(w, httptest.NewRequest(method, "http://localhost"+target, nil))
			assert.Equal(t, http.StatusMethodNotAllowed, w.Code, "%s %s", method, target)
		}
	}
}

func TestHistoryHasDifferencesAndIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source, reads := quietNode(), uint64(0)
		source.Read = func() (r Reading) {
			if reads++; reads != 3 { // once, the kernel's counters cannot be read
				r.Dropped = 1e9 + 10*reads
			}
			return r
		}
		d := started(t, source)
		time.Sleep(3500 * time.Millisecond)
		var dropped []uint64
		for _, s := range fetch(t, d, 0).Samples {
			dropped = append(dropped, s.Dropped)
		}
		assert.Equal(t, []uint64{10, 0, 20}, dropped)

		time.Sleep(time.Hour)
		all := fetch(t, d, 0).Samples
		require.Len(t, all, keptSamples)
		assert.EqualValues(t, 3603-keptSamples+1, all[0].Number)
		assert.Equal(t, all[keptSamples-2:], fetch(t, d, 3601).Samples)
	})
}

func TestAStalledReadingMakesNoSpike(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const perSecond = 1000
		source, began, reads := quietNode(), time.Now(), 0
		source.Read = func() (r Reading) {
			r.Queries = 1 + uint64(time.Since(began)*perSecond/time.Second)
			if reads++; reads == 3 {
				time.Sleep(950 * time.Millisecond) // as on a busy machine
			}
			return r
		}
		d := started(t, source)
		time.Sleep(time.Minute)
		samples := fetch(t, d, 0).Samples
		require.NotEmpty(t, samples)
		for _, s := range samples {
			assert.InDelta(t, perSecond, float64(s.Queries)/s.Seconds, 1, "sample %d", s.Number)
		}
	})
}

func TestAFloodRuleIsShownForAsLongAsItsFlood(t *testing.T) {
	var log floodLog
	now := time.Now()
	rule := func(id int, rate float64) site.FloodRule {
		return site.FloodRule{Site: "shop", Rule: httpflood.Rule{ID: strconv.Itoa(id), Since: now, Rate: rate}}
	}
	log.note(now, nil, []site.FloodRule{rule(1, 900)})
	log.note(now.Add(time.Second), nil, []site.FloodRule{rule(1, 5)})
	log.note(now.Add(time.Minute), nil, []site.FloodRule{rule(2, 70)})
	var shown []string
	for _, r := range log.panel().Rules {
		shown = append(shown, fmt.Sprint(r.HTTP.ID, " ", r.InForce, r.Peak))
	}
	assert.Equal(t, []string{"2 true 70", "1 false 900"}, shown)
	log.note(now.Add(time.Hour), nil, nil)
	assert.Empty(t, log.panel().Rules)

	var many []site.FloodRule
	for id := range 1000 {
		many = append(many, rule(id, 1))
	}
	log.note(now.Add(time.Hour), nil, many)
	assert.Len(t, log.panel().Rules, maxRows)
	assert.Equal(t, 1000, log.panel().InForce)
}

func TestViewersShareOneSmallOverview(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source, calls := quietNode(), 0
		source.Status = func() (s control.Status) {
			calls++
			for i := range 10_000 {
				s.Sites = append(s.Sites, site.Stats{Name: strconv.Itoa(i), Requests: uint64(i)})
			}
			return s
		}
		d := started(t, source)
		time.Sleep(time.Minute)
		assert.Zero(t, calls, "nobody is looking")
		fetch(t, d, 0)
		sites := fetch(t, d, 0).Sites
		assert.Equal(t, 1, calls)
		require.Len(t, sites.Rows, maxRows)
		assert.Equal(t, "9999", sites.Rows[0].Name)
		assert.Equal(t, 10_000, sites.Total)
	})
}

func TestASilentRootHoldsNothingUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := quietNode()
		source.Rollouts = func(ctx context.Context) (rollout.Status, []rollout.Entry, error) {
			<-ctx.Done()
			return rollout.Status{}, nil, ctx.Err()
		}
		d, began := started(t, source), time.Now()
		assert.Nil(t, fetch(t, d, 0).Rollout)
		assert.Zero(t, time.Since(began))
		time.Sleep(rolloutPatience + time.Millisecond)
		assert.Contains(t, fetch(t, d, 0).Rollout.Error, "deadline")
		time.Sleep(time.Minute)
		assert.Nil(t, fetch(t, d, 0).Rollout, "an old answer is not passed off as new")
	})
}
