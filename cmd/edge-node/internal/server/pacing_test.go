package server

import (
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

// These tests run on a fake clock, so their sleeps take no time.

func TestBodyPacing(t *testing.T) {
	const timeout = time.Minute
	for _, tc := range []struct {
		name                  string
		burst, piece          int
		clientGap, handlerGap time.Duration
		want                  error
	}{
		{"a slow link, for hours", 0, 8000, 50 * time.Second, 0, nil},
		{"a slow origin", 0, 1, 0, 2 * timeout, nil},
		{"a stall", 0, 8000, timeout + time.Second, 0, os.ErrDeadlineExceeded},
		{"a trickle", 0, 1, 10 * time.Second, 0, os.ErrDeadlineExceeded},
		{"a burst buys no trickle", 1 << 20, 1, 10 * time.Second, 0, os.ErrDeadlineExceeded},
	} {
		synctest.Test(t, func(t *testing.T) {
			near, far := net.Pipe()
			sent := make(chan struct{})
			go func() {
				defer close(sent)
				defer far.Close()
				_, _ = far.Write(make([]byte, tc.burst))
				for range 200 {
					time.Sleep(tc.clientGap)
					_, _ = far.Write(make([]byte, tc.piece))
				}
			}()
			body, buffer := newPacedBody(near, near, timeout), make([]byte, 32<<10)
			var err error
			for err == nil {
				_, err = body.Read(buffer)
				time.Sleep(tc.handlerGap)
			}
			assert.Equal(t, tc.want == nil, body.wasReadInFull(), tc.name)
			if tc.want != nil {
				assert.ErrorIs(t, err, tc.want, tc.name)
			}
			near.Close()
			<-sent
		})
	}
}

func TestClosingABodyInterruptsItsRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, _ := net.Pipe()
		body := newPacedBody(near, near, time.Hour)
		time.AfterFunc(time.Second, func() { body.Close() })
		_, err := body.Read(make([]byte, 1))
		assert.Equal(t, http.ErrBodyReadAfterClose, err)
	})
}

// pipeWriter is a response whose client is the other end of a pipe.
type pipeWriter struct {
	net.Conn
}

func (pipeWriter) Header() http.Header { return nil }
func (pipeWriter) WriteHeader(int)     {}

func TestTheSendTimeoutIsForAStallNotADownload(t *testing.T) {
	const timeout, size = time.Minute, 4 << 20
	for gap, want := range map[time.Duration]error{timeout - time.Second: nil, timeout + time.Second: os.ErrDeadlineExceeded} {
		for name, pace := range map[string]func(net.Conn) io.Writer{
			"stream": func(conn net.Conn) io.Writer {
				w := pipeWriter{conn}
				return &pacedWriter{ResponseWriter: w, control: http.NewResponseController(w), timeout: timeout}
			},
			"connection": func(conn net.Conn) io.Writer {
				return &tcpConn{Conn: conn, socket: new(net.TCPConn), sendTimeout: timeout}
			},
		} {
			synctest.Test(t, func(t *testing.T) {
				near, far := net.Pipe()
				read := make(chan struct{})
				go func() {
					defer close(read)
					for err := error(nil); err == nil; _, err = io.CopyN(io.Discard, far, 64<<10) {
						time.Sleep(gap)
					}
				}()
				_, err := pace(near).Write(make([]byte, size))
				assert.ErrorIs(t, err, want, name)
				near.Close()
				<-read
			})
		}
	}
}

func TestTheLongestIdleConnectionIsEvicted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		table, closed := newClientTable(3, 3), make(chan int, 3)
		var clients []*client
		for i := range 3 {
			clients = append(clients, table.admit(netip.Addr{}))
			clients[i].hangUp.Store(new(func() { closed <- i }))
			time.Sleep(time.Millisecond)
		}
		assert.Nil(t, table.admit(netip.Addr{}), "none has been idle for long")
		clients[0].requests.Store(1)
		time.Sleep(evictableAfter)
		for _, want := range []int{1, 2} {
			assert.NotNil(t, table.admit(netip.Addr{}))
			assert.Equal(t, want, <-closed)
		}
		assert.Nil(t, table.admit(netip.Addr{}), "a busy connection stays")
		assert.Equal(t, Stats{Open: 3, Accepted: 5, Refused: 2, Evicted: 2}, table.stats())
	})
}

func TestEveryWriteGetsTheWholeSendTimeout(t *testing.T) {
	const timeout = time.Minute
	for name, between := range map[string]func(*tcpConn){
		"a moment": func(*tcpConn) { time.Sleep(timeout / 100) },
		"a while":  func(*tcpConn) { time.Sleep(timeout / 2) },
		"a deadline of the user's": func(c *tcpConn) {
			_, _ = c.SetWriteDeadline(time.Now()), c.SetWriteDeadline(time.Time{})
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			near, far := net.Pipe()
			defer time.AfterFunc(2*timeout, func() { far.Close() }).Stop()
			go func() { _, _ = far.Read(make([]byte, 1)) }()
			c := &tcpConn{Conn: near, socket: new(net.TCPConn), sendTimeout: timeout}
			_, err := c.Write([]byte{1})
			assert.NoError(t, err, name)
			between(c)
			start := time.Now()
			_, err = c.Write([]byte{2})
			assert.ErrorIs(t, err, os.ErrDeadlineExceeded, name)
			assert.WithinRange(t, time.Now(), start.Add(timeout), start.Add(timeout+time.Second), name)
		})
	}
}
