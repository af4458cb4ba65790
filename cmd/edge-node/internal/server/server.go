// Package server takes clients' connections over HTTP/1.1, HTTP/2 and HTTP/3 and hands their
// requests to one handler. It bounds what a client can hold: connections, header bytes, time and
// cancelled streams. Timeouts measure stalls, never a whole transfer, so a healthy stream may last
// for ever. A request's context holds its connection's TLS fingerprint, for ja4.FromContext.
package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/quic-go/quic-go"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/handover"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/quicroute"
	"github.com/foreshore-go/foreshore/forwarding/quicid"
	"github.com/foreshore-go/foreshore/internal/clientip"
)

// maxStreams is how many requests one HTTP/2 or HTTP/3 connection may have open.
const maxStreams = 128

// Options configures a Server. Every field but OnQUIC and Process is required.
type Options struct {
	// Node must have its defaults filled in.
	Node          config.Node
	ConnectionIDs *quicid.Codec
	// Generation is the one that ConnectionIDs names.
	Generation uint16
	// Process shares the sockets with the node's other generations.
	Process *handover.Process
	// TokenKey lets one generation finish a Retry that another sent.
	TokenKey quic.TokenGeneratorKey
	// ResetKey lets a restarted node tell QUIC clients at once that their connection is gone.
	ResetKey quic.StatelessResetKey
	Logger   *slog.Logger
	// OnQUIC is given each QUIC connection whose handshake has proved its address.
	OnQUIC func(*quic.Conn)
	// OnHello, unless nil, is given the server name of each TLS handshake as it starts. It must not block.
	OnHello func(serverName string)
}

// noteHello is also for a session that is resumed.
func (s *Server) noteHello(hello *tls.ClientHelloInfo) {
	if s.opts.OnHello != nil {
		s.opts.OnHello(hello.ServerName)
	}
}

// Sites is what a Server serves.
type Sites interface {
	http.Handler
	Certificate(*tls.ClientHelloInfo) (*tls.Certificate, error)
}

// Stats counts clients' connections.
type Stats struct {
	Open     int    `json:"open"`
	Accepted uint64 `json:"accepted"`
	// Refused and Evicted count new and idle connections that were closed at the node's cap, or at one client's.
	Refused     uint64 `json:"refused"`
	Evicted     uint64 `json:"evicted"`
	QUICRetries uint64 `json:"quic_retries"`
	// RapidResets counts HTTP/2 and HTTP/3 connections that were closed for cancelling streams in bulk.
	RapidResets uint64 `json:"rapid_resets"`
}

// Server owns the client-facing sockets. It is safe for concurrent use once Serve has returned.
type Server struct {
	opts     Options
	sockets  sockets
	clients  *clientTable
	uncapped clientip.Trusted
	retries  atomic.Uint64
	route    *quicroute.Conn // nil unless the UDP socket can be shared
	retiring atomic.Bool

	dismissing, hasLostQUIC atomic.Bool
	// turning is held while the HTTP/3 server is replaced, which Dismiss may do until isEnding.
	turning  sync.Mutex
	isEnding bool

	sites    Sites
	altSvc   string
	tcp      *tcpServer
	quic     *quicServer
	requests tally
	loops    sync.WaitGroup
}

// Listen opens the sockets on the calling goroutine. Clients queue until Serve.
func Listen(opts Options) (*Server, error) {
	limits := &opts.Node.Limits
	s := &Server{opts: opts, clients: newClientTable(limits.Connections, limits.ConnectionsPerClient), uncapped: uncappedNetworks(&opts.Node)}
	if err := s.sockets.open(opts.Process, opts.Node); err != nil {
		s.sockets.close()
		return nil, err
	}
	if opts.Process != nil && s.sockets.udp != nil {
		s.route = quicroute.New(s.sockets.udp, opts.ConnectionIDs, opts.Generation, opts.Process)
	}
	return s, nil
}

// HTTPAddr returns the bound address for plain HTTP, or "".
func (s *Server) HTTPAddr() string { return addressOf(s.sockets.http) }

// HTTPSAddr returns the bound address for TLS and QUIC, or "".
func (s *Server) HTTPSAddr() string { return addressOf(s.sockets.https) }

// PublicHTTPSPort returns the port on which clients reach HTTPS.
func (s *Server) PublicHTTPSPort() int {
	switch {
	case s.opts.Node.PublicHTTPSPort != 0:
		return s.opts.Node.PublicHTTPSPort
	case s.sockets.https != nil:
		return s.sockets.https.Addr().(*net.TCPAddr).Port
	}
	return 443
}

// Serve starts answering, and returns.
func (s *Server) Serve(sites Sites) error {
	s.sites = sites
	if s.sockets.https != nil {
		// A day, so that browsers soon forget a port that has moved.
		s.altSvc = fmt.Sprintf(`h3=":%d"; ma=86400`, s.PublicHTTPSPort())
		if err := s.serveQUIC(); err != nil {
			return err
		}
	}
	s.serveTCP()
	return nil
}

// run only logs a listener's failure: browsers fall back from HTTP/3, and the rest must go on.
func (s *Server) run(name string, serve func() error) {
	s.loops.Go(func() {
		if err := serve(); !errors.Is(err, http.ErrServerClosed) {
			s.opts.Logger.Error("a listener stopped: restart the node", "listener", name, "error", err)
		}
	})
}

// Stats returns the counters.
func (s *Server) Stats() Stats {
	stats := s.clients.stats()
	stats.QUICRetries = s.retries.Load()
	return stats
}

// Shutdown stops accepting and lets requests and WebSockets finish until ctx ends. It then closes
// what is left, and returns the number of requests that this cut off. Call it once.
func (s *Server) Shutdown(ctx context.Context) (cut int) {
	if s.tcp == nil {
		s.sockets.close()
		return 0
	}
	s.endTurns()
	unfinished := make(chan int, 1)
	stopCounting := context.AfterFunc(ctx, func() { unfinished <- s.requests.count() })
	var draining sync.WaitGroup
	if s.quic != nil {
		draining.Go(func() { s.quic.drain(ctx) })
	}
	s.sockets.closeTCP()
	s.tcp.drain(ctx)
	s.requests.wait(ctx) // WebSockets are no longer net/http's
	draining.Wait()
	if !stopCounting() {
		cut = <-unfinished
	}

	s.clients.closeAll()
	s.tcp.abandon()
	if s.route != nil && s.retiring.Load() {
		waitWhile(ctx, s.route.IsNeeded) // as when the successor listens elsewhere
	}
	if s.quic != nil {
		s.quic.transport.Close()
	}
	s.sockets.close()
	s.loops.Wait()
	s.requests.wait(context.Background())
	return cut
}
