package cluster

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/net/netutil"
)

const (
	handshakeTimeout = 5 * time.Second
	// A connection whose other end has vanished is given up after twice this.
	pingAfter          = 5 * time.Second
	maxPeerConnections = 16 << 10
	maxPeerStreams     = 1000
)

// DialFunc opens a TCP connection.
type DialFunc func(ctx context.Context, network, address string) (net.Conn, error)

// peers carries requests between nodes, over HTTP/2 and mutual TLS.
type peers struct {
	listener  net.Listener
	server    *http.Server
	transport *http.Transport
	serving   sync.WaitGroup
}

func listenForPeers(opts *Options) (*peers, error) {
	security, err := mutualTLS(opts.Secrets)
	if err != nil {
		return nil, err
	}
	listener, err := opts.Process.Listen("peers", opts.Peers)
	if err != nil {
		return nil, fmt.Errorf("%w: choose another address with node.cluster.peers.listen", err)
	}
	dial := opts.Dial
	if dial == nil {
		dial = (&net.Dialer{Timeout: handshakeTimeout}).DialContext
	}
	var protocols http.Protocols
	protocols.SetHTTP2(true)
	// A stream's window is a small part of its connection's, so that slow visitors do not stall the rest.
	settings := &http.HTTP2Config{
		MaxConcurrentStreams: maxPeerStreams, MaxReceiveBufferPerStream: 1 << 20, SendPingTimeout: pingAfter, PingTimeout: pingAfter,
	}
	return &peers{
		listener: listener,
		server: &http.Server{
			TLSConfig: security.Clone(), Protocols: &protocols, HTTP2: settings,
			ReadHeaderTimeout: handshakeTimeout, IdleTimeout: 10 * time.Minute, MaxHeaderBytes: 2 << 20,
			ErrorLog: slog.NewLogLogger(opts.Logger.Handler(), slog.LevelDebug), // strangers can cause these
		},
		transport: &http.Transport{
			DialContext: dial, TLSClientConfig: security, Protocols: &protocols, HTTP2: settings,
			TLSHandshakeTimeout: handshakeTimeout, IdleConnTimeout: 5 * time.Minute, DisableCompression: true,
		},
	}, nil
}

func (p *peers) address() netip.AddrPort {
	bound := p.listener.Addr().(*net.TCPAddr).AddrPort()
	return netip.AddrPortFrom(bound.Addr().Unmap(), bound.Port())
}

func (p *peers) serve(handler http.Handler) {
	p.server.Handler = handler
	p.serving.Go(func() {
		_ = p.server.ServeTLS(netutil.LimitListener(p.listener, maxPeerConnections), "", "") // ends with close
	})
}

func (p *peers) drain(ctx context.Context) { _ = p.server.Shutdown(ctx) } // fails only when ctx ends

func (p *peers) close() {
	_ = p.server.Close()
	_ = p.listener.Close()
	p.serving.Wait()
	p.transport.CloseIdleConnections()
}
