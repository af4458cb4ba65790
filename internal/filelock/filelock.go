// Package filelock keeps a second user out of a directory.
package filelock

import (
	"errors"
	"os"
)

// ErrLocked reports that another holds the lock, in this process or not.
var ErrLocked = errors.New("it is in use")

// Acquire creates the file if need be, and holds its lock until it is closed or the process ends.
func Acquire(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	if err := lock(file); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}
