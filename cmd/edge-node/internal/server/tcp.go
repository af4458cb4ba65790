package server

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/pires/go-proxyproto"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/directio"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/fastlane"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/ja4"
	"github.com/foreshore-go/foreshore/internal/clientip"
)

// acmeProtocol is a challenge that consists of the handshake (RFC 8737).
const acmeProtocol = "acme-tls/1"

// acceptPause is the wait after a failed accept, as when descriptors have run out.
const acceptPause = 50 * time.Millisecond

// tcpServer starts each HTTP/1.1 connection in the fast lane. net/http gets those that leave it, and HTTP/2.
type tcpServer struct {
	lane       fastlane.Lane
	accepting  sync.WaitGroup
	inLane     tally
	general    *http.Server
	toGeneral  *connQueue
	beginDrain context.CancelFunc
	// abandon cancels every request's context.
	abandon context.CancelFunc
}

func (s *Server) serveTCP() {
	node, handler := &s.opts.Node, http.HandlerFunc(s.serveRequest)
	t := &tcpServer{toGeneral: newConnQueue()}
	t.lane = fastlane.Lane{
		Handler: handler, FirstTimeout: node.Timeouts.Header, IdleTimeout: node.Timeouts.Idle, ConnState: noteState, ConnContext: connContext,
	}
	t.lane.Base, t.abandon = context.WithCancel(context.Background())
	t.lane.Draining, t.beginDrain = context.WithCancel(context.Background())
	t.general = &http.Server{
		Handler:                      handler,
		HTTP2:                        &http.HTTP2Config{MaxConcurrentStreams: maxStreams, MaxReadFrameSize: 64 << 10, CountError: s.noteHTTP2Error},
		ReadHeaderTimeout:            node.Timeouts.Header,
		IdleTimeout:                  node.Timeouts.Idle,
		MaxHeaderBytes:               int(node.Limits.HeaderSize),
		DisableGeneralOptionsHandler: true,
		BaseContext:                  func(net.Listener) context.Context { return t.lane.Base },
		ConnState:                    noteState,
		ConnContext:                  connContext,
		// What net/http logs is clients' mistakes, of which there is no end.
		ErrorLog: slog.NewLogLogger(s.opts.Logger.Handler(), slog.LevelDebug),
	}
	s.tcp = t
	s.run("HTTP", func() error { return t.general.Serve(t.toGeneral) })
	if s.sockets.http != nil {
		t.accepting.Go(func() { s.accept(s.sockets.http, nil) })
	}
	if s.sockets.https != nil {
		security := &tls.Config{MinVersion: tls.VersionTLS12, NextProtos: []string{"h2", "http/1.1", acmeProtocol}, GetCertificate: s.sites.Certificate}
		// Unlike GetCertificate, this is also called when a session is resumed.
		security.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			underlying(hello.Conn).client.fingerprint = ja4.Of(hello, ja4.TCP)
			s.noteHello(hello)
			return nil, nil
		}
		t.accepting.Go(func() { s.accept(s.sockets.https, security) })
	}
}

// accept runs until the listener is closed. security is nil for plain HTTP.
func (s *Server) accept(listener net.Listener, security *tls.Config) {
	for failing := false; ; {
		socket, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil && !failing {
			s.opts.Logger.Warn("cannot accept connections: raise the limit on open files, or lower node.limits.connections", "error", err)
		}
		if failing = err != nil; failing {
			time.Sleep(acceptPause)
		} else if conn := s.admitTCP(socket.(*net.TCPConn)); conn != nil {
			s.tcp.inLane.enter()
			go s.tcp.serve(conn, security)
		}
	}
}

// admitTCP closes the socket and returns nil if there is no room for it.
func (s *Server) admitTCP(socket *net.TCPConn) net.Conn {
	client := s.clients.admit(s.sourceOf(socket.RemoteAddr()))
	if client == nil {
		socket.Close()
		return nil
	}
	node := &s.opts.Node
	c := &tcpConn{Conn: directio.Wrap(socket), socket: socket, client: client, sendTimeout: node.Timeouts.Send}
	limitUnsent(socket)
	peer, _ := socket.RemoteAddr().(*net.TCPAddr)
	client.isProxy = clientip.Trusted(node.TrustedProxies).Contains(peer.AddrPort().Addr())
	if clientip.Trusted(node.ProxyProtocolFrom).Contains(peer.AddrPort().Addr()) {
		// The header is read on first use, so a slow one does not hold up the accepting.
		c.Conn = proxyproto.NewConn(socket, proxyproto.WithPolicy(proxyproto.REQUIRE), proxyproto.SetReadHeaderTimeout(node.Timeouts.Header))
	}
	client.hangUp.Store(new(func() { c.Close() }))
	return c
}

func (t *tcpServer) serve(conn net.Conn, security *tls.Config) {
	defer t.inLane.leave()
	if security != nil {
		secure := tls.Server(conn, security)
		ctx, cancel := context.WithTimeout(t.lane.Draining, t.lane.FirstTimeout)
		err := secure.HandshakeContext(ctx)
		cancel()
		if err == nil && secure.ConnectionState().NegotiatedProtocol == acmeProtocol {
			secure.Close()
			return
		}
		// A failed handshake goes on too: net/http tells a client that spoke plain HTTP of its mistake.
		if err != nil || secure.ConnectionState().NegotiatedProtocol == "h2" {
			t.toGeneral.put(secure)
			return
		}
		conn = secure
	}
	if rest := t.lane.Serve(conn); rest != nil {
		t.toGeneral.put(rest)
	}
}

// drain closes idle connections and waits for the others, until ctx ends.
func (t *tcpServer) drain(ctx context.Context) {
	t.accepting.Wait()
	t.beginDrain()
	_ = t.general.Shutdown(ctx) // fails only when ctx ends
	t.inLane.wait(ctx)
}
