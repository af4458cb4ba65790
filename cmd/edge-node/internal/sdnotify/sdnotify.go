// Package sdnotify tells systemd of a service's state, as sd_notify(3) does.
package sdnotify

import (
	"fmt"
	"io"
	"net"
	"os"
	"time"
)

const timeout = 5 * time.Second

// State is one assignment of the protocol.
type State string

// These are sent by the service's main process.
const (
	Ready    State = "READY=1"
	Stopping State = "STOPPING=1"
)

// MainPID makes another process the main one.
func MainPID(pid int) State { return State(fmt.Sprint("MAINPID=", pid)) }

// Send does nothing unless the process runs under a manager that asks for it.
func Send(state State) error {
	path := os.Getenv("NOTIFY_SOCKET")
	if path == "" {
		return nil
	}
	conn, err := net.Dial("unixgram", path) // a leading @ is the abstract namespace to both sides
	if err == nil {
		defer conn.Close()
		_ = conn.SetWriteDeadline(time.Now().Add(timeout)) // if it fails, so does the write
		_, err = io.WriteString(conn, string(state))
	}
	if err != nil {
		return fmt.Errorf("telling systemd %s: %w", state, err)
	}
	return nil
}
