package site

import (
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
)

func swapIn(t *testing.T, rt *Router, s *Site) {
	set, err := NewSet([]Member{{Site: s}})
	require.NoError(t, err)
	rt.Swap(set)
}

func TestABlocksPanicStaysWithItsRequest(t *testing.T) {
	type fault func(w http.ResponseWriter, r *http.Request, next http.Handler)
	var (
		atOnce fault = func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
			w.Header().Set("Set-Cookie", "half=done")
		}
		afterBody fault = func(_ http.ResponseWriter, r *http.Request, _ http.Handler) { _, _ = r.Body.Read(make([]byte, 2)) }
		afterHead fault = func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { w.WriteHeader(http.StatusOK) }
		afterNext fault = func(w http.ResponseWriter, r *http.Request, next http.Handler) { next.ServeHTTP(heldBack{w}, r) }
	)
	const aborted = 0
	for name, c := range map[string]struct {
		fault        fault
		failsOpen    bool
		method, body string
		status       int
		reached      []string
	}{
		"closed":                           {atOnce, false, "GET", "", 500, nil},
		"open":                             {atOnce, true, "GET", "", 200, []string{""}},
		"open, with the whole body":        {atOnce, true, "POST", "order", 200, []string{"order"}},
		"never with a part of the body":    {afterBody, true, "POST", "order", 500, nil},
		"never a second time for a DELETE": {afterNext, true, "DELETE", "", 500, []string{""}},
		"never after the head":             {afterHead, true, "GET", "", aborted, nil},
	} {
		t.Run(name, func(t *testing.T) {
			rt, err := NewRouter(Options{Logger: slog.New(slog.DiscardHandler)})
			require.NoError(t, err)
			s := rt.newSite(config.Site{Name: "a", Hosts: []string{"*"}})
			var reached []string
			origin := s.guard(&block{name: originBlock, depth: 3}, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				reached = append(reached, string(body))
				w.WriteHeader(http.StatusOK)
			}), nil)
			faulty := s.guard(&block{name: CacheBlock, depth: 2, failsOpen: c.failsOpen}, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				c.fault(w, r, origin)
				panic("a bug")
			}), origin)
			s.handler = s.guard(&block{name: WAFBlock, depth: 1, failsOpen: true}, faulty, faulty)
			swapIn(t, rt, s)

			w := httptest.NewRecorder()
			serve := func() { rt.ServeHTTP(w, httptest.NewRequest(c.method, "/", strings.NewReader(c.body))) }
			if c.status == aborted {
				assert.PanicsWithValue(t, http.ErrAbortHandler, serve)
			} else {
				serve()
				assert.Equal(t, c.status, w.Code)
			}
			assert.Empty(t, w.Header().Get("Set-Cookie"))
			assert.Equal(t, c.reached, reached)
			assert.Equal(t, map[string]uint64{CacheBlock: 1}, s.stats().Panics, "the block around it is not blamed")
			assert.Equal(t, Health{Requests: 1, Failed: 1, WasFailing: true}, s.Health())
		})
	}
}

// heldBack is a block's writer that has not passed the head on yet.
type heldBack struct{ http.ResponseWriter }

func (heldBack) WriteHeader(int)               {}
func (h heldBack) Unwrap() http.ResponseWriter { return h.ResponseWriter }
