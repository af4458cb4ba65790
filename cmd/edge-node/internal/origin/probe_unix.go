//go:build unix

package origin

import (
	"errors"
	"syscall"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/directio"
)

// newProbedSend returns a function that writes the head if nothing waits to be read on the socket.
//
// The look is free. A read that follows a write always finds nothing and then waits; this makes
// that fruitless read before the write, where it shows whether the connection is still quiet.
func newProbedSend(c *conn) func(wait bool) error {
	socket, ok := c.socket.(syscall.Conn)
	if !ok {
		return c.sendUnprobed
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return c.sendUnprobed
	}
	var (
		waits, probed bool
		sendErr       error
		stray         [1]byte
	)
	step := func(fd uintptr) (done bool) {
		if probed {
			return true
		}
		probed = true
		if _, err := directio.Receive(fd, stray[:]); errors.Is(err, syscall.EAGAIN) { // Go's sockets never block
			sendErr = c.writeHead()
		}
		return sendErr != nil || !waits
	}
	return func(wait bool) error {
		waits, probed, sendErr = wait, false, errNotSent
		_ = raw.Read(step) // a failed wait shows again in the read that follows
		return sendErr
	}
}
