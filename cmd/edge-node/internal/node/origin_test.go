package node_test

import (
	"bufio"
	"context"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/node"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/origin"
)

const okResponse = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"

func TestAllProtocolsAndSitesShareOnePool(t *testing.T) {
	t.Parallel()
	url := startOrigin(t, func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) })
	e := frontURL(t, url, configured(func(c *config.Config) { c.Sites = append(c.Sites, siteFor(t, "b", url, "b.example")) }))
	for _, protocol := range protocols {
		v := e.visitor(protocol)
		for i, request := range []func() *http.Response{
			func() *http.Response { return v.get("/") },
			func() *http.Response { return v.do(v.request(http.MethodPost, "/", strings.NewReader("body"))) },
			func() *http.Response { return v.getHost("b.example") },
		} {
			assert.Equal(t, http.StatusOK, request().StatusCode, i)
			eventually(t, func() bool { return e.Status().OriginConnections.Idle == 1 })
		}
	}
	assert.Equal(t, origin.PoolStats{Idle: 1, Opened: 1, Reused: 14}, e.Status().OriginConnections)
}

func TestConcurrentVisitorsGetTheirOwnAnswers(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol string) {
		e := front(t, func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			fmt.Fprint(w, r.URL.Path, string(body))
		})
		v := e.visitor(protocol)
		var visitors sync.WaitGroup
		for id := range 8 {
			visitors.Go(func() {
				for i := range 30 {
					path, body := fmt.Sprint("/", id, "/", i), strings.Repeat("x", i%3*3000)
					assert.Equal(t, path+body, text(t, v.do(v.request(http.MethodPost, path, strings.NewReader(body)))))
				}
			})
		}
		visitors.Wait()
		assert.Less(t, e.Status().OriginConnections.Opened, uint64(60))
	})
}

func TestASpoiltIdleConnectionIsNotUsed(t *testing.T) {
	t.Parallel()
	const stray = "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nstray"
	for name, tc := range map[string]struct {
		withFirst string
		later     func(net.Conn)
	}{
		"closed":                 {"", func(conn net.Conn) { _ = conn.(*net.TCPConn).CloseWrite() }},
		"stray bytes, at once":   {stray, func(net.Conn) {}},
		"stray bytes, when idle": {"", func(conn net.Conn) { _, _ = io.WriteString(conn, stray) }},
	} {
		t.Run(name, func(t *testing.T) {
			if runtime.GOOS != "linux" {
				t.Skip("this relies on loopback delivering before a write returns")
			}
			conns := make(chan net.Conn, 2)
			e := frontURL(t, rawOrigin(t, func(conn net.Conn, in *bufio.Reader) {
				_, _ = readHead(in)
				_, _ = io.WriteString(conn, okResponse+tc.withFirst)
				conns <- conn
				_, _ = io.Copy(io.Discard, in)
			}))
			v := e.visitor("plain")
			assert.Equal(t, "ok", text(t, v.get("/")))
			e.awaitIdle()
			tc.later(receive(t, conns))
			assert.Equal(t, "ok", text(t, v.do(v.request(http.MethodPost, "/", nil))))
		})
	}
}

// Node.js and Apache close a connection after five idle seconds, and say so. An upload that crosses that close is lost.
func TestAConnectionIsNotUsedWhenTheOriginIsAboutToCloseIt(t *testing.T) {
	t.Parallel()
	for hint, opened := range map[string]uint64{"timeout=1": 2, "max=100, Timeout=1": 2, "timeout=0": 2, "timeout=600": 1, "timeout=soon": 1, "max=1": 1} {
		t.Run(hint, func(t *testing.T) {
			t.Parallel()
			e := front(t, func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Keep-Alive", hint) })
			v := e.visitor("plain")
			assert.Empty(t, text(t, v.get("/")))
			time.Sleep(600 * time.Millisecond)
			assert.Empty(t, text(t, v.do(v.request(http.MethodPost, "/", strings.NewReader("an order")))))
			assert.Equal(t, opened, e.Status().OriginConnections.Opened)
		})
	}
}

func TestOnlySafeRequestsAreSentAgain(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		method, body  string
		status, sends int
	}{{"GET", "", 200, 2}, {"POST", "", 502, 1}, {"GET", "body", 502, 1}} {
		var sends atomic.Int32
		e := frontURL(t, rawOrigin(t, func(conn net.Conn, in *bufio.Reader) {
			// The second request on a connection is taken, and not answered.
			for _, answer := range []string{okResponse, ""} {
				if head, _ := readHead(in); strings.Contains(head, "/counted") {
					sends.Add(1)
				}
				_, _ = io.WriteString(conn, answer)
			}
		}))
		v := e.visitor("h2")
		v.get("/")
		e.awaitIdle()
		assert.Equal(t, tc.status, v.do(v.request(tc.method, "/counted", strings.NewReader(tc.body))).StatusCode, "%+v", tc)
		assert.EqualValues(t, tc.sends, sends.Load(), "%+v", tc)
	}
}

