package tenant

import (
	"io"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A directPipe waits in Go's poller, and makes its system calls without telling the scheduler. Each
// call that it knew of would wake the runtime's monitor thread, which cost a quarter of a sandbox's time.
type directPipe struct{ syscall.RawConn }

// direct returns the pipe as it is if it cannot do better.
func direct(pipe *os.File) io.ReadWriter {
	fd, err := unix.FcntlInt(pipe.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil || unix.SetNonblock(fd, true) != nil {
		return pipe
	}
	conn, _ := os.NewFile(uintptr(fd), pipe.Name()).SyscallConn() // fails only for nil
	return directPipe{conn}
}

func transfer(wait func(func(uintptr) bool) error, call uintptr, p []byte) (int, error) {
	var (
		n     uintptr
		errno syscall.Errno
	)
	err := wait(func(fd uintptr) bool {
		n, _, errno = unix.RawSyscall(call, fd, uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)))
		return errno != unix.EAGAIN
	})
	if err != nil {
		return 0, err
	} else if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}

func (d directPipe) Read(p []byte) (int, error) {
	n, err := transfer(d.RawConn.Read, unix.SYS_READ, p)
	if n == 0 && err == nil && len(p) > 0 {
		err = io.EOF
	}
	return n, err
}

func (d directPipe) Write(p []byte) (written int, err error) {
	for n := 0; written < len(p) && err == nil; written += n {
		n, err = transfer(d.RawConn.Write, unix.SYS_WRITE, p[written:])
	}
	return written, err
}

// wakeMonitor makes sure that the thread which preempts goroutines is not in its long sleep.
func wakeMonitor() { _, _, _ = unix.Syscall(unix.SYS_GETPID, 0, 0, 0) }
