package quicksilver

import (
	"cmp"
	"errors"
	"sync"

	"github.com/foreshore-go/foreshore/quicksilver/internal/disk"
)

// health is what is known to be wrong with the file.
type health struct {
	mu sync.Mutex
	// file tells this file's readers from those of one that it has replaced.
	file *disk.File
	// damage means that the file takes no more commits. A replica fetches a new one.
	damage error
	// These are the last commit's and the last append's failures, which the next may not have.
	saveErr, journalErr error
	isLogDamaged        bool
	// logDroppedTo is where the log began once it was dropped. Readers from before still see the damage.
	logDroppedTo uint64
}

func (h *health) reset(reader *disk.Reader) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.file, h.damage, h.saveErr, h.journalErr, h.isLogDamaged, h.logDroppedTo = reader.File, nil, nil, nil, false, 0
}

// setDamage reports whether that is news.
func (h *health) setDamage(err error) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.damage != nil {
		return false
	}
	h.damage = err
	return true
}

func (h *health) state() (isLogDamaged bool, saveErr, damage error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.isLogDamaged, h.saveErr, h.damage
}

func (h *health) err() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return cmp.Or(h.damage, h.saveErr, h.journalErr)
}

func (h *health) damaged() error {
	_, _, damage := h.state()
	return damage
}

// noteDamage acts on the result of a read.
func (s *Store) noteDamage(reader *disk.Reader, err error) {
	inLog := errors.Is(err, disk.ErrLogCorrupt)
	if !inLog && !errors.Is(err, ErrCorrupt) || reader == nil {
		return
	}
	s.health.mu.Lock()
	isCurrent := s.health.file == reader.File
	isNews := isCurrent && inLog && !s.health.isLogDamaged && reader.LogBase.Sequence >= s.health.logDroppedTo
	s.health.isLogDamaged = s.health.isLogDamaged || isNews
	s.health.mu.Unlock()
	switch {
	case isNews:
		s.counters.corruptions.Add(1)
		s.log.Error("dropping a damaged log; the data is whole, and followers that are behind will take a snapshot", "error", err)
		s.chores.raise()
	case isCurrent && !inLog:
		s.condemn(err)
	}
}

// condemn stops commits to the file. Items that pass their checks are still read from it.
func (s *Store) condemn(err error) {
	if !s.health.setDamage(err) {
		return
	}
	if errors.Is(err, ErrCorrupt) {
		s.counters.corruptions.Add(1)
	}
	if s.view.Load().isRoot {
		s.log.Error("the root's file cannot be trusted, so it takes no more writes", "error", err)
		return
	}
	s.log.Error("the replica's file cannot be trusted, so it is fetching a new copy", "error", err)
	s.link.reconnect("")
}
