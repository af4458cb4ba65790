package tenant

import (
	"fmt"
	"os"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A threadClock reads the CPU time of one thread, from any other.
type threadClock struct{ thread int32 }

func currentThreadClock() threadClock { return threadClock{int32(unix.Gettid())} }

// The kinds of CPU clock, as the kernel packs them into a clock's ID.
const sampledTotal, sampledUser, exactTotal, perThread = 0, 1, 2, 4

func (c threadClock) read(kind int32) time.Duration {
	var now unix.Timespec
	// It fails only if the thread has ended. It is raw for directPipe's reason.
	_, _, _ = unix.RawSyscall(unix.SYS_CLOCK_GETTIME, uintptr(^c.thread<<3|perThread|kind), uintptr(unsafe.Pointer(&now)), 0)
	return time.Duration(now.Nano())
}

func (c threadClock) total() time.Duration  { return c.read(exactTotal) }
func (c threadClock) system() time.Duration { return c.read(sampledTotal) - c.read(sampledUser) }

// openResidentSize returns a way to read the process's size that outlasts its confinement. The
// size is 0 if it is not known.
func openResidentSize() func() int64 {
	statm, err := os.Open("/proc/self/statm")
	if err != nil {
		return func() int64 { return 0 }
	}
	return func() int64 {
		var (
			text             [128]byte
			mapped, resident int64
		)
		n, _ := statm.ReadAt(text[:], 0)
		_, _ = fmt.Sscan(string(text[:n]), &mapped, &resident)
		return resident * int64(os.Getpagesize())
	}
}
