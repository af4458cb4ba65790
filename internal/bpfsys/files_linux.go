package bpfsys

import (
	"os"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"
)

// FileOf returns a copy of an object's descriptor.
func FileOf(fd int, name string) (*os.File, error) {
	return fromCopy(uintptr(fd), func(fd int) (*os.File, error) { return os.NewFile(uintptr(fd), name), nil })
}

// LinkOf opens the link in a file, which stays open.
func LinkOf(file *os.File) (link.Link, error) { return fromCopy(file.Fd(), link.NewFromFD) }

// MapOf opens the map in a file, which stays open.
func MapOf(file *os.File) (*ebpf.Map, error) { return fromCopy(file.Fd(), ebpf.NewMapFromFD) }

func fromCopy[T any](fd uintptr, adopt func(fd int) (T, error)) (object T, err error) {
	copied, err := unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return object, err
	}
	return adopt(copied)
}
