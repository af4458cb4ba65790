package store

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/foreshore-go/foreshore/internal/filelock"
)

const (
	finished   = ".object"
	unfinished = ".partial"
)

// fileID names a file. It is random, and never 0.
type fileID uint64

func (id fileID) stem() string { return fmt.Sprintf("%02x/%016x", uint64(id)>>56, uint64(id)) }
func (id fileID) path() string { return id.stem() + finished }

type disk struct {
	root            *os.Root
	lock            *filelock.Lock
	logger          *slog.Logger
	corrupt, errors atomic.Uint64
	lastWarning     atomic.Int64
	// headLocks keep a file's head from being read while it is replaced.
	headLocks [64]sync.RWMutex

	changing sync.RWMutex
	access   access

	mu        sync.Mutex
	undeleted []fileID
}

func lockDir(dir string) (*filelock.Lock, error) {
	lock, err := filelock.Acquire(filepath.Join(dir, "lock"))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", dir, err)
	}
	return lock, nil
}

func openDisk(dir string, logger *slog.Logger) (*disk, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	lock, err := lockDir(dir)
	if err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		lock.Close()
		return nil, err
	}
	return &disk{root: root, lock: lock, logger: logger}, nil
}

// discard deletes a finished file, or remembers that it could not.
func (d *disk) discard(id fileID) {
	if err := d.remove(id.path()); err != nil {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.undeleted = append(d.undeleted, id)
	}
}

// retry returns an error for as long as a file that was dropped would come back after a restart.
func (d *disk) retry() (err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	err = d.change(loading, func() error { return nil })
	d.undeleted = slices.DeleteFunc(d.undeleted, func(id fileID) bool {
		if err == nil {
			err = d.remove(id.path())
		}
		return err == nil
	})
	return err
}

func (d *disk) headLock(id fileID) *sync.RWMutex { return &d.headLocks[id%fileID(len(d.headLocks))] }

// note counts a failure, and logs at most one a minute.
func (d *disk) note(err error) {
	if errors.Is(err, errReleased) {
		return
	}
	if errors.Is(err, errCorrupt) {
		d.corrupt.Add(1)
	} else {
		d.errors.Add(1)
	}
	if minute := time.Now().Unix() / 60; d.lastWarning.Swap(minute) != minute {
		d.logger.Warn("the cache's disk failed, which costs misses", "dir", d.root.Name(), "error", err)
	}
}

func (d *disk) remove(name string) error {
	err := d.change(loading, func() error { return d.root.Remove(name) })
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	d.note(err)
	return err
}

// create starts a file under a name that load never believes.
func (d *disk) create() (*fileWriter, error) {
	id := fileID(rand.Uint64() | 1<<8)
	const flags = os.O_RDWR | os.O_CREATE | os.O_EXCL
	var file *os.File
	err := d.change(owned, func() (err error) {
		if file, err = d.root.OpenFile(id.stem()+unfinished, flags, 0o600); errors.Is(err, fs.ErrNotExist) {
			_ = d.root.Mkdir(path.Dir(id.stem()), 0o700) // if it matters, the next call fails
			file, err = d.root.OpenFile(id.stem()+unfinished, flags, 0o600)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	w := &fileWriter{id: id, file: file, sum: id.seed(0)}
	if _, err := file.WriteString(magic); err != nil {
		d.abandon(w)
		return nil, err
	}
	return w, nil
}

func (d *disk) complete(w *fileWriter, head []byte) error {
	if err := w.finish(head); err != nil {
		return err
	}
	return d.change(owned, func() error { return d.root.Rename(w.id.stem()+unfinished, w.id.path()) })
}

// abandon closes the file, and deletes it unless it was completed.
func (d *disk) abandon(w *fileWriter) {
	_ = w.file.Close() // whatever was lost fails its checksum
	_ = d.remove(w.id.stem() + unfinished)
}

// replaceHead needs the head's lock. A crash halfway leaves a file that fails its checksum.
func (d *disk) replaceHead(id fileID, bodySize int64, head []byte) error {
	return d.change(owned, func() error { return d.writeHead(id, bodySize, head) })
}

func (d *disk) writeHead(id fileID, bodySize int64, head []byte) error {
	file, err := d.root.OpenFile(id.path(), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	tail := appendTail(nil, id, bodySize, head)
	if _, err = file.WriteAt(tail, headPosition(bodySize)); err == nil {
		err = file.Truncate(headPosition(bodySize) + int64(len(tail)))
	}
	return errors.Join(err, file.Close())
}

// load indexes the files of an earlier run. It touches no file that it could not have named.
func (s *Store) load() error {
	s.isHolding.Store(s.opts.HoldDisk)
	for i := range 256 {
		dir := fmt.Sprintf("%02x", i)
		entries, err := fs.ReadDir(s.disk.root.FS(), dir)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		for _, entry := range entries {
			name := dir + "/" + entry.Name()
			number, _, _ := strings.Cut(entry.Name(), ".")
			n, _ := strconv.ParseUint(number, 16, 64)
			switch id := fileID(n); {
			case id == 0:
			case name == id.stem()+unfinished:
				_ = s.disk.remove(name)
			case name == id.path():
				if err := s.loadFile(id); err != nil {
					s.disk.note(err)
					_ = s.disk.remove(name)
				}
			}
		}
	}
	return nil
}

func (s *Store) loadFile(id fileID) error {
	file, err := s.disk.root.Open(id.path())
	if err != nil {
		return err
	}
	defer file.Close()
	head, _, bytes, err := readHead(file, id)
	if err != nil {
		return err
	}
	// A crash can leave a response beside its replacement.
	for _, other := range s.variants(head.Key) {
		if other.Partition != head.Partition || other.Variant != head.Variant {
			continue
		}
		if o, err := s.open(other); err == nil {
			o.Close()
			if o.Head.Received.After(head.Received) {
				return s.disk.remove(id.path())
			}
		}
	}
	r := s.newRecord(head.Identity)
	r.isInherited = true
	s.mu.Lock()
	s.insert(r, nil, id, bytes)
	s.unlock()
	return nil
}
