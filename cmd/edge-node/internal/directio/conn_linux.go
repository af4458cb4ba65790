//go:build amd64 || arm64

package directio

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
)

// maxCall bounds how long one call keeps its processor from other goroutines.
const maxCall = 128 << 10

type conn struct {
	*net.TCPConn
	raw     syscall.RawConn
	in, out transfer
}

// transfer is the Read or Write in progress. It lives in conn, so that neither allocates.
type transfer struct {
	mu   sync.Mutex
	step func(fd uintptr) (done bool)
	data []byte
	n    int
	err  error
}

// Wrap returns a connection that behaves as c does. Any but a *net.TCPConn is returned as it is.
func Wrap(c net.Conn) net.Conn {
	socket, ok := c.(*net.TCPConn)
	if !ok {
		return c
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return c
	}
	wrapped := &conn{TCPConn: socket, raw: raw}
	wrapped.in.step, wrapped.out.step = wrapped.in.read, wrapped.out.write
	return wrapped
}

func (c *conn) Read(p []byte) (int, error) {
	if len(p) == 0 {
		return c.TCPConn.Read(p)
	}
	n, err := c.in.run(p[:min(len(p), maxCall)], c.raw.Read)
	if n == 0 && err == nil {
		return 0, io.EOF
	}
	return n, c.explain("read", err)
}

func (c *conn) Write(p []byte) (int, error) {
	n, err := c.out.run(p, c.raw.Write)
	return n, c.explain("write", err)
}

// explain gives an error the form that package net does, by which net/http and crypto/tls judge it.
func (c *conn) explain(op string, err error) error {
	if err == nil {
		return nil
	}
	if waiting, ok := errors.AsType[*net.OpError](err); ok {
		waiting.Op = op
		return waiting
	}
	return &net.OpError{Op: op, Net: "tcp", Source: c.LocalAddr(), Addr: c.RemoteAddr(), Err: os.NewSyscallError(op, err)}
}

func (t *transfer) run(data []byte, poll func(func(uintptr) bool) error) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.data, t.n, t.err = data, 0, nil
	err := poll(t.step)
	if t.data = nil; err == nil {
		err = t.err
	}
	return t.n, err
}

func (t *transfer) read(fd uintptr) (done bool) {
	t.n, t.err = Receive(fd, t.data)
	return !t.mustWait()
}

func (t *transfer) write(fd uintptr) (done bool) {
	for t.err = nil; t.n < len(t.data) && t.err == nil; {
		var n int
		n, t.err = send(fd, t.data[t.n:min(len(t.data), t.n+maxCall)])
		t.n += n
	}
	return !t.mustWait()
}

func (t *transfer) mustWait() bool { return t.err == syscall.EAGAIN } //nolint:errorlint // it comes bare
