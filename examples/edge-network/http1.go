package main

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"net/http"
)

func (c client) handshake(ctx context.Context, f flow, protocol string) (*tls.Conn, error) {
	socket, err := c.dial(ctx, f)
	if err != nil {
		return nil, err
	}
	conn := tls.Client(socket, c.security(protocol))
	if err := conn.HandshakeContext(ctx); err != nil {
		socket.Close()
		return nil, err
	}
	return conn, nil
}

// http1Transport counts it as a failure if the server closes the connection without having said so.
type http1Transport struct {
	*tls.Conn
	reader      *bufio.Reader
	isDismissed bool
}

func (c client) openHTTP1(ctx context.Context, f flow) (transport, error) {
	conn, err := c.handshake(ctx, f, "http/1.1")
	if err != nil {
		return nil, err
	}
	return &http1Transport{Conn: conn, reader: bufio.NewReader(conn)}, nil
}

func (t *http1Transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if t.isDismissed {
		return nil, errDismissed
	}
	deadline, _ := request.Context().Deadline()
	if err := errors.Join(t.SetDeadline(deadline), request.Write(t.Conn)); err != nil {
		return nil, err
	}
	response, err := http.ReadResponse(t.reader, request)
	t.isDismissed = err == nil && response.Close
	return response, err
}
