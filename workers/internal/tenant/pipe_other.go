//go:build !linux

package tenant

import (
	"io"
	"os"
)

func direct(pipe *os.File) io.ReadWriter { return pipe }

func wakeMonitor() {}
