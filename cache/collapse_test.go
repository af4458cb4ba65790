package cache_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/foreshore-go/foreshore/cache"
	"github.com/foreshore-go/foreshore/internal/testlab/cachetest"
)

// slow takes a second over each answer.
func slow(fields ...string) *cachetest.Origin {
	return originOf(func(w http.ResponseWriter, _ *http.Request, n int) {
		time.Sleep(time.Second)
		respond(w, n, fields...)
	})
}

// crowd sends requests at once, each with the fields that it is given, and returns the results in order.
func crowd(t *testing.T, h http.Handler, count int, fields func(i int) []string) (results []cachetest.Result) {
	var waits []func() cachetest.Result
	for i := range count {
		waits = append(waits, cachetest.Start(t.Context(), h, "/", fields(i)...))
		synctest.Wait()
	}
	for _, wait := range waits {
		results = append(results, wait())
	}
	return results
}

func plain(int) []string { return nil }

func TestConcurrentMisses(t *testing.T) {
	numbered := func(name string, kinds int) func(int) []string {
		return func(i int) []string { return []string{fmt.Sprint(name, ": ", i%kinds)} }
	}
	for _, c := range []struct {
		name     string
		response []string
		request  func(int) []string
		fetches  int
		seconds  time.Duration
	}{
		{"are one fetch", []string{fresh}, plain, 1, 1},
		{"are one fetch for each variant", []string{fresh, "Vary: X-Kind"}, numbered("X-Kind", 3), 3, 2},
		{"share what is public, though authorised", []string{"Cache-Control: s-maxage=60"}, numbered("Authorization", 30), 1, 1},
		{"do not share what is authorised", []string{fresh}, numbered("Authorization", 30), 30, 2},
		{"do not share what is private", []string{"Cache-Control: private, max-age=60"}, plain, 30, 2},
		{"do not share what must be validated", []string{"Cache-Control: no-cache, max-age=60", `ETag: "1"`}, plain, 30, 2},
		{"do not share what varies on anything", []string{fresh, "Vary: *"}, plain, 30, 2},
	} {
		inBubble(t, c.name, func(t *testing.T) {
			origin, began := slow(append(c.response, "Set-Cookie: id=1")...), time.Now()
			bodies, cookies := map[string]string{}, 0
			for i, result := range crowd(t, open(t, cache.Options{}).Handler(origin), 30, c.request) {
				if kind := fmt.Sprint(c.request(i)); c.fetches == 3 && bodies[result.Body] != "" {
					assert.Equal(t, bodies[result.Body], kind)
				} else {
					bodies[result.Body] = kind
				}
				cookies += len(result.Header["Set-Cookie"])
			}
			assert.Equal(t, []int{c.fetches, c.fetches, c.fetches}, []int{origin.Calls(), len(bodies), cookies})
			assert.Equal(t, c.seconds*time.Second, time.Since(began), "waiters wake at once, and go on together")
		})
	}
}

func TestNobodyWaitsForWhatIsKnownToBePrivate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := open(t, cache.Options{}).Handler(slow("Cache-Control: private"))
		get(h, "/")
		began := time.Now()
		crowd(t, h, 10, plain)
		assert.Equal(t, time.Second, time.Since(began))
	})
}

func TestWhatWasPrivateIsStoredOnceItIsNot(t *testing.T) {
	h := open(t, cache.Options{}).Handler(originOf(func(w http.ResponseWriter, _ *http.Request, n int) {
		respond(w, n, []string{"Cache-Control: private", fresh}[min(n-1, 1)])
	}))
	for _, want := range []string{"response 1", "response 2", "response 3", "response 3"} {
		assert.Equal(t, want, get(h, "/").Body)
	}
}

func TestAnOutageCostsWaitersWithAStaleResponseOneFetch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		origin := originOf(func(w http.ResponseWriter, _ *http.Request, n int) {
			if n > 1 {
				time.Sleep(time.Second)
				w.WriteHeader(http.StatusBadGateway)
			}
			respond(w, n, "Cache-Control: max-age=1, stale-if-error=60")
		})
		h := open(t, cache.Options{}).Handler(origin)
		get(h, "/")
		time.Sleep(2 * time.Second)
		for _, result := range crowd(t, h, 10, plain) {
			assert.Equal(t, "response 1", result.Body)
		}
		assert.Equal(t, 2, origin.Calls())
	})
}

