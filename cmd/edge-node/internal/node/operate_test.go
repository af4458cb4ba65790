package node_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/control"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/node"
)

func TestAccessLogHoldsNoSecrets(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "access.log")
	e := front(t, says("hello"), configured(func(c *config.Config) { c.Node.AccessLog, c.Node.TrustedProxies = file, loopback }))
	exchange(t, dial(t, e.Listeners().HTTP), "GET http://me:SECRET@shop.example/cart;jsessionid=SECRET?token=SECRET HTTP/1.1\r\nHost: a\r\n"+
		"Cookie: SECRET\r\nAuthorization: SECRET\r\nReferer: /?SECRET\r\nX-Forwarded-For: 198.51.100.1\r\nUser-Agent: \"},\x9b\r\n\r\n")
	e.Shutdown(t.Context())

	line, err := os.ReadFile(file)
	require.NoError(t, err)
	assert.True(t, json.Valid(line))
	assert.Regexp(t, `^{"v":1,"time":"20[^"]+Z","client":"198.51.100.1","site":"default","protocol":"http/1.1","tls":false,"method":"GET",`+
		`"host":"shop.example","path":"/cart","status":200,"bytes":5,"duration_us":\d+,"user_agent":"\\"},\\u009b","cache":"miss"}\n$`, string(line))
}

func TestABlockedLogDoesNotBlockRequests(t *testing.T) {
	t.Parallel()
	unread, blocked := io.Pipe()
	e := front(t, says("ok"), func(_ *config.Config, opts *node.Options) { opts.Stdout = blocked })
	defer unread.Close()
	conn := dial(t, e.Listeners().HTTP)
	for sent := 0; e.Status().AccessLogDropped == 0; sent++ {
		require.Less(t, sent, 2000)
		require.Equal(t, "ok", text(t, exchange(t, conn, "GET /"+strings.Repeat("\xff", 1024)+" HTTP/1.1\r\nHost: a\r\n\r\n")))
	}
}

func TestAdminListener(t *testing.T) {
	t.Parallel()
	e := front(t, says("ok"), configured(func(c *config.Config) {
		c.Node.Admin, c.Sites[0].Hosts = "127.0.0.1:0", []string{"shop.example"}
	}))
	token, err := config.LoadToken(filepath.Join(e.config.Node.DataDir, "admin.token"))
	require.NoError(t, err)
	ask := func(line, authorization string) *http.Response {
		return exchange(t, dial(t, e.Listeners().Admin), line+" HTTP/1.1\r\nHost: a\r\nAuthorization: "+authorization+"\r\n\r\n")
	}
	for _, tc := range []struct {
		line, authorization string
		want                int
	}{
		{"GET /metrics", "", 401},
		{"GET /metrics", "Bearer " + token[1:], 401},
		{"GET /metrics", "Basic " + token, 401},
		{"GET /v1/status?token=" + token, "Bearer", 401},
		{"GET /v1/status", "bearer " + token, 200},
		{"POST /v1/status", "Bearer " + token, 405},
	} {
		assert.Equal(t, tc.want, ask(tc.line, tc.authorization).StatusCode, "%+v", tc)
	}

	e.visitor("h3").getHost("shop.example")
	for i := range 3 {
		exchange(t, dial(t, e.Listeners().HTTP), fmt.Sprintf("CHOSEN%d /chosen HTTP/1.1\r\nHost: chosen%[1]d.example\r\n\r\n", i))
	}
	e.awaitIdle()
	metrics := text(t, ask("GET /metrics", "Bearer "+token))
	for _, want := range []string{
		`foreshore_http_requests_total{class="2xx",protocol="h3",site="default"} 1`,
		`foreshore_http_request_duration_seconds_bucket{site="default",le="60"} 1`,
		`foreshore_http_response_bytes_total{site="default"} 2`,
		`foreshore_http_failures_total{cause="unknown_host",site=""} 3`,
		`foreshore_origin_connections_opened_total 1`,
	} {
		assert.Contains(t, metrics, want+"\n")
	}
	assert.NotRegexp(t, `(?i)chosen\d|/chosen`, metrics)
	problems, err := promlint.New(strings.NewReader(metrics)).Lint()
	require.NoError(t, err)
	assert.Empty(t, problems)
}

