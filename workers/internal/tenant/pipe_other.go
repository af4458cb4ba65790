//go:build !linux

package tenant

import "os"

func polled(pipe *os.File) *os.File { return pipe }
