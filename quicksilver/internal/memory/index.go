package memory

import "sync/atomic"

// A slot is one word of the index: 26 bits of the key's hash, 22 of segment, 15 of offset in eighths,
// and a bit that says it has been read. No segment is numbered zero, which leaves two special values.
type slot uint64

const (
	empty   slot = 0
	vacated slot = 2 // a search goes on past it
	wasRead slot = 1

	tagShift    = 38
	maxSlots    = 1 << (64 - tagShift)
	segmentMask = 1<<22 - 1
	minSlots    = 256
)

func tagOf(hash uint64) uint64 { return hash >> tagShift }

func makeSlot(tag uint64, segment uint32, offset int) slot {
	return slot(tag<<tagShift | uint64(segment)<<16 | uint64(offset)>>2)
}

func (s slot) tag() uint64     { return uint64(s) >> tagShift }
func (s slot) segment() uint32 { return uint32(s>>16) & segmentMask }
func (s slot) offset() int     { return int(s&0xfffe) << 2 }
func (s slot) isItem() bool    { return s > vacated }

// index is a table with linear probing. An item never moves within it, so a reader cannot miss one.
type index struct {
	slots []atomic.Uint64
	used  int // items and vacated slots
}

func (x *index) home(tag uint64) int { return int(tag) & (len(x.slots) - 1) }
func (x *index) next(i int) int      { return (i + 1) & (len(x.slots) - 1) }
func (x *index) at(i int) slot       { return slot(x.slots[i].Load()) }
func (x *index) set(i int, s slot)   { x.slots[i].Store(uint64(s)) }
func (x *index) bytes() int64        { return int64(len(x.slots)) * 8 }

// insert adds an item whose key is not there.
func (x *index) insert(s slot) {
	i := x.home(s.tag())
	for x.at(i).isItem() {
		i = x.next(i)
	}
	if x.at(i) == empty {
		x.used++
	}
	x.set(i, s)
}

func (x *index) vacate(i int) {
	x.set(i, vacated)
	// No search needs to pass slots at the end of a run.
	for x.at(i) == vacated && x.at(x.next(i)) == empty {
		x.set(i, empty)
		x.used--
		i = (i - 1) & (len(x.slots) - 1)
	}
}

// rebuilt returns a copy without the vacated slots.
func (x *index) rebuilt(size int) *index {
	fresh := &index{slots: make([]atomic.Uint64, size)}
	for i := range x.slots {
		if s := x.at(i); s.isItem() {
			fresh.insert(s)
		}
	}
	return fresh
}
