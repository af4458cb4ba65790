package quicksilver

import (
	"fmt"
	"time"
)

var errReleased = fmt.Errorf("%w: it has released its files", ErrUnavailable)

// Release frees the directory, so that a successor can open it, and keeps serving from memory.
//
// Until [Store.Reclaim] the data stands still. Get answers as before if [Stats.InMemory] is true, and
// otherwise fails with [ErrUnavailable] for a value that is only on disk. So do writes, snapshots and
// scans. Watches wait, and followers are sent away. If Release fails, the store keeps its files.
func (s *Store) Release() error {
	s.managing.Lock()
	defer s.managing.Unlock()
	if s.closed {
		return ErrClosed
	}
	if s.lock == nil {
		return nil
	}
	s.endShift(errReleased)
	if err := s.saveBeforeLeaving(); err != nil {
		s.startShift()
		return err
	}
	if s.view.Load().isRoot {
		s.link.wasFreshAt(time.Now())
	}
	if err := s.detach(errReleased); err != nil {
		s.log.Warn("the file did not close cleanly", "error", err) // the directory is free all the same
	}
	return nil
}

// Reclaim takes the directory back after [Store.Release], with whatever a successor wrote there.
// It fails with [ErrLocked] until the successor has closed it or died, and can be called again.
func (s *Store) Reclaim() error {
	s.managing.Lock()
	defer s.managing.Unlock()
	if s.closed {
		return ErrClosed
	}
	if s.lock != nil {
		return nil
	}
	if err := s.attach(); err != nil {
		return fmt.Errorf("reclaiming %s: %w", s.dir, err)
	}
	s.startShift()
	return nil
}