// beginShutdown returns once the node has stopped accepting. The channel is closed when it has stopped altogether.
func (e *edge) beginShutdown() <-chan struct{} {
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		e.Shutdown(e.t.Context())
	}()
	eventually(e.t, func() bool {
		conn, err := net.Dial("tcp", e.Listeners().HTTP)
		if err == nil {
			conn.Close()
		}
		return err != nil
	})
	return stopped
}

var patientShutdown = configured(func(c *config.Config) { c.Node.Timeouts.Shutdown = 2 * patience })

func TestShutdownLetsRequestsFinish(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol string) {
		handler, send := events()
		e := front(t, handler, patientShutdown)
		response := e.visitor(protocol).get("/")
		stopped := e.beginShutdown()

		status, err := control.FetchStatus(t.Context(), e.config.Node.DataDir)
		require.NoError(t, err)
		assert.True(t, status.Stopping)
		send <- "the end"
		close(send)
		assert.Equal(t, "the end\n", text(t, response))
		receive(t, stopped)
		assert.Contains(t, e.log.String(), `"status":200,"bytes":8`)
	})
}

func TestShutdownWaitsForWebSocketsButNotForIdleClients(t *testing.T) {
	t.Parallel()
	e := front(t, echoWebSocket, patientShutdown)
	out, in := e.visitor("h1").webSocket()
	text(t, e.visitor("h2").get("/"))
	e.dialQUIC(nil)
	stopped := e.beginShutdown()
	eventually(t, func() bool { return e.Status().Connections.Open == 1 })
	select {
	case <-stopped:
		require.FailNow(t, "it stopped with a WebSocket open")
	case <-time.After(5 * brief):
	}
	fmt.Fprintln(out, "still open")
	expectLine(t, in, "still open")
	out.Close()
	receive(t, stopped)
}

func TestShutdownCutsOffWhatOutlastsIt(t *testing.T) {
	eachProtocol(t, func(t *testing.T, protocol string) {
		handler, _ := events()
		e := front(t, handler, configured(func(c *config.Config) { c.Node.Timeouts.Shutdown = brief }))
		body := bufio.NewReader(e.visitor(protocol).get("/").Body)
		receive(t, e.beginShutdown())
		_, err := io.ReadAll(body)
		assert.Error(t, err, "a cut-off body must not look complete")
		assert.NotErrorIs(t, err, context.DeadlineExceeded)
	})
}

func TestAFailedStartNamesTheCureAndLeavesNothingOpen(t *testing.T) {
	t.Parallel()
	running := front(t, says("ok"))
	taken, missing := running.Listeners().HTTP, filepath.Join(t.TempDir(), "no", "such")
	dir := t.TempDir()
	for want, change := range map[string]func(*config.Config){
		"another edge-node is using": func(c *config.Config) { c.Node.DataDir = running.config.Node.DataDir },
		"--https or node.https":      func(c *config.Config) { c.Node.HTTPS = taken },
		"--admin or node.admin":      func(c *config.Config) { c.Node.Admin = taken },
		"node.access_log":            func(c *config.Config) { c.Node.AccessLog = missing },
		"the admin token":            func(c *config.Config) { c.Node.Admin, c.Node.AdminTokenFile = "127.0.0.1:0", missing },
		"site default: open":         func(c *config.Config) { c.Sites[0].Certificates = []config.Certificate{{CertFile: missing}} },
	} {
		c := running.config.WithDefaults()
		c.Node.DataDir = dir
		change(&c)
		_, err := node.Start(c, node.Options{})
		assert.ErrorContains(t, err, want)
	}
	_, err := control.FetchStatus(t.Context(), running.config.Node.DataDir)
	assert.NoError(t, err, "the second node must not take the first one's socket")
}
