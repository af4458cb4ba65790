package main

import (
	"context"
	"errors"
	"net"
	"net/http"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"
)

const noError = quic.ApplicationErrorCode(http3.ErrCodeNoError)

type http3Transport struct {
	*http3.ClientConn
	socket *net.UDPConn
}

func (c client) openHTTP3(ctx context.Context, f flow) (transport, error) {
	socket, err := c.dc.Clients.ListenUDP(f.Src)
	if err != nil {
		return nil, err
	}
	limits := &quic.Config{HandshakeIdleTimeout: longestSilence, MaxIdleTimeout: longestSilence, KeepAlivePeriod: longestSilence / 5}
	conn, err := quic.Dial(ctx, socket, net.UDPAddrFromAddrPort(f.Dst), c.security(http3.NextProtoH3), limits)
	if err != nil {
		socket.Close()
		return nil, err
	}
	return &http3Transport{new(http3.Transport).NewClientConn(conn), socket}, nil
}

func (t *http3Transport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.ClientConn.RoundTrip(request)
	if err == nil {
		return response, nil
	}
	if refusal, ok := errors.AsType[*http3.Error](err); ok && refusal.ErrorCode == http3.ErrCodeRequestRejected {
		return nil, errDismissed
	}
	// The only sign of a GOAWAY is that quic-go closes the idle connection from this end.
	sleep(t.Context(), time.Second)
	if end, ok := errors.AsType[*quic.ApplicationError](context.Cause(t.Context())); ok && !end.Remote && end.ErrorCode == noError && request.Context().Err() == nil {
		return nil, errDismissed
	}
	return nil, err
}

func (t *http3Transport) Close() error {
	return errors.Join(t.CloseWithError(noError, ""), t.socket.Close())
}
