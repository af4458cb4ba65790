// Package visitor has real HTTP clients that load pages from inside a lab host. They accept any
// certificate, so they are only for servers that the caller has started.
package visitor

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"

	"github.com/foreshore-go/foreshore/internal/testlab"
)

const (
	timeout     = 20 * time.Second
	maxPageSize = 16 << 20
)

// Protocols are the major versions of HTTP.
var Protocols = []int{1, 2, 3}

// Visitor is one browser. It keeps its connections until Close.
type Visitor struct {
	http.RoundTripper
	protocol int
	close    func()
}

// New returns a visitor that speaks one of Protocols from a host, or from this machine if host is nil.
func New(protocol int, host *testlab.Host) *Visitor {
	security := &tls.Config{InsecureSkipVerify: true}
	if protocol == 3 {
		t := &http3.Transport{TLSClientConfig: security, Dial: quicDialer(host)}
		return &Visitor{repeatingHTTP3{t}, protocol, func() { _ = t.Close() }}
	}
	t := &http.Transport{TLSClientConfig: security, Protocols: new(http.Protocols)}
	t.Protocols.SetHTTP1(protocol == 1)
	t.Protocols.SetHTTP2(protocol == 2)
	if host != nil {
		t.DialContext = host.DialContext
	}
	return &Visitor{t, protocol, t.CloseIdleConnections}
}

func quicDialer(host *testlab.Host) func(context.Context, string, *tls.Config, *quic.Config) (*quic.Conn, error) {
	return func(ctx context.Context, address string, security *tls.Config, config *quic.Config) (*quic.Conn, error) {
		server, err := netip.ParseAddrPort(address)
		if err != nil {
			return nil, err
		}
		var socket *net.UDPConn
		if host != nil {
			socket, err = host.ListenUDP(netip.AddrPort{})
		} else {
			socket, err = net.ListenUDP("udp", &net.UDPAddr{IP: server.Addr().AsSlice()}) // loopback, like the server
		}
		if err != nil {
			return nil, err
		}
		conn, err := quic.Dial(ctx, socket, net.UDPAddrFromAddrPort(server), security, config)
		if err != nil {
			return nil, errors.Join(fmt.Errorf("the handshake from %v: %w", socket.LocalAddr(), err), socket.Close())
		}
		context.AfterFunc(conn.Context(), func() { _ = socket.Close() })
		return conn, nil
	}
}

// Get returns the response to a GET, and its whole body.
func (v *Visitor) Get(ctx context.Context, url string) (*http.Response, string, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, "", err
	}
	response, err := v.RoundTrip(request)
	if err != nil {
		return nil, "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxPageSize))
	return response, string(body), err
}

// Load fetches a page, and fails unless it comes whole, with status 200, over the visitor's protocol.
func (v *Visitor) Load(ctx context.Context, url, want string) error {
	response, page, err := v.Get(ctx, url) //nolint:bodyclose // Get has closed it
	if err == nil && (response.StatusCode != http.StatusOK || response.ProtoMajor != v.protocol || page != want) {
		err = fmt.Errorf("got %s over %s with %d bytes, not the page of %d", response.Status, response.Proto, len(page), len(want))
	}
	if err != nil {
		return fmt.Errorf("GET %s over HTTP/%d: %w", url, v.protocol, err)
	}
	return nil
}

// Close closes the visitor's connections.
func (v *Visitor) Close() { v.close() }
