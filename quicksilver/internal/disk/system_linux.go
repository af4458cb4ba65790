package disk

import (
	"os"

	"golang.org/x/sys/unix"
)

func syncData(file *os.File) error { return unix.Fdatasync(int(file.Fd())) }

// preload asks for the file to be cached a page at a time. Ordinary read-ahead caches it in much
// larger pieces, which doubles the cost of every later commit. These are only hints.
func preload(file *os.File, size int64) {
	const step, most = 128 << 10, 4 << 30
	_ = unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_RANDOM)
	for at := int64(0); at < min(size, most); at += step {
		_ = unix.Fadvise(int(file.Fd()), at, step, unix.FADV_WILLNEED)
	}
}
