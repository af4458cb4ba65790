package upstream

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/origin"
)

// speaking returns an origin of either protocol.
func speaking(t *testing.T, http2 bool, handler http.HandlerFunc) Origin {
	server := httptest.NewUnstartedServer(handler)
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetHTTP1(true)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	t.Cleanup(server.Close)
	o := at(t, server.URL)
	o.HTTP2 = http2
	return o
}

func TestAStreamThatFallsSilentDoesNotEject(t *testing.T) {
	quiet := running(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "event")
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	})
	quiet.StreamTimeout = 200 * time.Millisecond
	b := build(t, Options{Policy: Policy{EjectAfter: 1, EjectFor: time.Hour}, Origins: []Origin{quiet, saying(t, "b")}})
	assert.Contains(t, get(b), "|cut")
	assert.Equal(t, Healthy, b.Stats().Origins[0].State)
	assert.EqualValues(t, 1, b.members[0].failures)
}

func TestAnUploadThatTheOriginGivesUpOnDoesNotEject(t *testing.T) {
	for _, http2 := range []bool{false, true} {
		impatient := speaking(t, http2, func(w http.ResponseWriter, r *http.Request) {
			_, _ = r.Body.Read(make([]byte, 1))
			_ = http.NewResponseController(w).SetReadDeadline(time.Now())
			panic(http.ErrAbortHandler)
		})
		b := build(t, Options{Policy: Policy{EjectAfter: 1, EjectFor: time.Hour}, Origins: []Origin{impatient, saying(t, "b")}})
		w := httptest.NewRecorder()
		b.ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/", &stalledBody{closed: make(chan struct{})}))
		assert.Contains(t, w.Body.String(), origin.BadResponse)
		assert.Equal(t, Healthy, b.Stats().Origins[0].State, "HTTP/2: %t", http2)
	}
}

// stalledBody yields one byte, and then nothing until it is closed.
type stalledBody struct {
	hasBegun  bool
	once      sync.Once
	closed    chan struct{}
	isAwaited atomic.Bool
}

func (b *stalledBody) Read(p []byte) (int, error) {
	if !b.hasBegun {
		b.hasBegun = true
		return copy(p, "x"), nil
	}
	b.isAwaited.Store(true)
	<-b.closed
	return 0, http.ErrBodyReadAfterClose
}

func (b *stalledBody) Close() error {
	b.once.Do(func() { close(b.closed) })
	return nil
}

func TestBadPagesEjectAtMostHalfOfCheckedOrigins(t *testing.T) {
	var origins []Origin
	for range 4 {
		origins = append(origins, running(t, unavailable))
	}
	opts := Options{Policy: Policy{EjectFor: time.Hour}, Origins: origins, Check: Check{Path: "/"}}
	healthyAfterRequests := func() int {
		b := build(t, opts)
		visit(b, 40, func(i int) string { return fmt.Sprint("/", i) })
		return b.healthy(time.Now()).size()
	}
	assert.Equal(t, 2, healthyAfterRequests())
	opts.Origins = weighing(t, 1, 1, 1, 1)
	assert.Equal(t, 1, healthyAfterRequests(), "no request can cause a refusal")
}

// lossyConn drops what is written once isLost is set, as a firewall does that has forgotten it.
type lossyConn struct {
	net.Conn
	isLost atomic.Bool
}

func (c *lossyConn) Write(p []byte) (int, error) {
	if c.isLost.Load() {
		return io.Discard.Write(p)
	}
	return c.Conn.Write(p)
}

func TestACheckLeavesAnHTTP2ConnectionThatLeadsNowhere(t *testing.T) {
	var last *lossyConn
	o := speaking(t, true, func(http.ResponseWriter, *http.Request) {})
	connections := origin.NewPool(origin.PoolOptions{Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		last = &lossyConn{Conn: conn}
		return last, err
	}})
	defer connections.Close()
	proxy := connections.Proxy(o.Options)
	patient, hasty := Check{Path: "/"}.withDefaults(), Check{Path: "/", Timeout: 200 * time.Millisecond}.withDefaults()
	require.Empty(t, patient.run(t.Context(), proxy))
	last.isLost.Store(true)
	require.NotEmpty(t, hasty.run(t.Context(), proxy))
	assert.Empty(t, patient.run(t.Context(), proxy))
}
