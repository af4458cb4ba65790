//go:build unix && (!linux || !(amd64 || arm64) || race)

package directio

import "syscall"

// Receive reads a socket that never blocks, once. Only package syscall tells the race detector that a write
// comes before the read of its bytes.
func Receive(fd uintptr, p []byte) (int, error) {
	n, err := syscall.Read(int(fd), p)
	return max(n, 0), err
}

func send(fd uintptr, p []byte) (int, error) {
	n, err := syscall.Write(int(fd), p)
	return max(n, 0), err
}
