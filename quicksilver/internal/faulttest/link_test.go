//go:build linux

package faulttest

import (
	"io"
	"net"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

// link is a proxy between a replica and one upstream.
type link struct {
	from, to *process
	url      string
	// isCut swallows bytes, as a partition does, and leaves connections open.
	isCut atomic.Bool
	// tearIn and flipIn count the bytes towards the replica until that fault, if they are positive.
	tearIn, flipIn atomic.Int64
	torn, flipped  atomic.Int64
}

func newLink(t *testing.T, from, to *process) *link {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	l := &link{from: from, to: to, url: "http://" + listener.Addr().String() + "/stream"}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go l.carry(conn)
		}
	}()
	return l
}

func (l *link) carry(replica net.Conn) {
	defer replica.Close()
	address := l.to.address.Load()
	if address == nil {
		return
	}
	upstream, err := net.Dial("tcp", *address)
	if err != nil {
		return
	}
	go func() {
		defer upstream.Close()
		l.copy(upstream, replica, false)
	}()
	l.copy(replica, upstream, true)
}

// strikes returns where in n bytes a countdown ends, or -1.
func strikes(countdown *atomic.Int64, n int) int {
	left := countdown.Load()
	if left <= 0 || !countdown.CompareAndSwap(left, max(left-int64(n), 0)) || left > int64(n) {
		return -1
	}
	return int(left - 1)
}

func (l *link) copy(dst, src net.Conn, hasFaults bool) {
	buffer := make([]byte, 32<<10)
	for {
		n, err := src.Read(buffer)
		if l.isCut.Load() {
			_, _ = io.Copy(io.Discard, src)
			return
		}
		if hasFaults {
			if at := strikes(&l.flipIn, n); at >= 0 {
				buffer[at] ^= 1 << (at % 8)
				l.flipped.Add(1)
			}
			if at := strikes(&l.tearIn, n); at >= 0 {
				n, err = at, io.EOF
				l.torn.Add(1)
			}
		}
		if _, writeErr := dst.Write(buffer[:n]); err != nil || writeErr != nil {
			return
		}
	}
}
