package origin

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"time"
)

const (
	// readBufferSize lets a small response arrive in one read, and go out with no further copy.
	readBufferSize = 8 << 10
	// watchAfter is how long a request waits before it is tied to its client's context.
	// Most are answered sooner, and never pay for that.
	watchAfter = 100 * time.Millisecond
)

var (
	errNotSent = errors.New("the connection broke before the request was sent")
	// longAgo is a deadline that interrupts at once.
	longAgo = time.Unix(1, 0)
)

// conn is a connection to an origin, with the buffers that its requests take turns to use.
type conn struct {
	socket     net.Conn
	stream     net.Conn // socket, or TLS over it
	reader     *bufio.Reader
	sendProbed func(wait bool) error
	lastUsed   time.Time
	// reuseWithin is the last response's, and counts from lastUsed, when its request was sent.
	reuseWithin time.Duration
	scratch     []byte
	head        responseHead
	// armedFor is the timeout that arm last set the deadlines for, or zero if they have changed since.
	armedFor time.Duration
	armedAt  time.Time

	// The rest is about the current request.
	request   context.Context
	deadline  time.Time
	stopWatch func() bool // nil until watch
	answered  bool        // some byte of a response has come
}

func newConn(socket, stream net.Conn) *conn {
	c := &conn{socket: socket, stream: stream}
	c.reader = bufio.NewReaderSize(c, readBufferSize)
	c.sendProbed = newProbedSend(c)
	return c
}

// abort skips TLS's farewell, which can block. It is safe on any goroutine.
func (c *conn) abort() { c.socket.Close() }

// send writes the head in c.scratch. A used connection must have stayed quiet since its last
// response, or this fails with errNotSent: stray bytes would be taken for this visitor's answer.
func (c *conn) send(request context.Context, timeout time.Duration, bodyFollows bool) error {
	now, fresh := time.Now(), c.lastUsed.IsZero()
	c.request, c.deadline, c.stopWatch, c.answered = request, now.Add(timeout), nil, false
	defer func() { c.lastUsed = now }()
	if c.reuseWithin > 0 && now.Sub(c.lastUsed) >= c.reuseWithin || c.holdsStrayBytes() {
		return errNotSent
	}
	c.arm(now, timeout)
	if fresh {
		return c.writeHead()
	}
	return c.sendProbed(!bodyFollows)
}

// arm keeps the deadlines of a request a moment ago, so that a busy connection seldom moves its timers.
// The read's may come early, since it only starts the watch.
func (c *conn) arm(now time.Time, timeout time.Duration) {
	unwatched := min(timeout, watchAfter)
	if slack := unwatched / 4; timeout != c.armedFor || now.Sub(c.armedAt) > slack {
		c.armedFor, c.armedAt = timeout, now
		c.writeBy(now.Add(timeout + slack))
		c.readBy(now.Add(unwatched))
	}
}

func (c *conn) holdsStrayBytes() bool {
	if c.stream != c.socket { // TLS has a buffer of its own
		c.armedFor = 0
		c.readBy(longAgo)
		if _, err := c.stream.Read(make([]byte, 1)); !isTimeout(err) {
			return true
		}
	}
	return c.reader.Buffered() > 0
}

// sendUnprobed serves where the socket cannot be looked at. Origins keep an idle connection for over a second.
func (c *conn) sendUnprobed(bool) error {
	if time.Since(c.lastUsed) > time.Second {
		return errNotSent
	}
	return c.writeHead()
}

func (c *conn) writeHead() error {
	if _, err := c.stream.Write(c.scratch); err != nil {
		return fmt.Errorf("%w: %w", errNotSent, alertOr(err, c.stream))
	}
	return nil
}

// Read feeds c.reader.
func (c *conn) Read(p []byte) (int, error) {
	n, err := c.stream.Read(p)
	if n == 0 && c.stopWatch == nil && isTimeout(err) {
		c.watch()
		c.readBy(c.deadline)
		return c.stream.Read(p)
	}
	return n, err
}

// watch makes the client's departure close the connection. Whoever sets a deadline of their own calls it first.
func (c *conn) watch() {
	if c.stopWatch == nil {
		c.stopWatch = context.AfterFunc(c.request, c.abort)
	}
}

// endRequest reports whether the connection is still open.
func (c *conn) endRequest() bool {
	open := c.stopWatch == nil || c.stopWatch()
	if c.stopWatch != nil {
		c.armedFor = 0
	}
	c.request, c.stopWatch = nil, nil
	if cap(c.scratch) > readBufferSize { // or one huge header would stay in memory
		c.scratch, c.head = nil, responseHead{}
	}
	return open
}

// readBy and writeBy fail only on a closed connection, which the next read or write reports.
func (c *conn) readBy(deadline time.Time)  { _ = c.stream.SetReadDeadline(deadline) }
func (c *conn) writeBy(deadline time.Time) { _ = c.stream.SetWriteDeadline(deadline) }
