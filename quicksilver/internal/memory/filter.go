package memory

import (
	"math/bits"
	"sync/atomic"
)

const bitsPerKey = 12

// filter is a Bloom filter whose five bits for a key lie in one word, so that a test is one load.
type filter struct {
	words []atomic.Uint64
	added atomic.Int64
}

// newFilter leaves room for half as many keys again.
func newFilter(keys, maxBytes int64) *filter {
	return &filter{words: make([]atomic.Uint64, min(max(keys*3/2*bitsPerKey/64, 512), maxBytes/8))}
}

func (f *filter) locate(hash uint64) (word *atomic.Uint64, mask uint64) {
	i, _ := bits.Mul64(hash, uint64(len(f.words)))
	return &f.words[i], 1<<(hash&63) | 1<<(hash>>6&63) | 1<<(hash>>12&63) | 1<<(hash>>18&63) | 1<<(hash>>24&63)
}

func (f *filter) mayHave(hash uint64) bool {
	word, mask := f.locate(hash)
	return word.Load()&mask == mask
}

func (f *filter) add(hash uint64) {
	if word, mask := f.locate(hash); word.Load()&mask != mask {
		word.Or(mask)
		f.added.Add(1)
	}
}

func (f *filter) bytes() int64 { return int64(len(f.words)) * 8 }

// FilterIsWorn reports whether a new filter would be much better, because the keys have outgrown
// this one or many in it have been deleted.
func (c *Cache) FilterIsWorn(keys int64) bool {
	f := c.filter.Load()
	added := f.added.Load()
	return added*bitsPerKey > f.bytes()*8 && (f.bytes()+8 <= c.maxFilterBytes() || added > 2*keys)
}

func (c *Cache) maxFilterBytes() int64 { return c.budget / 6 }

// Refilter is a filter that is being built.
type Refilter struct {
	cache  *Cache
	filter *filter
}

// StartFilter begins a new filter, to which Put adds from now on. It is one of the writer's methods.
func (c *Cache) StartFilter(keys int64) Refilter {
	c.nextFilter = newFilter(keys, c.maxFilterBytes())
	c.makeRoom(0)
	return Refilter{c, c.nextFilter}
}

// Add adds a key that was there at the start. It may run beside the writer.
func (r Refilter) Add(key []byte) { r.filter.add(r.cache.hashBytes(key)) }

// Finish puts the filter in force if it has every key, and drops it otherwise. It is one of the writer's methods.
func (r Refilter) Finish(hasEveryKey bool) {
	if hasEveryKey {
		r.cache.filter.Store(r.filter)
	}
	r.cache.nextFilter = nil
}
