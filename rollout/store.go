package rollout

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/foreshore-go/foreshore/internal/filelock"
	"github.com/foreshore-go/foreshore/rollout/internal/safefile"
)

// Store keeps a controller's records, which are named "state" and "nodes". None is empty or over
// [MaxRecordBytes]. Both methods must return when their context ends.
type Store interface {
	// Load returns the latest value of a record, or nil if there is none.
	Load(ctx context.Context, name string) ([]byte, error)
	// CompareAndSwap durably replaces a record if its value is previous, where nil means none, and
	// otherwise returns [ErrConflict]. After any other error the write may or may not have happened.
	CompareAndSwap(ctx context.Context, name string, previous, next []byte) error
}

// DirStore is a [Store] in a directory, which the processes of one machine may share. It is safe
// for concurrent use, and holds nothing open between calls.
type DirStore struct{ dir string }

// NewDirStore creates the directory if need be.
func NewDirStore(dir string) (*DirStore, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("rollout: %w", err)
	}
	return &DirStore{dir}, nil
}

// Load implements [Store]. A name has up to 128 lower-case letters, digits and hyphens.
func (s *DirStore) Load(ctx context.Context, name string) ([]byte, error) {
	path, lock, err := s.lock(ctx, name)
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	return readRecord(path)
}

// CompareAndSwap implements [Store].
func (s *DirStore) CompareAndSwap(ctx context.Context, name string, previous, next []byte) error {
	if len(next) == 0 || len(next) > MaxRecordBytes {
		return fmt.Errorf("rollout: the record has %d bytes, and must have from 1 to %d", len(next), MaxRecordBytes)
	}
	path, lock, err := s.lock(ctx, name)
	if err != nil {
		return err
	}
	defer lock.Close()
	found, err := readRecord(path)
	if err != nil {
		return err
	}
	if !bytes.Equal(found, previous) {
		return ErrConflict
	}
	return safefile.Write(path, next)
}

func readRecord(path string) ([]byte, error) {
	b, err := safefile.Read(path, MaxRecordBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return b, err
}

// lock is for readers too, since Windows cannot replace a file that is open.
func (s *DirStore) lock(ctx context.Context, name string) (path string, lock *filelock.Lock, err error) {
	if name == "" || len(name) > maxName || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-") != "" {
		return "", nil, fmt.Errorf("rollout: %.128q cannot name a record", name)
	}
	for ctx.Err() == nil {
		lock, err := filelock.Acquire(filepath.Join(s.dir, "records.lock"))
		if !errors.Is(err, filelock.ErrLocked) {
			return filepath.Join(s.dir, name+".record"), lock, err
		}
		time.Sleep(2 * time.Millisecond)
	}
	return "", nil, ctx.Err()
}
