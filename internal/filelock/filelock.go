// Package filelock keeps a second user out of a directory.
package filelock

import (
	"errors"
	"os"
)

// ErrLocked reports that another holds the lock, in this process or not.
var ErrLocked = errors.New("it is in use")

// Lock is held until Close, or until the process ends.
type Lock struct{ file *os.File }

// Acquire creates the file if need be, and does not wait.
func Acquire(path string) (*Lock, error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	if err := lock(file); err != nil {
		file.Close()
		return nil, err
	}
	return &Lock{file}, nil
}

// Close frees the lock at once. Closing the file would not: a child that is being started has a copy of it.
func (l *Lock) Close() error {
	_ = unlock(l.file) // if it fails, closing frees it
	return l.file.Close()
}
