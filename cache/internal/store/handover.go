package store

import "errors"

// access is what this process may do to the directory.
type access int

const (
	owned access = iota
	// loading allows only deletions, since load would take a new file for a crashed run's.
	loading
	released
)

var errReleased = errors.New("the cache's directory is released to another process")

// change runs f unless the directory is less this process's than f needs.
func (d *disk) change(needs access, f func() error) error {
	d.changing.RLock()
	defer d.changing.RUnlock()
	if d.access > needs {
		return errReleased
	}
	return f()
}

// become waits for the changes in progress, and returns the access before.
func (d *disk) become(a access) access {
	d.changing.Lock()
	defer d.changing.Unlock()
	a, d.access = d.access, a
	return a
}

// forgetFiles leaves them on the disk. With everything, it drops what is in memory too.
func (s *Store) forgetFiles(everything bool) {
	for i := range s.shards {
		s.mu.Lock()
		var records []*record
		for _, list := range s.shards[i].records {
			records = append(records, list...)
		}
		for _, r := range records {
			if s.takeFile(r); everything || r.inMemory.list == nil {
				s.drop(r)
			}
		}
		s.unlock()
	}
}

// Release unlocks the directory, and changes nothing there from now on.
func (s *Store) Release() {
	s.handingOver.Lock()
	defer s.handingOver.Unlock()
	if s.disk == nil || s.disk.become(released) == released {
		return
	}
	s.forgetFiles(false)
	_ = s.disk.lock.Close() // it was only locked
}

// Reclaim undoes Release. Memory is emptied, since the successor may have purged what is there.
func (s *Store) Reclaim() error {
	s.handingOver.Lock()
	defer s.handingOver.Unlock()
	if s.disk == nil || s.disk.change(loading, func() error { return nil }) == nil {
		return nil
	}
	lock, err := lockDir(s.opts.Dir)
	if err != nil {
		return err
	}
	s.disk.lock = lock
	s.forgetFiles(true)
	s.disk.become(loading)
	defer s.disk.become(owned)
	return s.load()
}

// ServeInherited lets lookups find what was loaded from the disk.
func (s *Store) ServeInherited() { s.isHolding.Store(false) }
