package quicksilver

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/foreshore-go/foreshore/quicksilver/internal/disk"
	"github.com/foreshore-go/foreshore/quicksilver/internal/record"
	"github.com/foreshore-go/foreshore/quicksilver/internal/wire"
)

// backupMagic ends in the version. It is also the key of the frames that follow, whose tags are
// thus checksums: a backup is neither secret nor signed.
const backupMagic = "FSQSBACK\x01"

var errNewEpoch = fmt.Errorf("%w: it is starting a new epoch", ErrUnavailable)

// Backup writes all the data at one position, which it returns, while the store goes on. Any store can
// make one. The log is left out. A backup is checksummed, and not encrypted.
func (s *Store) Backup(ctx context.Context, w io.Writer) (Position, error) {
	buffered := bufio.NewWriter(w)
	_, _ = buffered.WriteString(backupMagic) // Flush reports the error
	mark, err := s.sendSnapshot(ctx, wire.NewWriter(buffered, []byte(backupMagic)))
	if err == nil {
		err = buffered.Flush()
	}
	if err != nil {
		return Position{}, fmt.Errorf("making a backup: %w", err)
	}
	return positionOf(mark), nil
}

// Restore replaces a root's data with a backup, in a new epoch, and returns the epoch's first position.
// Exactly the writes up to the backup's position survive, and replicas give up any others. To rebuild a
// lost root, open an empty directory and restore there: it becomes the backup's database, whatever it was.
//
// A backup that is damaged or cut short changes nothing. Otherwise the old file is kept as replaced.db
// until the next restore, where the file system has hard links. ctx does not interrupt a Read.
func (s *Store) Restore(ctx context.Context, backup io.Reader) (Position, error) {
	start, err := s.restore(ctx, backup)
	if err != nil {
		return Position{}, fmt.Errorf("restoring a backup: %w", err)
	}
	s.log.Info("restored a backup", "position", start)
	return start, nil
}

// restore holds no lock while it reads, since backup may block.
func (s *Store) restore(ctx context.Context, backup io.Reader) (start Position, err error) {
	current := s.shift.Load()
	switch {
	case current.ctx.Err() != nil:
		return start, context.Cause(current.ctx)
	case !s.view.Load().isRoot:
		return start, fmt.Errorf("%w: promote the replica first", ErrNotRoot)
	case s.isRestoring.Swap(true):
		return start, errors.New("another restore is in progress")
	}
	defer s.isRestoring.Store(false)
	builder, err := s.readBackup(ctx, backup)
	if err != nil {
		return start, err
	}
	defer builder.Abandon()
	err = s.manage(func() error {
		if err := context.Cause(current.ctx); err != nil {
			return err
		}
		s.endShift(errNewEpoch)
		defer s.startShift()
		entry := s.epochAfter(builder.History().Head)
		if err := builder.AddEntries([]*record.Entry{entry}); err != nil {
			return err
		}
		if err := builder.Finish(s.local(true)); err != nil {
			return err
		}
		if err := s.keepReplacedFile(); err != nil {
			s.log.Warn("could not keep the file that the backup replaces", "error", err)
		}
		start = positionOf(entry.Mark)
		if err := s.install(); err != nil {
			return err
		}
		s.journal.Close(true)
		s.journal = nil
		return nil
	})
	return start, err
}

func (s *Store) keepReplacedFile() error {
	if err := os.Remove(s.path(replacedName)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return errors.Join(s.saveBeforeLeaving(), os.Link(s.path(dataName), s.path(replacedName)))
}

func (s *Store) readBackup(ctx context.Context, backup io.Reader) (*disk.Builder, error) {
	magic := make([]byte, len(backupMagic))
	n, err := io.ReadFull(backup, magic)
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, err
	}
	version := len(magic) - 1
	if n < len(magic) || string(magic[:version]) != backupMagic[:version] {
		return nil, fmt.Errorf("%w: it does not start like a backup", ErrCorrupt)
	}
	if magic[version] != backupMagic[version] {
		return nil, fmt.Errorf("it has version %d, and this release reads %d", magic[version], backupMagic[version])
	}
	builder, err := s.receiveSnapshot(ctx, wire.NewReader(backup, magic))
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = fmt.Errorf("%w: %w", ErrCorrupt, err)
	}
	return builder, err
}

// epochAfter returns the entry that starts a new epoch.
func (s *Store) epochAfter(head record.Mark) *record.Entry {
	now := time.Now()
	return record.Draft(nil, 0).Seal(head, max(head.Epoch+1, s.newestEpoch.Load()+1, uint64(max(now.UnixMilli(), 0))), now)
}

// Promote makes this store the root of a new epoch, and returns the epoch's first position. Exactly the
// writes up to its [Store.Position] survive, so choose the replica that is furthest on. From then on its
// directory opens only as a root.
//
// Replicas that can reach it follow it, and give up any other writes. The old root is fenced once any
// store that knows of the epoch reaches it, and until then still takes writes, which are lost.
//
// Promoting a root lifts its fence, and makes replicas follow one whose files were copied back.
func (s *Store) Promote(ctx context.Context) (start Position, err error) {
	err = s.manage(func() error {
		if err := ctx.Err(); err != nil {
			return err
		}
		s.endShift(errNewEpoch)
		defer s.startShift()
		v := s.view.Load()
		if err := s.health.damaged(); err != nil {
			return err
		}
		if v.reader == nil {
			return v.missing
		}
		entry := s.epochAfter(v.Head)
		if err := s.save([]*record.Entry{entry}, true); err != nil {
			return err
		}
		s.hearOfEpoch(entry.Epoch)
		s.saveIdentity()
		start = positionOf(entry.Mark)
		return nil
	})
	if err != nil {
		return Position{}, fmt.Errorf("promoting the store: %w", err)
	}
	s.log.Info("became the root", "position", start)
	return start, nil
}

// Resync tells a replica to give up its data for whatever an upstream has, even another database, a
// fork or nothing. It serves the old data until it has the new, and returns then. Its own followers
// need a Resync each. If ctx ends first, the permission is withdrawn for later attempts.
func (s *Store) Resync(ctx context.Context) error {
	current := s.shift.Load()
	if s.view.Load().isRoot {
		return errors.New("a root has no upstream to resynchronise with")
	}
	done := make(chan struct{})
	s.link.mu.Lock()
	isBusy := s.link.resync != nil
	if !isBusy {
		s.link.resync = done
	}
	s.link.mu.Unlock()
	if isBusy {
		return errors.New("the replica is resynchronising already")
	}
	s.link.reconnect("")
	var err error
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		err = errors.Join(ctx.Err(), s.link.err())
	case <-current.ctx.Done():
		err = context.Cause(current.ctx)
	}
	s.link.mu.Lock()
	isWithdrawn := s.link.resync == done
	if isWithdrawn {
		s.link.resync = nil
	}
	s.link.mu.Unlock()
	if !isWithdrawn {
		return nil
	}
	s.link.reconnect("")
	return err
}