func TestOriginFailures(t *testing.T) {
	t.Parallel()
	dialing := func(dial origin.DialFunc) tweak {
		return func(c *config.Config, opts *node.Options) {
			opts.Origins.Dial, c.Sites[0].Timeouts.Connect = dial, brief
		}
	}
	refused := dialing(func(context.Context, string, string) (net.Conn, error) { return nil, syscall.ECONNREFUSED })
	blackHole := dialing(func(ctx context.Context, _, _ string) (net.Conn, error) {
		<-ctx.Done()
		return nil, ctx.Err()
	})
	impatient := configured(func(c *config.Config) { c.Sites[0].Timeouts.Response = brief })
	silent := rawOrigin(t, func(_ net.Conn, in *bufio.Reader) { _, _ = io.Copy(io.Discard, in) })
	for name, tc := range map[string]struct {
		url, body string
		tweaks    []tweak
		status    int
		cause     origin.Cause
	}{
		"refuses":                 {silent, "", []tweak{refused}, 502, origin.Unreachable},
		"never connects":          {silent, "", []tweak{blackHole}, 504, origin.Timeout},
		"never answers":           {silent, "", []tweak{impatient}, 504, origin.Timeout},
		"never answers an upload": {silent, "body", []tweak{impatient}, 504, origin.Timeout},
		"is not trusted":          {startTLSOrigin(t).URL, "", nil, 502, origin.BadTLS},
		"hangs up":                {replies(t, ""), "", nil, 502, origin.BadResponse},
		"is not HTTP":             {replies(t, "SSH-2.0\r\n\r\n"), "", nil, 502, origin.BadResponse},
		"frames in two ways":      {replies(t, "HTTP/1.1 200 OK\r\nContent-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n"), "", nil, 502, origin.BadResponse},
		"has a huge header":       {replies(t, "HTTP/1.1 200 OK\r\nA: "+strings.Repeat("a", 64<<10)+"\r\n\r\n"), "", nil, 502, origin.BadResponse},
		"continues for ever":      {replies(t, strings.Repeat("HTTP/1.1 100 Continue\r\n\r\n", 40)+okResponse), "", nil, 502, origin.BadResponse},
	} {
		t.Run(name, func(t *testing.T) {
			e := frontURL(t, tc.url, tc.tweaks...)
			v := e.visitor("plain")
			response := v.do(v.request(http.MethodPost, "/", strings.NewReader(tc.body)))
			assert.Equal(t, tc.status, response.StatusCode)
			assert.Equal(t, "no-store", response.Header.Get("Cache-Control"))
			assert.NotContains(t, text(t, response), "127.0.0.1")
			e.failsWith(tc.cause)
		})
	}
}

func startTLSOrigin(t *testing.T) *httptest.Server {
	server := httptest.NewUnstartedServer(says("secure"))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	return server
}

func TestAnHTTPSOrigin(t *testing.T) {
	t.Parallel()
	server := startTLSOrigin(t)
	e := frontURL(t, server.URL, func(_ *config.Config, opts *node.Options) {
		opts.Origins.RootCAs = x509.NewCertPool()
		opts.Origins.RootCAs.AddCert(server.Certificate())
	})
	for range 3 {
		assert.Equal(t, "secure", text(t, e.visitor("plain").get("/")))
		e.awaitIdle()
	}
	assert.EqualValues(t, 1, e.Status().OriginConnections.Opened)
}

func TestAFullOriginShedsRequests(t *testing.T) {
	t.Parallel()
	handler, send := events()
	e := front(t, handler, configured(func(c *config.Config) { c.Sites[0].Origins[0].MaxConnections = 1 }))
	v := e.visitor("h2")
	v.get("/")
	assert.Equal(t, http.StatusServiceUnavailable, v.get("/").StatusCode)
	close(send)
	e.awaitIdle()
	assert.Equal(t, http.StatusOK, v.get("/").StatusCode)
}