func TestAWaiterGivesUpOnAFetchThatHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := open(t, cache.Options{CollapseTimeout: 3 * time.Second}).Handler(originOf(func(w http.ResponseWriter, _ *http.Request, n int) {
			time.Sleep(time.Duration(2-n) * time.Hour)
			respond(w, n, fresh)
		}))
		first, began := cachetest.Start(t.Context(), h, "/"), time.Now()
		synctest.Wait()
		assert.Equal(t, "response 2", get(h, "/").Body)
		assert.Equal(t, 3*time.Second, time.Since(began))
		assert.Equal(t, "response 1", first().Body)
	})
}

// watchedClient counts what it gets, and takes it only when it is let.
type watchedClient struct {
	*httptest.ResponseRecorder
	gate     chan struct{}
	received atomic.Int64
}

func (w *watchedClient) Write(data []byte) (int, error) {
	if w.gate != nil {
		<-w.gate
	}
	w.received.Add(int64(len(data)))
	return w.ResponseRecorder.Write(data)
}

func TestWaitersReadWhileItIsWrittenWhateverTheFirstClientDoes(t *testing.T) {
	for _, first := range []string{"stalls", "leaves before the head", "leaves in the body"} {
		for _, size := range []int{100, 5 << 20} { // in memory, and on disk
			inBubble(t, fmt.Sprint(first, size), func(t *testing.T) {
				half := cachetest.Body("half", size)
				origin := originOf(func(w http.ResponseWriter, r *http.Request, _ int) {
					cachetest.Add(w.Header(), fresh)
					for range 2 {
						if time.Sleep(time.Second); r.Context().Err() == nil {
							_, _ = io.WriteString(w, half)
						}
					}
				})
				h := open(t, cache.Options{Dir: t.TempDir()}).Handler(origin)
				timeout := map[string]time.Duration{"stalls": time.Hour, "leaves before the head": time.Second / 2, "leaves in the body": 1200 * time.Millisecond}
				ctx, cancel := context.WithTimeout(t.Context(), timeout[first])
				defer cancel()
				if first == "stalls" {
					stalled := &watchedClient{ResponseRecorder: httptest.NewRecorder(), gate: make(chan struct{})}
					defer close(stalled.gate)
					go h.ServeHTTP(stalled, cachetest.Request(ctx, "/"))
				} else {
					defer cachetest.Start(ctx, h, "/")()
				}
				synctest.Wait()
				waiter := &watchedClient{ResponseRecorder: httptest.NewRecorder()}
				go h.ServeHTTP(waiter, cachetest.Request(t.Context(), "/"))
				time.Sleep(1500 * time.Millisecond)
				assert.EqualValues(t, size, waiter.received.Load())
				assert.Equal(t, half[10:20], get(h, "/", "Range: bytes=10-19").Body)
				assert.True(t, half+half == get(h, "/").Body)
				synctest.Wait()
				assert.True(t, half+half == waiter.Body.String())
				assert.Equal(t, 1, origin.Calls())
			})
		}
	}
}

func TestAFetchThatNobodyWaitsFor(t *testing.T) {
	for name, c := range map[string]struct {
		head  string
		lasts time.Duration
	}{
		"is cancelled before its head":      {"", time.Second},
		"is cancelled if it is private":     {"Cache-Control: private", time.Second},
		"has ten minutes if it is storable": {fresh, time.Second + 10*time.Minute},
	} {
		inBubble(t, name, func(t *testing.T) {
			began, ended := time.Now(), make(chan time.Time, 1)
			store := open(t, cache.Options{})
			h := store.Handler(originOf(func(w http.ResponseWriter, r *http.Request, n int) {
				if c.head != "" {
					respond(w, n, c.head)
				}
				<-r.Context().Done()
				ended <- time.Now()
			}))
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			if result := cachetest.Start(ctx, h, "/")(); c.head == "" {
				assert.Equal(t, http.StatusGatewayTimeout, result.Status)
			}
			assert.Equal(t, c.lasts, (<-ended).Sub(began))
			synctest.Wait()
			assert.Zero(t, store.Stats().Objects)
			assert.Zero(t, store.Stats().MemoryBytes)
		})
	}
}

func TestBackgroundRevalidationOutlivesItsRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		origin := originOf(func(w http.ResponseWriter, r *http.Request, n int) {
			if time.Sleep(time.Second); r.Context().Err() == nil {
				respond(w, n, "Cache-Control: max-age=10, stale-while-revalidate=60")
			}
		})
		h := open(t, cache.Options{}).Handler(origin)
		get(h, "/")
		time.Sleep(20 * time.Second)
		for range 5 {
			ctx, cancel := context.WithCancel(t.Context())
			assert.Equal(t, "response 1", cachetest.Do(h, cachetest.Request(ctx, "/")).Body)
			cancel()
		}
		time.Sleep(2 * time.Second)
		assert.Equal(t, "response 2", get(h, "/").Body)
		assert.Equal(t, 2, origin.Calls())
	})
}

func TestABodyThatOutgrowsTheStoreReachesEveryReader(t *testing.T) {
	for _, repeatable := range []bool{true, false} {
		inBubble(t, fmt.Sprint("repeatable ", repeatable), func(t *testing.T) {
			body := func(n int) string {
				return cachetest.Body(map[bool]string{true: "same", false: fmt.Sprint(n)}[repeatable], 400_000)
			}
			c := open(t, cache.Options{MemoryBytes: 1 << 20})
			results := crowd(t, c.Handler(originOf(func(w http.ResponseWriter, _ *http.Request, n int) {
				cachetest.Add(w.Header(), fresh)
				for _, part := range []string{body(n)[:100_000], body(n)[100_000:]} {
					time.Sleep(time.Second)
					_, _ = io.WriteString(w, part)
				}
			})), 3, plain)
			assert.True(t, body(1) == results[0].Body && !results[0].Aborted, "the first reader goes on with its own fetch")
			for _, result := range results[1:] {
				assert.Equal(t, !repeatable, result.Aborted)
				assert.Equal(t, repeatable, body(1) == result.Body)
				assert.True(t, strings.HasPrefix(body(1), result.Body), "two bodies are never mixed")
			}
			synctest.Wait()
			assert.Zero(t, c.Stats().MemoryBytes)
		})
	}
}

func TestAPanicIsItsOwnRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := open(t, cache.Options{}).Handler(originOf(func(w http.ResponseWriter, _ *http.Request, n int) {
			if time.Sleep(time.Second); n == 1 {
				panic("a bug")
			}
			respond(w, n, fresh)
		}))
		go assert.PanicsWithValue(t, "a bug", func() { get(h, "/") })
		synctest.Wait()
		assert.Equal(t, "response 2", get(h, "/").Body)
	})
}

func TestClosingFailsNoRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := open(t, cache.Options{})
		h := c.Handler(originOf(func(w http.ResponseWriter, r *http.Request, _ int) {
			cachetest.Add(w.Header(), fresh)
			_, _ = io.WriteString(w, r.URL.RawQuery)
			select {
			case <-time.After(time.Second):
				_, _ = io.WriteString(w, "end")
			case <-r.Context().Done():
			}
		}))
		inFlight := cachetest.Start(t.Context(), h, "/?start-")
		synctest.Wait()
		assert.NoError(t, c.Close())
		assert.Equal(t, "start-end", inFlight().Body)
		assert.Equal(t, "end", get(h, "/").Body)
	})
}

func TestABodyThatStallsHoldsUpOnlyItsOwnRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		origin := originOf(func(w http.ResponseWriter, r *http.Request, n int) {
			cachetest.Add(w.Header(), fresh)
			if _, _ = io.WriteString(w, "half"); n == 1 {
				<-r.Context().Done()
			}
			_, _ = io.WriteString(w, " and half")
		})
		h := open(t, cache.Options{}).Handler(origin)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		first, began := cachetest.Start(ctx, h, "/"), time.Now()
		synctest.Wait()
		for range 3 {
			assert.Equal(t, "half and half", get(h, "/").Body)
		}
		assert.Equal(t, 10*time.Second, time.Since(began))
		assert.Equal(t, 3, origin.Calls())
		assert.True(t, first().Aborted)
	})
}
