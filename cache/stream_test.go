package cache_test

import (
	"bufio"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/http/httputil"
	"net/textproto"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/cache"
	"github.com/foreshore-go/foreshore/internal/testlab/cachetest"
)

// onlyUnwrap hides every optional method of a writer, as much middleware does.
type onlyUnwrap struct{ http.ResponseWriter }

func (w onlyUnwrap) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// eachPath fronts an origin with one cache, and with a server that owns no key and so asks its peer.
func eachPath(t *testing.T, newOrigin func() http.Handler, test func(t *testing.T, client *http.Client, url string)) {
	for _, viaPeer := range []bool{false, true} {
		t.Run(fmt.Sprint("via a peer: ", viaPeer), func(t *testing.T) {
			dc := newDataCentre(t, 1, proxyTo(t, newOrigin()), cache.Options{})
			h := dc.handlers[0]
			if viaPeer {
				_, h = behind(t, dc.peers[0].URL, proxyTo(t, newOrigin()), cache.Options{PeerTimeout: patience})
			}
			server := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { h.ServeHTTP(onlyUnwrap{w}, r) }))
			test(t, server.Client(), server.URL)
		})
	}
}

func TestEventsPassAsTheyAreFlushed(t *testing.T) {
	next := make(chan struct{})
	eachPath(t, func() http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			cachetest.Add(w.Header(), "Content-Type: text/event-stream", fresh)
			for i := 0; r.Context().Err() == nil; i++ {
				w.(http.Flusher).Flush()
				select {
				case <-next:
					fmt.Fprintf(w, "data: %d\n", i)
				case <-r.Context().Done():
				}
			}
		})
	}, func(t *testing.T, client *http.Client, url string) {
		response, err := client.Get(url)
		require.NoError(t, err)
		defer response.Body.Close()
		events := bufio.NewReader(response.Body)
		for i := range 3 {
			next <- struct{}{}
			line, err := events.ReadString('\n')
			require.NoError(t, err)
			assert.Equal(t, fmt.Sprintf("data: %d\n", i), line)
		}
	})
}

func TestHintsAndTrailersPass(t *testing.T) {
	eachPath(t, func() http.Handler {
		return originOf(func(w http.ResponseWriter, r *http.Request, n int) {
			w.Header().Set("Link", "</a.css>; rel=preload")
			w.WriteHeader(http.StatusEarlyHints)
			name := http.TrailerPrefix + "X-Sum"
			if r.URL.Path == "/announced" {
				name = "X-Sum"
				w.Header().Set("Trailer", name)
			}
			respond(w, n, fresh)
			w.(http.Flusher).Flush()
			w.Header().Set(name, "7")
		})
	}, func(t *testing.T, client *http.Client, url string) {
		for _, path := range []string{"/announced", "/announced", "/unannounced", "/unannounced"} {
			var hints []string
			request, err := http.NewRequestWithContext(httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{
				Got1xxResponse: func(_ int, h textproto.MIMEHeader) error {
					hints = append(hints, h.Get("Link"))
					return nil
				},
			}), http.MethodGet, url+path, nil)
			require.NoError(t, err)
			response, err := client.Do(request)
			require.NoError(t, err)
			_, err = io.Copy(io.Discard, response.Body)
			require.NoError(t, err)
			assert.Equal(t, []string{"</a.css>; rel=preload"}, hints, path)
			assert.Equal(t, http.Header{"X-Sum": {"7"}}, response.Trailer, path)
		}
	})
}

func TestUpgradesPass(t *testing.T) {
	eachPath(t, func() http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			conn, in, err := http.NewResponseController(w).Hijack()
			if assert.NoError(t, err) {
				defer conn.Close()
				fmt.Fprint(conn, "HTTP/1.1 101 OK\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n")
				_, _ = io.CopyN(conn, in, 4)
			}
		})
	}, func(t *testing.T, _ *http.Client, url string) {
		conn, err := net.Dial("tcp", url[len("http://"):])
		require.NoError(t, err)
		defer conn.Close()
		fmt.Fprint(conn, "GET / HTTP/1.1\r\nHost: a\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n")
		in := bufio.NewReader(conn)
		response, err := http.ReadResponse(in, nil)
		require.NoError(t, err)
		require.Equal(t, http.StatusSwitchingProtocols, response.StatusCode)
		fmt.Fprint(conn, "ping")
		echo, _ := in.Peek(4)
		assert.Equal(t, "ping", string(echo))
	})
}

func TestAnInterruptedBodyIsNeverStored(t *testing.T) {
	cutOff := func(length ...string) *cachetest.Origin {
		return originOf(func(w http.ResponseWriter, _ *http.Request, n int) {
			respond(w, n, append(length, fresh)...)
			if w.(http.Flusher).Flush(); length == nil {
				panic(http.ErrAbortHandler)
			}
		})
	}
	for name, next := range map[string]http.Handler{
		"a panic": cutOff(), "too short": cutOff("Content-Length: 99"), "too long": cutOff("Content-Length: 3"),
		"a proxy, chunked": proxyTo(t, cutOff()), "a proxy, too short": proxyTo(t, cutOff("Content-Length: 99")),
	} {
		if proxy, ok := next.(*httputil.ReverseProxy); ok {
			proxy.ErrorLog = log.New(io.Discard, "", 0)
		}
		c := open(t, cache.Options{Dir: t.TempDir()})
		assert.True(t, get(c.Handler(next), "/").Aborted, name)
		c.Close()
		assert.Zero(t, c.Stats().Objects, name)
	}
}

func TestOuterMiddlewareKeepsItsFields(t *testing.T) {
	cached := open(t, cache.Options{}).Handler(cachetest.NewOrigin(fresh, "Vary: X-A"))
	for i := range 3 {
		id := fmt.Sprint(i)
		result := get(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			cachetest.Add(w.Header(), "X-Request: "+id, "Set-Cookie: id="+id, "Vary: Origin")
			cached.ServeHTTP(w, r)
		}), "/")
		assert.Equal(t, "response 1", result.Body)
		assert.Equal(t, [][]string{{id}, {"id=" + id}, {"Origin", "X-A"}}, [][]string{result.Header["X-Request"], result.Header["Set-Cookie"], result.Header["Vary"]})
	}
}
