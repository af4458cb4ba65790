package quicksilver

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"runtime"

	"github.com/foreshore-go/foreshore/internal/atomicfile"
	"github.com/foreshore-go/foreshore/internal/filelock"
	"github.com/foreshore-go/foreshore/quicksilver/internal/disk"
	"github.com/foreshore-go/foreshore/quicksilver/internal/memory"
	"github.com/foreshore-go/foreshore/quicksilver/internal/record"
)

const (
	lockName     = "lock"
	identityName = "identity"
	dataName     = "data.db"
	incomingName = "incoming.db"
	replacedName = "replaced.db"
)

var errNoDataYet = fmt.Errorf("%w: the replica has no data yet", ErrUnavailable)

func (s *Store) path(name string) string { return filepath.Join(s.dir, name) }

// attach takes the directory, and shows what is in it.
func (s *Store) attach() (err error) {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	lock, err := filelock.Acquire(s.path(lockName))
	if errors.Is(err, filelock.ErrLocked) {
		return ErrLocked
	} else if err != nil {
		return err
	}
	os.Remove(s.path(incomingName)) // a snapshot that was cut off
	if err := s.openData(); err != nil {
		lock.Close()
		return err
	}
	s.lock = lock
	return nil
}

func (s *Store) openData() error {
	before := s.view.Load()
	identity, identityErr := disk.ReadIdentity(s.path(identityName))
	if identityErr != nil && !errors.Is(identityErr, fs.ErrNotExist) && !errors.Is(identityErr, ErrCorrupt) {
		return identityErr
	}
	if identityErr == nil && identity.IsRoot && !before.isRoot {
		return wrongRole(true) // a root never becomes a replica, so there is no need to read on
	}
	data, err := s.load(s.path(dataName))
	isMissing := errors.Is(err, fs.ErrNotExist)
	switch {
	case err == nil:
		return s.openExisting(data)
	case isMissing && errors.Is(identityErr, fs.ErrNotExist) && before.cache == nil:
		return s.create(before.isRoot)
	case !isMissing && !errors.Is(err, ErrCorrupt):
		return err
	case isMissing:
		err = fmt.Errorf("%w: %s is missing", ErrCorrupt, dataName)
	}
	switch {
	case identityErr != nil:
		return fmt.Errorf("%w, and the directory's role is unknown: if it is a replica's, empty it", err)
	case identity.IsRoot:
		return fmt.Errorf("%w: promote a replica, or restore a backup in a new directory", err)
	case before.isRoot:
		return wrongRole(false)
	}
	s.self = identity.Self
	if identity.Database == (record.ID{}) && before.cache == nil {
		s.change(func(v *view) { v.missing = errNoDataYet })
		return nil
	}
	s.change(func(v *view) { v.Database, v.missing = cmp.Or(v.Database, identity.Database), err })
	s.condemn(err)
	return nil
}

func wrongRole(isRoot bool) error {
	if isRoot {
		return fmt.Errorf("%w: it is a root's, so open it with no upstreams, or give the replica an empty directory", ErrWrongRole)
	}
	return fmt.Errorf("%w: it is a replica's, so open it with its upstreams, and promote it if it is to be the root", ErrWrongRole)
}

func (s *Store) openExisting(data loaded) error {
	before, state := s.view.Load(), data.file.Current().State
	if state.IsRoot != before.isRoot {
		data.file.Close()
		return wrongRole(state.IsRoot)
	}
	if state.IsRoot {
		if err := s.replayJournal(data); err != nil {
			data.file.Close()
			return err
		}
		state = data.file.Current().State
	}
	s.self = state.Self
	if before.Database == state.Database && state.Head.Compare(before.Head.Position) < 0 {
		// The successor left less than this process has shown, and reads must not go back.
		data.file.Close()
		err := fmt.Errorf("%w: the file is older than the memory", ErrCorrupt)
		if before.isRoot {
			return err
		}
		s.condemn(err)
		return nil
	}
	s.adopt(data)
	return nil
}

// replayJournal commits the writes that a root acknowledged just before it crashed.
func (s *Store) replayJournal(data loaded) error {
	state := data.file.Current().State
	entries, err := disk.ReadJournal(s.dir, state.Head)
	if err != nil {
		return err
	}
	if len(entries) > 0 {
		if err := data.file.Commit(entries, state.Local, disk.Retention{MaxBytes: math.MaxInt64}); err != nil {
			return err
		}
		applyTo(data.cache, entries)
	}
	disk.NewJournal(s.dir).Close(true)
	return nil
}

