package server

import (
	"context"
	"net"
	"net/http"
	"sync/atomic"
	"time"
)

// tcpConn gives every write a deadline, whoever makes it: net/http, TLS or a WebSocket.
type tcpConn struct {
	net.Conn
	socket      *net.TCPConn
	client      *client
	sendTimeout time.Duration
	// ownDeadline is set while the connection's user has a write deadline of its own.
	ownDeadline atomic.Bool
	// deadline is the one that Write last set, or nil if it has been replaced.
	deadline atomic.Pointer[time.Time]
}

func (c *tcpConn) Write(data []byte) (written int, err error) {
	for piece := range pieces(data) {
		if !c.ownDeadline.Load() {
			c.arm()
		}
		n, err := c.Conn.Write(piece)
		if written += n; err != nil {
			_ = c.socket.SetLinger(0) // or the kernel would keep trying to deliver
			return written, err
		}
	}
	return written, nil
}

// arm allows a little more than the timeout, so that the next writes need not move the timer.
func (c *tcpConn) arm() {
	if set := c.deadline.Load(); set == nil || time.Until(*set) < c.sendTimeout {
		deadline := time.Now().Add(c.sendTimeout + c.sendTimeout/64)
		c.deadline.Store(&deadline)
		_ = c.Conn.SetWriteDeadline(deadline) // if it fails, so does the write
	}
}

func (c *tcpConn) SetWriteDeadline(deadline time.Time) error {
	// net/http clears the deadline after each response, which Write makes needless.
	if had := c.ownDeadline.Swap(!deadline.IsZero()); !had && deadline.IsZero() {
		return nil
	}
	defer c.deadline.Store(nil)
	return c.Conn.SetWriteDeadline(deadline)
}

func (c *tcpConn) SetDeadline(deadline time.Time) error {
	if err := c.SetReadDeadline(deadline); err != nil {
		return err
	}
	return c.SetWriteDeadline(deadline)
}

// CloseWrite lets net/http deliver a response to a client that is still sending.
func (c *tcpConn) CloseWrite() error { return c.socket.CloseWrite() }

func (c *tcpConn) Close() error {
	c.client.table.remove(c.client)
	return c.socket.Close()
}

// underlying finds the tcpConn beneath its wrappers.
func underlying(conn net.Conn) *tcpConn {
	if wrapper, ok := conn.(interface{ NetConn() net.Conn }); ok {
		return underlying(wrapper.NetConn())
	}
	return conn.(*tcpConn)
}

func connContext(ctx context.Context, conn net.Conn) context.Context {
	return underlying(conn).client.newContext(ctx)
}

func noteState(conn net.Conn, state http.ConnState) {
	switch client := underlying(conn).client; state {
	case http.StateActive:
		client.requests.Store(1)
	case http.StateIdle:
		client.noteIdle()
		client.requests.Store(0)
	}
}

// reset ends an HTTP/1 response with a TCP reset.
func reset(w http.ResponseWriter) {
	if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
		c := underlying(conn)
		_ = c.socket.SetLinger(0) // fails only if it is closed already
		c.Close()
	}
}
