package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"
	"golang.org/x/time/rate"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/ja4"
)

// quicLinger is the time that lost packets of the last responses get to be sent again at shutdown.
const quicLinger = time.Second

type quicServer struct {
	transport     *quic.Transport
	listener      *quic.Listener
	http          *http3.Server
	requests      tally
	hasAdmitted   atomic.Bool // since the last Dismiss
	stopAccepting context.CancelFunc
	accepting     chan struct{} // closed when no more connections will be handed to http
}

func (s *Server) serveQUIC() error {
	node := &s.opts.Node
	unproved := rate.NewLimiter(rate.Limit(node.Limits.QUICRetryRate), node.Limits.QUICRetryRate)
	var socket net.PacketConn = s.sockets.udp
	if s.route != nil {
		socket = s.route
	}
	q := &quicServer{}
	q.transport = &quic.Transport{
		Conn:                  socket,
		TokenGeneratorKey:     &s.opts.TokenKey,
		ConnectionIDGenerator: s.opts.ConnectionIDs,
		StatelessResetKey:     &s.opts.ResetKey,
		ConnContext:           s.admitQUIC,
		// A forged address must not cost a handshake, nor the place of a real connection.
		VerifySourceAddress: func(net.Addr) bool {
			retry := s.clients.stats().Open*2 >= node.Limits.Connections || !unproved.Allow()
			if retry {
				s.retries.Add(1)
			}
			return retry
		},
	}
	security := &tls.Config{GetCertificate: s.sites.Certificate, GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		clientOf(hello.Context()).fingerprint = ja4.Of(hello, ja4.QUIC)
		s.noteHello(hello)
		return nil, nil
	}}
	var err error
	// Listen, unlike ListenEarly, takes no 0-RTT data, which an observer could replay.
	q.listener, err = q.transport.Listen(http3.ConfigureTLSConfig(security), &quic.Config{
		MaxIncomingStreams:         maxStreams,
		MaxIncomingUniStreams:      16,
		RequireStreamCreditRelease: true, // or cancelled streams that wait to be accepted would have no bound
		MaxStreamReceiveWindow:     2 << 20,
		MaxConnectionReceiveWindow: 3 << 20,
		KeepAlivePeriod:            15 * time.Second, // so that a silent stream outlives QUIC's idle timeout
		Tracer:                     watchStreams,
	})
	if err != nil {
		q.transport.Close()
		return fmt.Errorf("starting HTTP/3: %w", err)
	}
	s.quic = q
	s.acceptQUIC()
	return nil
}

// acceptQUIC hands the listener's connections to a new HTTP/3 server.
func (s *Server) acceptQUIC() {
	node, q, accepting := &s.opts.Node, s.quic, make(chan struct{})
	server := &http3.Server{
		Handler:           http.HandlerFunc(s.serveQUICRequest),
		MaxHeaderBytes:    int(node.Limits.HeaderSize),
		ReadHeaderTimeout: node.Timeouts.Header,
		IdleTimeout:       node.Timeouts.Idle,
		ConnContext: func(ctx context.Context, conn *quic.Conn) context.Context {
			c := clientOf(ctx)
			c.hangUp.Store(new(func() {
				_ = conn.CloseWithError(quic.ApplicationErrorCode(http3.ErrCodeNoError), "") // never fails
			}))
			// Only now is the address proved. Forged ones must not use up a visitor's share.
			if !s.clients.attribute(c, s.sourceOf(conn.RemoteAddr())) {
				_ = conn.CloseWithError(quic.ApplicationErrorCode(http3.ErrCodeExcessiveLoad), "") // never fails
			} else if q.hasAdmitted.Store(true); s.opts.OnQUIC != nil {
				s.opts.OnQUIC(conn)
			}
			return c.newContext(ctx)
		},
	}
	open, stop := context.WithCancel(context.Background())
	q.http, q.accepting, q.stopAccepting = server, accepting, stop
	s.run("HTTP/3", func() error {
		defer close(accepting)
		err := server.ServeListener(listenerTurn{q.listener, open})
		if !errors.Is(err, http.ErrServerClosed) {
			s.hasLostQUIC.Store(true)
		}
		return err
	})
}

// listenerTurn is one server's time at the listener. It ends before that server's Shutdown, which
// would drop a connection that was accepted at the same moment.
type listenerTurn struct {
	*quic.Listener
	open context.Context
}

func (l listenerTurn) Accept(context.Context) (*quic.Conn, error) {
	conn, err := l.Listener.Accept(l.open)
	if errors.Is(err, context.Canceled) {
		err = quic.ErrServerClosed
	}
	return conn, err
}

func (s *Server) admitQUIC(ctx context.Context, _ *quic.ClientInfo) (context.Context, error) {
	c := s.clients.admit(netip.Addr{})
	if c == nil {
		return nil, errors.New("too many connections")
	}
	context.AfterFunc(ctx, func() { s.clients.remove(c) })
	return context.WithValue(ctx, clientKey{}, c), nil
}

func (s *Server) serveQUICRequest(w http.ResponseWriter, r *http.Request) {
	c := clientOf(r.Context())
	running := c.requests.Add(1)
	s.quic.requests.enter()
	defer func() {
		s.quic.requests.leave()
		c.noteIdle()
		c.requests.Add(-1)
	}()
	if running > 2*maxStreams { // a cancelled stream frees its slot before its handler has returned
		panic(http.ErrAbortHandler)
	}
	s.serveRequest(w, r)
}

// drain sends GOAWAY and waits for the requests, but not for idle clients to take the hint.
func (q *quicServer) drain(ctx context.Context) {
	q.listener.Close()
	<-q.accepting
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		defer cancel()
		for lingered := false; ctx.Err() == nil && (!lingered || q.requests.count() > 0); lingered = true {
			q.requests.wait(ctx)
			select {
			case <-ctx.Done():
			case <-time.After(quicLinger):
			}
		}
	}()
	_ = q.http.Shutdown(ctx) // fails only when ctx ends
}
