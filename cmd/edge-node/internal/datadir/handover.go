package datadir

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
)

// maxVersionedSize is how much of a file is read to find its version.
const maxVersionedSize = 16 << 20

var (
	// ErrReleased reports that the directory is another process's for now.
	ErrReleased = errors.New("the data directory is released for an upgrade")
	// ErrOtherFormat reports a file that was left alone for an earlier process's sake.
	ErrOtherFormat = errors.New("no format changes while an earlier process is alive")
)

// Release lets a successor have the directory. Writes fail with ErrReleased until Reclaim.
func (d *Dir) Release() error {
	d.Close()
	return nil
}

// Reclaim locks the directory again.
func (d *Dir) Reclaim() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.released {
		return nil
	}
	err := d.acquire()
	d.released = err != nil
	return err
}

// IsHeld reports whether this process has the lock.
func (d *Dir) IsHeld() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return !d.released
}

// Succeed says how to tell whether an earlier process is alive. Call it before any write.
func (d *Dir) Succeed(hasPredecessors func() bool) { d.hasPredecessors = hasPredecessors }

// MayMigrate reports whether a stored format may be changed. It may not while an earlier process
// is alive, which takes the files back if the upgrade fails.
func (d *Dir) MayMigrate() bool { return d.hasPredecessors == nil || !d.hasPredecessors() }

// WriteVersioned is WriteFile for a JSON object with a "version". Unless MayMigrate, it leaves a
// file of another version alone and returns ErrOtherFormat.
func (d *Dir) WriteVersioned(name string, version int, data []byte) error {
	if !d.MayMigrate() {
		if stored, ok := storedVersion(d.File(name)); ok && stored != version {
			return fmt.Errorf("%s has version %d, and this release writes %d: %w", name, stored, version, ErrOtherFormat)
		}
	}
	return d.WriteFile(name, data)
}

// storedVersion is not ok for a file that is missing or damaged.
func storedVersion(path string) (version int, ok bool) {
	file, err := os.Open(path)
	if err != nil {
		return 0, false
	}
	defer file.Close()
	var format struct{ Version int }
	err = json.NewDecoder(io.LimitReader(file, maxVersionedSize)).Decode(&format)
	return format.Version, err == nil
}
