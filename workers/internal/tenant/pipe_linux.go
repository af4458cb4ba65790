package tenant

import (
	"os"

	"golang.org/x/sys/unix"
)

// polled makes a read wait in Go's poller. The thread is then free at once to run the tenant that
// the last message woke, where a blocking read would have to hand it to another.
func polled(pipe *os.File) *os.File {
	fd, err := unix.FcntlInt(pipe.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil || unix.SetNonblock(fd, true) != nil {
		return pipe
	}
	return os.NewFile(uintptr(fd), pipe.Name())
}
