// Package datadir is the directory in which a node keeps what outlives it. One node holds it at a time.
package datadir

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/foreshore-go/foreshore/internal/atomicfile"
	"github.com/foreshore-go/foreshore/internal/filelock"
)

// Dir is a data directory that this process holds. It is safe for concurrent use.
type Dir struct {
	path            string
	hasPredecessors func() bool

	mu       sync.Mutex
	lock     *filelock.Lock
	released bool
}

// Resolve returns path, or the user's default directory if path is empty.
func Resolve(path string) (string, error) {
	if path != "" {
		return path, nil
	}
	if state := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(state) {
		return filepath.Join(state, "edge-node"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("there is no default data directory (%w): name one with --data-dir", err)
	}
	return filepath.Join(home, ".local", "state", "edge-node"), nil
}

// Open creates the directory if need be, and locks it until Close or the end of the process.
func Open(path string) (*Dir, error) {
	path, err := Resolve(path)
	if err != nil {
		return nil, err
	}
	d := &Dir{path: path}
	if err := d.acquire(); err != nil {
		return nil, err
	}
	return d, nil
}

func (d *Dir) acquire() (err error) {
	if err = os.MkdirAll(d.path, 0o700); err == nil {
		d.lock, err = filelock.Acquire(d.File("lock"))
	}
	switch {
	case errors.Is(err, filelock.ErrLocked):
		return fmt.Errorf("another edge-node is using %s: stop it, or give this one its own --data-dir", d.path)
	case err != nil:
		return fmt.Errorf("opening the data directory: %w: name a writable one with --data-dir", err)
	}
	return nil
}

// Path returns the directory's path.
func (d *Dir) Path() string { return d.path }

// File returns the path of a file in the directory.
func (d *Dir) File(name string) string { return filepath.Join(d.path, name) }

// Close lets another node have the directory.
func (d *Dir) Close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.released {
		d.lock.Close()
		d.released = true
	}
}

// ReadFile returns a file that WriteFile wrote. One that is far larger than any of those is an error.
func (d *Dir) ReadFile(name string) ([]byte, error) {
	return atomicfile.Read(d.File(name), maxVersionedSize)
}

// WriteFile replaces a file, for its owner's eyes only. A crash leaves the old or the new content.
func (d *Dir) WriteFile(name string, data []byte) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.released {
		return ErrReleased
	}
	return atomicfile.Write(d.File(name), data)
}
