package disk

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"go.etcd.io/bbolt"
)

// maxPinnedBytes bounds the replaced pages that old readers may keep from reuse.
const maxPinnedBytes = 1 << 30

// File is an open database. Its methods run one at a time, beside any number of readers.
type File struct {
	db       *bbolt.DB
	maxBytes int64
	// readers ends with the current one.
	readers []*Reader
}

func openBolt(path string, maxBytes int64) (db *bbolt.DB, err error) {
	// A commit writes its pages beside those that it replaces, so a full store needs room even to delete.
	fileBytes := maxBytes + min(3*maxBytes, 2*maxPinnedBytes) + 64<<20
	// It is all mapped at once, since growing a mapping waits for every reader.
	options := &bbolt.Options{Timeout: time.Second, PageSize: pageBytes, MaxSize: int(fileBytes), InitialMmapSize: int(fileBytes + 1<<20)}
	err = guarded(func() (err error) {
		db, err = bbolt.Open(path, 0o600, options)
		return err
	})
	if err != nil {
		return nil, err
	}
	db.AllocSize = 4 << 20
	return db, nil
}

// Open checks the structure of an existing file, and makes sure that what it holds is durable.
func Open(path string, maxBytes int64) (*File, error) {
	if err := checkPages(path); err != nil {
		return nil, err
	}
	db, err := openBolt(path, maxBytes)
	if err != nil {
		return nil, err
	}
	f := &File{db: db, maxBytes: maxBytes}
	// The last process may have died between writing a commit and syncing it.
	if err = db.Sync(); err == nil {
		err = f.advance()
	}
	if err != nil {
		db.Close()
		return nil, err
	}
	return f, nil
}

// Current returns the reader of the last commit. It stays open until Tidy finds it both
// replaced and without a holder.
func (f *File) Current() *Reader { return f.readers[len(f.readers)-1] }

// advance opens a reader of the last commit.
func (f *File) advance() error {
	tx, err := f.db.Begin(false)
	if err != nil {
		return err
	}
	pages := f.db.Stats()
	r := &Reader{File: f, tx: tx, FileBytes: tx.Size(), UsedBytes: tx.Size() - int64(pages.FreePageN+pages.PendingPageN)*pageBytes}
	err = guarded(func() (err error) {
		meta := tx.Bucket(metaBucket)
		if meta == nil {
			return corrupt("a bucket is missing")
		}
		if r.State, err = decodeState(meta.Get(stateKey)); err != nil {
			return err
		}
		if r.data, r.log = tx.Bucket(dataBucket), tx.Bucket(logBucket); r.data == nil || r.log == nil {
			return corrupt("a bucket is missing")
		}
		return nil
	})
	if err != nil {
		return errors.Join(err, tx.Rollback())
	}
	f.readers = append(f.readers, r)
	return nil
}

// Tidy ends the readers that nobody holds, and the oldest one if it keeps too many pages from reuse.
// Whoever shares the current reader must have moved on to it.
func (f *File) Tidy() {
	pinsTooMuch := int64(f.db.Stats().PendingPageN)*pageBytes > min(maxPinnedBytes, f.maxBytes/4)
	oldest, current := f.readers[0], f.Current()
	f.readers = slices.DeleteFunc(f.readers, func(r *Reader) bool {
		const ended = math.MinInt64 / 2
		if r == current || !r.holders.CompareAndSwap(0, ended) && (!pinsTooMuch || r != oldest) {
			return false
		}
		r.end()
		return true
	})
}

// Close ends every reader.
func (f *File) Close() error {
	for _, r := range f.readers {
		r.end()
	}
	if err := f.db.Close(); err != nil {
		return fmt.Errorf("closing the store's file: %w", err)
	}
	return nil
}
