// Package memory keeps keys and values in a bounded table that readers use without a lock, and that
// holds one pointer for each 256 KiB.
package memory

import (
	"hash/maphash"
	"math/bits"
	"sync/atomic"
)

// Answer is what the cache knows of a key.
type Answer uint8

// A key is Unknown when only the disk can tell.
const (
	Unknown Answer = iota
	Present
	Absent
)

// Cache is told of every key in a database, and keeps the values that fit. Get is safe for
// concurrent use. The other methods are the writer's, and run one at a time.
type Cache struct {
	seed      maphash.Seed
	filter    atomic.Pointer[filter]
	index     atomic.Pointer[index]
	directory []atomic.Pointer[segment]
	// partial is set before the first value is left out.
	partial atomic.Bool
	budget  int64

	_ [64]byte // keeps the writer's fields out of the readers' cache line

	nextFilter   *filter
	segments     []*segment // oldest first
	open         *segment
	lastID       uint32
	items        int
	segmentBytes int64
}

// New makes a cache of 2 MiB to 16 GiB, for a database that has so many keys now.
func New(budget, keys int64) *Cache {
	c := &Cache{seed: maphash.MakeSeed(), budget: budget}
	c.directory = make([]atomic.Pointer[segment], 1<<bits.Len64(uint64(budget/maxSharedBytes)))
	c.filter.Store(newFilter(keys, c.maxFilterBytes()))
	c.index.Store(&index{slots: make([]atomic.Uint64, minSlots)})
	return c
}

func (c *Cache) hashBytes(key []byte) uint64 { return maphash.Bytes(c.seed, key) }

// Get returns bytes that never change, and that the caller must not change.
func (c *Cache) Get(key string) ([]byte, Answer) {
	hash := maphash.String(c.seed, key)
	// While the index has every key it knows as much, and the filter would only cost a hit one more miss.
	if c.partial.Load() && !c.filter.Load().mayHave(hash) {
		return nil, Absent
	}
	tag := tagOf(hash)
search:
	x := c.index.Load()
	for i := x.home(tag); ; i = x.next(i) {
		s := x.at(i)
		if s == empty {
			break
		}
		if s.tag() != tag || s == vacated {
			continue
		}
		owner := c.segmentOf(s)
		if owner == nil {
			goto search // the item has just been moved or dropped
		}
		if value, isMatch := owner.valueOf(s.offset(), key); isMatch {
			if s&wasRead == 0 && c.partial.Load() {
				x.slots[i].CompareAndSwap(uint64(s), uint64(s|wasRead))
			}
			return value, Present
		}
	}
	if c.partial.Load() {
		return nil, Unknown
	}
	return nil, Absent
}

// find returns the place of a key in the index, or -1.
func (c *Cache) find(x *index, tag uint64, key []byte) int {
	for i := x.home(tag); x.at(i) != empty; i = x.next(i) {
		if s := x.at(i); s.tag() == tag && s.isItem() {
			if found, _ := c.segmentOf(s).item(s.offset()); string(found) == string(key) {
				return i
			}
		}
	}
	return -1
}

// Put sets a key, and evicts others if it must.
func (c *Cache) Put(key, value []byte) {
	hash, size := c.hashBytes(key), itemBytes(key, value)
	c.filter.Load().add(hash)
	if c.nextFilter != nil {
		c.nextFilter.add(hash)
	}
	if int64(size) > c.budget/4 {
		c.partial.Store(true)
		c.Delete(key)
		return
	}
	c.reserveSlot()
	if growth := c.growthFor(size); growth > 0 {
		c.makeRoom(int64(growth))
	}
	x, tag := c.index.Load(), tagOf(hash)
	i, stored := c.find(x, tag, key), c.store(tag, key, value)
	if i < 0 {
		x.insert(stored)
		c.items++
		return
	}
	old := x.at(i)
	x.set(i, stored|old&wasRead)
	c.forget(old)
}

// Load is Put for the first filling: once the cache is full, it only notes that the key exists.
func (c *Cache) Load(key, value []byte) {
	if c.partial.Load() && c.Bytes() > c.budget*3/4 || c.items >= c.maxItems() {
		c.partial.Store(true)
		c.filter.Load().add(c.hashBytes(key))
		return
	}
	c.Put(key, value)
}

// Delete removes a key.
func (c *Cache) Delete(key []byte) {
	x := c.index.Load()
	if i := c.find(x, tagOf(c.hashBytes(key)), key); i >= 0 {
		c.forget(x.at(i))
		x.vacate(i)
		c.items--
	}
}

// maxItems keeps the index within a third of the budget, and at most five eighths full.
func (c *Cache) maxItems() int {
	return min(1<<(bits.Len64(uint64(c.budget/3/8))-1), maxSlots) / 8 * 5
}

// reserveSlot makes sure that the index can take an item, and still has empty slots to end a search.
func (c *Cache) reserveSlot() {
	for c.items >= c.maxItems() {
		c.retire(c.segments[0], false)
	}
	x := c.index.Load()
	size := len(x.slots)
	if x.used < size/4*3 {
		return
	}
	if c.items > size/8*5 {
		c.makeRoom(x.bytes())
		size *= 2
	}
	c.index.Store(x.rebuilt(size))
}

// Bytes returns the memory that the cache holds.
func (c *Cache) Bytes() int64 {
	const segmentOverhead = 64
	total := c.segmentBytes + c.index.Load().bytes() + c.filter.Load().bytes() + int64(len(c.directory)*8+len(c.segments)*segmentOverhead)
	if c.nextFilter != nil {
		total += c.nextFilter.bytes()
	}
	return total
}

// HasEveryValue reports whether Get never answers Unknown. It is safe for concurrent use.
func (c *Cache) HasEveryValue() bool { return !c.partial.Load() }
