// Package marks remembers facts about keys for a while, in fixed memory. A new key may push an
// old one out early, so a mark can be a hint and no more.
package marks

import (
	"hash/maphash"
	"sync"
	"time"
)

const ways = 8

// Table counts how often each key was marked, until its mark expires. It is safe for concurrent use.
type Table struct {
	seed     maphash.Seed
	lifetime time.Duration
	sets     []set
}

type set struct {
	mu    sync.Mutex
	marks [ways]mark
}

type mark struct {
	hash    uint64
	expires int64
	count   int
}

// New returns a table of so many marks, which last for lifetime.
func New(size int, lifetime time.Duration) *Table {
	return &Table{seed: maphash.MakeSeed(), lifetime: lifetime, sets: make([]set, size/ways)}
}

// with calls use on the key's mark. If there is none, it is given the weakest of its set, and false.
func (t *Table) with(key string, now time.Time, use func(m *mark, hash uint64, live bool)) {
	hash := maphash.String(t.seed, key)
	s := &t.sets[hash%uint64(len(t.sets))]
	s.mu.Lock()
	defer s.mu.Unlock()
	weakest := &s.marks[0]
	for i := range s.marks {
		m := &s.marks[i]
		if m.expires <= now.UnixNano() {
			*m = mark{}
		} else if m.hash == hash {
			use(m, hash, true)
			return
		}
		if m.count < weakest.count || m.count == weakest.count && m.expires < weakest.expires {
			weakest = m
		}
	}
	use(weakest, hash, false)
}

// Set marks the key for a whole lifetime from now.
func (t *Table) Set(key string, now time.Time) {
	t.with(key, now, func(m *mark, hash uint64, _ bool) { *m = mark{hash, now.Add(t.lifetime).UnixNano(), 1} })
}

// Count adds one to the key's mark without prolonging it, and returns the sum.
func (t *Table) Count(key string, now time.Time) (count int) {
	t.with(key, now, func(m *mark, hash uint64, live bool) {
		if !live {
			*m = mark{hash: hash, expires: now.Add(t.lifetime).UnixNano()}
		}
		m.count++
		count = m.count
	})
	return count
}

// Has reports whether the key is marked.
func (t *Table) Has(key string, now time.Time) (has bool) {
	t.with(key, now, func(_ *mark, _ uint64, live bool) { has = live })
	return has
}

// Clear removes the key's mark.
func (t *Table) Clear(key string, now time.Time) {
	t.with(key, now, func(m *mark, _ uint64, live bool) {
		if live {
			*m = mark{}
		}
	})
}
