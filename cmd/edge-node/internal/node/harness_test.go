package node_test

import (
	"bufio"
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/quic-go/quic-go/http3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/node"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/origin"
	"github.com/foreshore-go/foreshore/workers"
)

const (
	// patience is only ever used up by a test that fails.
	patience = 30 * time.Second
	// brief is a timeout that a test means to run out.
	brief = 200 * time.Millisecond
)

var loopback = []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}

func TestMain(m *testing.M) {
	workers.RunIfChild()
	// memberlist does not wait for a probe in progress, which ends by itself within seconds.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/hashicorp/memberlist.(*Memberlist).probeNode"),
		goleak.IgnoreAnyFunction("github.com/hashicorp/memberlist.(*Memberlist).probeNode.func2"),
		goleak.IgnoreAnyFunction("net/http.(*conn).closeWriteAndWait")) // half a second's sleep after a refusal
}

// edge is a node under test.
type edge struct {
	*node.Node
	t      *testing.T
	config config.Config
	log    *lockedBuffer
}

type tweak func(*config.Config, *node.Options)

func configured(change func(*config.Config)) tweak {
	return func(c *config.Config, _ *node.Options) { change(c) }
}

// front starts a node before an origin that runs handler.
func front(t *testing.T, handler http.HandlerFunc, tweaks ...tweak) *edge {
	return frontURL(t, startOrigin(t, handler), tweaks...)
}

func startOrigin(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func frontURL(t *testing.T, url string, tweaks ...tweak) *edge {
	c, err := config.ForOrigin(url)
	require.NoError(t, err)
	c.Node = config.Node{HTTP: "127.0.0.1:0", HTTPS: "127.0.0.1:0", DataDir: t.TempDir()}
	e := &edge{t: t, log: new(lockedBuffer)}
	opts := node.Options{Stdout: e.log}
	for _, change := range tweaks {
		change(&c, &opts)
	}
	e.config = c
	e.Node, err = node.Start(c, opts)
	require.NoError(t, err)
	t.Cleanup(e.Close)
	return e
}

func siteFor(t *testing.T, name, url string, hosts ...string) config.Site {
	c, err := config.ForOrigin(url)
	require.NoError(t, err)
	return config.Site{Name: name, Hosts: hosts, Origins: c.Sites[0].Origins}
}

func says(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, text) }
}

// rawOrigin runs serve on each connection, for origins that net/http would not let misbehave.
func rawOrigin(t *testing.T, serve func(net.Conn, *bufio.Reader)) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	var running sync.WaitGroup
	running.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() {
				defer conn.Close()
				serve(conn, bufio.NewReader(conn))
			})
		}
	})
	t.Cleanup(func() {
		listener.Close()
		running.Wait()
	})
	return "http://" + listener.Addr().String()
}

// replies is an origin that answers one request with these bytes, and closes.
func replies(t *testing.T, response string) string {
	return rawOrigin(t, func(conn net.Conn, in *bufio.Reader) {
		if _, err := http.ReadRequest(in); err == nil {
			_, _ = io.WriteString(conn, response)
		}
	})
}

// visitor is a client that speaks one protocol.
type visitor struct {
	t         *testing.T
	protocol  string
	base      string
	transport http.RoundTripper
}

// protocols has HTTP/1.1 three times: without TLS, with it, and kept out of the fast lane.
var protocols = []string{"plain", "h1", "h1-general", "h2", "h3"}

func eachProtocol(t *testing.T, test func(t *testing.T, protocol string)) {
	t.Parallel()
	for _, protocol := range protocols {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			test(t, protocol)
		})
	}
}

func insecure(serverName string) *tls.Config {
	return &tls.Config{InsecureSkipVerify: true, ServerName: serverName}
}

func (e *edge) visitor(protocol string) *visitor { return e.visitorWith(protocol, insecure("")) }

func (e *edge) visitorWith(protocol string, security *tls.Config) *visitor {
	v := &visitor{t: e.t, protocol: protocol, base: "https://" + e.Listeners().HTTPS}
	if protocol == "h3" {
		transport := &http3.Transport{TLSClientConfig: security, DisableCompression: true}
		e.t.Cleanup(func() { transport.Close() })
		v.transport = transport
		return v
	}
	if protocol == "plain" {
		v.base = "http://" + e.Listeners().HTTP
	}
	transport := &http.Transport{TLSClientConfig: security, DisableCompression: true, ForceAttemptHTTP2: protocol == "h2", MaxIdleConnsPerHost: 64}
	e.t.Cleanup(transport.CloseIdleConnections)
	v.transport = transport
	return v
}

func (v *visitor) request(method, target string, body io.Reader) *http.Request {
	r, err := http.NewRequestWithContext(deadline(v.t), method, v.base+target, body)
	require.NoError(v.t, err)
	if v.protocol == "h1-general" {
		r.Header.Set("Pragma", "no-cache")
	}
	return r
}

func (v *visitor) do(r *http.Request) *http.Response {
	v.t.Helper()
	response, err := v.transport.RoundTrip(r)
	require.NoError(v.t, err)
	v.t.Cleanup(func() { response.Body.Close() })
	return response
}

func (v *visitor) get(target string) *http.Response {
	v.t.Helper()
	return v.do(v.request(http.MethodGet, target, nil))
}

func (v *visitor) getHost(host string) *http.Response {
	r := v.request(http.MethodGet, "/", nil)
	r.Host = host
	return v.do(r)
}

func text(t *testing.T, response *http.Response) string {
	t.Helper()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return string(body)
}

// stream is a request body that the test feeds.
func stream(t *testing.T) (*io.PipeReader, *io.PipeWriter) {
	body, feed := io.Pipe()
	t.Cleanup(func() { feed.Close() })
	return body, feed
}

func deadline(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

func dial(t *testing.T, address string) net.Conn {
	conn, err := net.Dial("tcp", address)
	require.NoError(t, err)
	require.NoError(t, conn.SetDeadline(time.Now().Add(patience)))
	t.Cleanup(func() { conn.Close() })
	return conn
}

// exchange writes bytes to a connection and reads one response.
func exchange(t *testing.T, conn net.Conn, request string) *http.Response {
	t.Helper()
	_, err := io.WriteString(conn, request)
	require.NoError(t, err)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	require.NoError(t, err)
	return response
}

// untilClosed returns what arrives before the node closes the connection, and fails if it does not.
func untilClosed(t *testing.T, conn net.Conn) string {
	t.Helper()
	data, err := io.ReadAll(conn)
	require.NotErrorIs(t, err, os.ErrDeadlineExceeded, "the node kept the connection open")
	return string(data)
}

const plainGet = "GET / HTTP/1.1\r\nHost: shop.example\r\n\r\n"

func receive[T any](t *testing.T, from <-chan T) T {
	t.Helper()
	select {
	case value := <-from:
		return value
	case <-time.After(patience):
		require.FailNow(t, "timed out")
		panic("unreachable")
	}
}

func eventually(t *testing.T, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, patience, 5*time.Millisecond)
}

// failsWith waits for the site's one failure, which is counted after the client has its answer.
func (e *edge) failsWith(cause origin.Cause) {
	e.t.Helper()
	eventually(e.t, func() bool { return len(e.Status().Sites[0].Failures) > 0 })
	assert.Equal(e.t, map[origin.Cause]uint64{cause: 1}, e.Status().Sites[0].Failures)
}

func (e *edge) awaitIdle() {
	e.t.Helper()
	eventually(e.t, func() bool { return e.Status().Sites[0].Active == 0 })
}

type lockedBuffer struct {
	mu   sync.Mutex
	data strings.Builder
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.String()
}
