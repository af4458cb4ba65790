package directio

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/nettest"
)

func newPair(t *testing.T) (near, far *net.TCPConn) {
	t.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	defer listener.Close()
	near, err = net.DialTCP("tcp", nil, listener.Addr().(*net.TCPAddr))
	require.NoError(t, err)
	t.Cleanup(func() { near.Close() })
	far, err = listener.AcceptTCP()
	require.NoError(t, err)
	t.Cleanup(func() { far.Close() })
	return near, far
}

func TestKeepsTheContractOfAConn(t *testing.T) {
	nettest.TestConn(t, func() (net.Conn, net.Conn, func(), error) {
		near, far := newPair(t)
		return Wrap(near), Wrap(far), func() { near.Close(); far.Close() }, nil
	})
}

func TestOneWriteOutlastsAFullSocket(t *testing.T) {
	near, far := newPair(t)
	require.NoError(t, near.SetWriteBuffer(64<<10))
	require.NoError(t, far.SetReadDeadline(time.Now().Add(time.Minute)))
	sent, written := make([]byte, 4<<20), make(chan int, 1)
	rand.Read(sent)
	go func() {
		defer near.Close()
		n, _ := Wrap(near).Write(sent)
		written <- n
	}()
	got, err := io.ReadAll(Wrap(far))
	require.NoError(t, err)
	require.True(t, bytes.Equal(sent, got), "the bytes differ")
	require.Equal(t, len(sent), <-written)
}

func TestFailsAsPackageNetDoes(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux's connections are wrapped")
	}
	for name, spoil := range map[string]func(near, far *net.TCPConn) error{
		"closed": func(near, _ *net.TCPConn) error { return near.Close() },
		"late":   func(near, _ *net.TCPConn) error { return near.SetDeadline(time.Unix(1, 0)) },
		"reset":  func(_, far *net.TCPConn) error { return errors.Join(far.SetLinger(0), far.Close()) },
		"ended":  func(near, far *net.TCPConn) error { return errors.Join(far.CloseWrite(), near.CloseWrite()) },
	} {
		t.Run(name, func(t *testing.T) {
			failures := func(wrap func(net.Conn) net.Conn) []error {
				near, far := newPair(t)
				require.NoError(t, spoil(near, far))
				_, readErr := wrap(near).Read(make([]byte, 1))
				_, writeErr := wrap(near).Write([]byte{1})
				all := []error{readErr, writeErr}
				for _, err := range all {
					require.Error(t, err)
					if op, ok := errors.AsType[*net.OpError](err); ok {
						require.Equal(t, far.LocalAddr().String(), op.Addr.String())
						op.Source, op.Addr = nil, nil // each pair has its own ports
					}
				}
				return all
			}
			require.Equal(t, failures(func(c net.Conn) net.Conn { return c }), failures(Wrap))
		})
	}
}

func TestAllocatesNothing(t *testing.T) {
	near, far := newPair(t)
	from, to, data := Wrap(near), Wrap(far), make([]byte, 1)
	var writeErr, readErr error
	require.Zero(t, testing.AllocsPerRun(100, func() {
		_, writeErr = from.Write(data)
		_, readErr = to.Read(data)
	}))
	require.NoError(t, errors.Join(writeErr, readErr))
}
