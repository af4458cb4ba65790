//go:build unix

package handover

import (
	"errors"
	"io"
	"os"
	"syscall"
	"time"

	"github.com/cloudflare/tableflip"
	"golang.org/x/sys/unix"
)

const (
	// These are how tableflip starts a child, which it cannot change without breaking upgrades.
	tableflipVariable = "TABLEFLIP_HAS_PARENT_7DIU3"
	tableflipReady    = 3
	tableflipPipe     = 4

	inboxSize = 2 << 20
)

func newUpgrader() (*tableflip.Upgrader, error) {
	if os.Getenv(tableflipVariable) != "" {
		relay, err := relayParentPipe()
		if err != nil {
			return nil, err
		}
		defer relay.Close()
		// tableflip would leave these open in a Worker's sandbox.
		unix.CloseOnExec(tableflipReady)
		unix.CloseOnExec(tableflipPipe)
		defer os.Unsetenv(tableflipVariable) // this process's other children are no successors
	}
	return tableflip.New(tableflip.Options{UpgradeTimeout: MaxTimeout + time.Minute})
}

// relayParentPipe puts a pipe of this process's own in the place of the one from the parent.
// tableflip refuses to upgrade until that pipe ends, and a parent may drain for a long time.
func relayParentPipe() (io.Closer, error) {
	fd, err := unix.FcntlInt(tableflipPipe, unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	parent := os.NewFile(uintptr(fd), "parent")
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, parent.Close())
	}
	defer reader.Close()
	go func() {
		defer parent.Close()
		defer writer.Close()
		_, _ = io.Copy(writer, parent) // tableflip reports what is missing
	}()
	return writer, unix.Dup2(int(reader.Fd()), tableflipPipe)
}

func newSocketPairs() (inbox, lifeline socketPair, err error) {
	if inbox, err = newSocketPair(unix.SOCK_DGRAM); err != nil {
		return inbox, lifeline, err
	}
	// Linux limits the sender's buffer and the BSDs the receiver's. A smaller one only loses bursts.
	_ = unix.SetsockoptInt(int(inbox.far.Fd()), unix.SOL_SOCKET, unix.SO_SNDBUF, inboxSize)
	_ = inbox.near.SetReadBuffer(inboxSize)
	lifeline, err = newStreamPair()
	return inbox, lifeline, err
}

func newStreamPair() (socketPair, error) { return newSocketPair(unix.SOCK_STREAM) }

func newSocketPair(kind int) (socketPair, error) {
	syscall.ForkLock.RLock() // macOS has no SOCK_CLOEXEC
	fds, err := unix.Socketpair(unix.AF_UNIX, kind, 0)
	if err == nil {
		unix.CloseOnExec(fds[0])
		unix.CloseOnExec(fds[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return socketPair{}, os.NewSyscallError("socketpair", err)
	}
	pair := socketPair{far: os.NewFile(uintptr(fds[1]), "far")}
	if pair.near, err = unixConn(os.NewFile(uintptr(fds[0]), "near")); err != nil {
		return socketPair{}, errors.Join(err, pair.far.Close())
	}
	return pair, nil
}

func sendNow(socket syscall.RawConn, datagram []byte) {
	_ = socket.Control(func(fd uintptr) { _ = unix.Sendmsg(int(fd), datagram, nil, nil, unix.MSG_DONTWAIT) }) // as lossy as UDP
}

func makeStderr(file *os.File) error { return unix.Dup2(int(file.Fd()), unix.Stderr) }
