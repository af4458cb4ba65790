//go:build !linux

package confine

import (
	"errors"
	"os"
	"os/exec"
	"runtime"
)

var errOnlyLinux = errors.New("not available on " + runtime.GOOS)

// Command returns this program, to be started again.
func Command(namespaces bool) (*exec.Cmd, error) {
	if namespaces {
		return nil, errOnlyLinux
	}
	self, err := os.Executable()
	return exec.Command(self), err
}

// Enter returns what it could not do.
func Enter(bool) (missing []string) { return []string{"seccomp: " + errOnlyLinux.Error()} }
