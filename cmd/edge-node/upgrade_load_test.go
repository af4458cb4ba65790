//go:build unix

package main

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/internal/testlab/visitor"
)

// bareClient keeps an HTTP/1.1 connection until a response says to close it, and never retries.
type bareClient struct {
	address string
	conn    net.Conn
	reader  *bufio.Reader
}

func (c *bareClient) RoundTrip(r *http.Request) (_ *http.Response, err error) {
	if c.conn == nil {
		if c.conn, err = net.Dial("tcp", c.address); err != nil {
			return nil, err
		}
		c.reader = bufio.NewReader(c.conn)
	}
	_ = c.conn.SetDeadline(time.Now().Add(patience))
	var response *http.Response
	var body []byte
	if err = r.Write(c.conn); err == nil {
		response, err = http.ReadResponse(c.reader, r)
	}
	if err == nil {
		body, err = io.ReadAll(response.Body)
		response.Body = io.NopCloser(strings.NewReader(string(body)))
	}
	if err != nil || response.Close {
		c.Close()
	}
	return response, err
}

func (c *bareClient) Close() {
	if c.conn != nil {
		c.conn.Close()
		c.conn = nil
	}
}

// fetchPage gets the page, or posts it to be echoed.
func fetchPage(ctx context.Context, client http.RoundTripper, method, url string) error {
	ctx, cancel := context.WithTimeout(ctx, patience/3)
	defer cancel()
	var body io.Reader
	if method == http.MethodPost {
		body = strings.NewReader(page)
	}
	request, err := http.NewRequestWithContext(ctx, method, url, body)
	if err != nil {
		return err
	}
	response, err := client.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	got, err := io.ReadAll(response.Body)
	if err == nil && (response.StatusCode != http.StatusOK || string(got) != page) {
		err = fmt.Errorf("got %s with %d bytes", response.Status, len(got))
	}
	return err
}

// load is clients that each repeat one request.
type load struct {
	stopped  atomic.Bool
	clients  sync.WaitGroup
	posts    atomic.Int64
	mu       sync.Mutex
	answered map[string]int
	failures []string
}

func (ld *load) add(kind, method string, pause time.Duration, request func() error) {
	const mostRequests = 100_000
	ld.clients.Go(func() {
		for i := 0; i < mostRequests && !ld.stopped.Load(); i++ {
			err := request()
			ld.mu.Lock()
			if err != nil {
				ld.failures = append(ld.failures, fmt.Sprintf("%s %s %s: %v", time.Now().Format(time.StampMilli), method, kind, err))
			} else if ld.answered[kind]++; method == http.MethodPost {
				ld.posts.Add(1)
			}
			ld.mu.Unlock()
			time.Sleep(pause)
		}
	})
}

// startLoad returns a function that stops it and checks the outcome.
func (l *lineage) startLoad() (finish func()) {
	ld, ctx, url := &load{answered: map[string]int{}}, l.t.Context(), "https://"+l.at.HTTPS+"/"
	var closers []func()
	for _, method := range []string{http.MethodGet, http.MethodPost} {
		for _, protocol := range visitor.Protocols {
			kept := visitor.New(protocol, nil)
			closers = append(closers, kept.Close)
			for range 2 {
				ld.add(fmt.Sprintf("HTTP/%d kept", protocol), method, 5*time.Millisecond, func() error { return fetchPage(ctx, kept, method, url) })
			}
			ld.add(fmt.Sprintf("HTTP/%d new", protocol), method, 10*time.Millisecond, func() error {
				fresh := visitor.New(protocol, nil)
				defer fresh.Close()
				return fetchPage(ctx, fresh, method, url)
			})
		}
		for _, pause := range []time.Duration{2 * time.Millisecond, 1200 * time.Millisecond} {
			bare := &bareClient{address: l.at.HTTP}
			closers = append(closers, bare.Close)
			ld.add("HTTP/1 bare", method, pause, func() error { return fetchPage(ctx, bare, method, "http://"+l.at.HTTP+"/") })
		}
	}
	stop := sync.OnceFunc(func() {
		ld.stopped.Store(true)
		ld.clients.Wait()
		for _, closeClient := range closers {
			closeClient()
		}
	})
	l.t.Cleanup(stop)
	return func() {
		stop()
		l.t.Logf("answered: %v", ld.answered)
		assert.Empty(l.t, ld.failures)
		assert.Len(l.t, ld.answered, 7)
		assert.Equal(l.t, ld.posts.Load(), l.posts.Load(), "each POST reaches the origin once")
	}
}