func (s *Store) create(isRoot bool) error {
	s.self = record.NewID()
	if err := atomicfile.SyncDir(filepath.Dir(filepath.Clean(s.dir))); err != nil && !errors.Is(err, fs.ErrPermission) {
		return err
	}
	if !isRoot {
		s.change(func(v *view) { v.missing = errNoDataYet })
		return disk.Identity{Self: s.self}.Write(s.path(identityName))
	}
	builder, err := disk.NewBuilder(s.path(incomingName), s.opts.DiskBytes, record.Summary{History: record.NewHistory()})
	if err != nil {
		return err
	}
	defer builder.Abandon()
	if err := builder.Finish(disk.Local{IsRoot: true, Self: s.self}); err != nil {
		return err
	}
	return s.install()
}

// loaded is a file that has passed every check, with as much of it as fits in memory.
type loaded struct {
	file   *disk.File
	cache  *memory.Cache
	logErr error
}

func (s *Store) load(path string) (loaded, error) {
	file, err := disk.Open(path, s.opts.DiskBytes)
	if err != nil {
		return loaded{}, err
	}
	reader := file.Current()
	cache := memory.New(s.opts.cacheBytes(), int64(reader.Keys))
	if err := reader.CheckData(cache.Load); err != nil {
		file.Close()
		return loaded{}, err
	}
	return loaded{file, cache, reader.CheckLog()}, nil
}

// install puts the incoming file in the place of the current one. Reads go on meanwhile.
func (s *Store) install() error {
	var data loaded
	var err error
	canMoveOpenFiles := runtime.GOOS != "windows"
	if canMoveOpenFiles {
		if data, err = s.load(s.path(incomingName)); err != nil {
			return err
		}
	}
	s.saving.Lock()
	defer s.saving.Unlock()
	if !canMoveOpenFiles {
		_ = s.closeFile(fmt.Errorf("%w: its file is being replaced", ErrUnavailable)) // it is about to go
		s.health.setDamage(s.view.Load().missing)
	}
	if err = os.Rename(s.path(incomingName), s.path(dataName)); err == nil && !canMoveOpenFiles {
		data, err = s.load(s.path(dataName))
	}
	if err != nil {
		if data.file != nil {
			data.file.Close()
		}
		return err
	}
	// The old file has lost its name, so there is no way back, but nothing may be built on a rename that could be undone.
	err = atomicfile.SyncDir(s.dir)
	s.adopt(data)
	if err != nil {
		s.condemn(fmt.Errorf("%w: %w", disk.ErrUncertain, err))
	}
	return err
}

// adopt shows a file in the place of whatever was shown. The caller holds s.saving, or no worker runs.
func (s *Store) adopt(data loaded) {
	old, reader := s.file, data.file.Current()
	s.file = data.file
	if reader.Database != s.view.Load().Database {
		s.newestEpoch.Store(0)
	}
	s.hearOfEpoch(max(reader.NewestEpoch, reader.Head.Epoch))
	s.link.wasFreshAt(reader.FreshAt)
	if reader.IsRoot {
		s.link.remember(reader.Former)
	}
	s.acks.clear()
	s.change(func(v *view) {
		*v = view{History: reader.History, isRoot: reader.IsRoot, cache: data.cache, reader: reader}
	})
	if old != nil {
		old.Close()
	}
	s.health.reset(reader)
	s.noteDamage(reader, data.logErr)
	if !reader.IsRoot {
		s.acks.add(s.self, reader.Head)
	}
	s.saveIdentity()
}

func (s *Store) saveIdentity() {
	v := s.view.Load()
	if err := (disk.Identity{IsRoot: v.isRoot, Self: s.self, Database: v.Database}).Write(s.path(identityName)); err != nil {
		s.log.Error("could not write the identity file, which a repair would need", "error", err)
	}
}

func (s *Store) closeFile(why error) error {
	s.change(func(v *view) { v.reader, v.missing = nil, why })
	file := s.file
	if s.file = nil; file == nil {
		return nil
	}
	return file.Close()
}

// detach frees the directory. No worker runs.
func (s *Store) detach(why error) error {
	if s.journal != nil {
		s.journal.Close(s.view.Load().unsaved == 0)
		s.journal = nil
	}
	err := s.closeFile(why)
	if s.lock != nil {
		s.lock.Close()
		s.lock = nil
	}
	return err
}