func TestTwentyUpgradesFailNoRequest(t *testing.T) {
	upgrades := 20
	if testing.Short() {
		upgrades = 3
	}
	l := newLineage(t).start("limits: {quic_retry_rate: 10}") // so that many handshakes have a Retry
	finish := l.startLoad()
	var conversations []*conversation
	var replaced []int
	for i := range upgrades {
		if i%5 == 0 {
			conversations = append(conversations, l.stream(1), l.stream(2), l.stream(3), l.webSocket())
		}
		replaced = append(replaced, l.upgrade())
		require.Equal(t, l.at, l.status().Listeners)
		for _, c := range conversations {
			c.exchange()
		}
	}
	for _, c := range conversations {
		c.end()
	}
	l.awaitExit(replaced[len(replaced)-1]) // still under load
	finish()
	for _, pid := range replaced {
		l.awaitExit(pid)
	}
	assert.NotRegexp(t, "level=ERROR|cut off", l.read("log"))
}

func TestAnIdleConnectionGetsOneMoreAnswer(t *testing.T) {
	t.Parallel()
	l := newLineage(t).start("")
	url := "http://" + l.at.HTTP + "/"
	clients := map[string]*bareClient{http.MethodGet: {address: l.at.HTTP}, http.MethodPost: {address: l.at.HTTP}}
	for method, client := range clients {
		require.NoError(t, fetchPage(t.Context(), client, method, url))
	}
	silent, err := net.Dial("tcp", l.at.HTTP)
	require.NoError(t, err)
	defer silent.Close()
	h2, h3, secureURL := visitor.New(2, nil), visitor.New(3, nil), "https://"+l.at.HTTPS+"/"
	defer h2.Close()
	defer h3.Close()
	require.NoError(t, errors.Join(h2.Load(t.Context(), secureURL, page), h3.Load(t.Context(), secureURL, page)))
	l.await("the connections", func() bool { return l.status().Connections.Open == 5 })

	old := l.upgrade()
	l.awaitLog("msg=\"upgraded;")
	time.Sleep(1200 * time.Millisecond) // longer than anything that the old process waits by itself
	for method, client := range clients {
		require.NoError(t, fetchPage(t.Context(), client, method, url))
		assert.Nil(t, client.conn, "the answer to a %s says to close", method)
	}
	_, err = io.WriteString(silent, "GET /socket HTTP/1.1\r\nHost: shop\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"+
		"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n")
	require.NoError(t, err)
	response, err := http.ReadResponse(bufio.NewReader(silent), nil)
	require.NoError(t, err)
	assert.Equal(t, http.StatusSwitchingProtocols, response.StatusCode)
	assert.False(t, response.Close)
	silent.Close()
	require.NoError(t, h2.Load(t.Context(), secureURL, page))
	l.awaitExit(old) // so both were sent GOAWAY
}

// slowPath holds a client's packets back once the server has answered, until it is opened.
type slowPath struct {
	net.PacketConn
	answered atomic.Bool
	open     <-chan struct{}
}

func (p *slowPath) ReadFrom(b []byte) (int, net.Addr, error) {
	defer p.answered.Store(true)
	return p.PacketConn.ReadFrom(b)
}

func (p *slowPath) WriteTo(b []byte, to net.Addr) (int, error) {
	if p.answered.Load() {
		<-p.open
	}
	return p.PacketConn.WriteTo(b, to)
}

func TestAQUICHandshakeSpansAnUpgrade(t *testing.T) {
	t.Parallel()
	l := newLineage(t).start("")
	socket, err := net.ListenPacket("udp", "127.0.0.1:0")
	require.NoError(t, err)
	defer socket.Close()
	held, open := context.WithTimeout(t.Context(), 3*time.Second) // well within quic-go's limit
	defer open()
	path, result := &slowPath{PacketConn: socket, open: held.Done()}, make(chan error, 1)
	go func() {
		server := net.UDPAddrFromAddrPort(netip.MustParseAddrPort(l.at.HTTPS))
		conn, err := quic.Dial(t.Context(), path, server, &tls.Config{InsecureSkipVerify: true, NextProtos: []string{http3.NextProtoH3}}, nil)
		if err == nil {
			client := new(http3.Transport).NewClientConn(conn) // which never retries
			err = errors.Join(fetchPage(t.Context(), client, http.MethodPost, "https://"+l.at.HTTPS+"/"), client.CloseWithError(0, ""))
		}
		result <- err
	}()
	l.await("the server's first answer", path.answered.Load)
	old := l.upgrade()
	time.AfterFunc(1300*time.Millisecond, open) // after the GOAWAY to the other connections
	require.NoError(t, <-result)
	l.awaitExit(old)
}
