package memory

import (
	"encoding/binary"
	"slices"
)

const (
	segmentBytes = 256 << 10
	// A larger item has a segment to itself, so at most an eighth of a shared one is wasted.
	maxSharedBytes = segmentBytes / 8
	itemHeader     = 6
	pageBytes      = 8 << 10 // the allocator's unit for large objects
)

// segment holds items end to end. Bytes are written once, before a slot points at them, and a
// segment is left to the garbage collector and not reused, so readers need no lock.
type segment struct {
	id   uint32
	data []byte
	// Only the writer uses these.
	end, live int
}

func itemBytes(key, value []byte) int { return (itemHeader + len(key) + len(value) + 7) &^ 7 }

func (s *segment) item(offset int) (key, value []byte) {
	data := s.data[offset:]
	keyEnd := itemHeader + int(binary.LittleEndian.Uint16(data))
	return data[itemHeader:keyEnd], data[keyEnd : keyEnd+int(binary.LittleEndian.Uint32(data[2:]))]
}

// valueOf takes its addresses from the caller's key and not from the item, so that the processor can
// fetch the item's cache lines together.
func (s *segment) valueOf(offset int, key string) (value []byte, isMatch bool) {
	data, keyEnd := s.data[offset:], itemHeader+len(key)
	if int(binary.LittleEndian.Uint16(data)) != len(key) || string(data[itemHeader:keyEnd]) != key {
		return nil, false
	}
	return data[keyEnd:][:binary.LittleEndian.Uint32(data[2:])], true
}

func (c *Cache) segmentOf(s slot) *segment {
	found := c.directory[int(s.segment())&(len(c.directory)-1)].Load()
	if found == nil || found.id != s.segment() {
		return nil
	}
	return found
}

// growthFor returns the bytes that storing an item would allocate.
func (c *Cache) growthFor(size int) int {
	switch {
	case size > maxSharedBytes:
		return (size + pageBytes - 1) &^ (pageBytes - 1)
	case c.open == nil || c.open.end+size > segmentBytes:
		return segmentBytes
	}
	return 0
}

// store copies an item into a segment.
func (c *Cache) store(tag uint64, key, value []byte) slot {
	size, target := itemBytes(key, value), c.open
	if growth := c.growthFor(size); growth > 0 {
		if target = c.newSegment(growth); size <= maxSharedBytes {
			c.open = target
		}
	}
	offset := target.end
	data := target.data[offset:]
	binary.LittleEndian.PutUint16(data, uint16(len(key)))
	binary.LittleEndian.PutUint32(data[2:], uint32(len(value)))
	copy(data[itemHeader+copy(data[itemHeader:], key):], value)
	target.end += size
	target.live += size
	return makeSlot(tag, target.id, offset)
}

func (c *Cache) newSegment(size int) *segment {
	for {
		c.lastID = (c.lastID + 1) & segmentMask
		if place := &c.directory[int(c.lastID)&(len(c.directory)-1)]; c.lastID != 0 && place.Load() == nil {
			s := &segment{id: c.lastID, data: make([]byte, size)}
			place.Store(s)
			c.segments = append(c.segments, s)
			c.segmentBytes += int64(size)
			return s
		}
	}
}

// forget accounts for an item that no slot points at any more.
func (c *Cache) forget(s slot) {
	owner := c.segmentOf(s)
	size := itemBytes(owner.item(s.offset()))
	owner.live -= size
}

// makeRoom frees segments until there is room for so many bytes more, and for one segment of survivors.
func (c *Cache) makeRoom(bytes int64) {
	for len(c.segments) > 0 && c.Bytes()+bytes+segmentBytes > c.budget {
		if sparse := c.sparsest(); sparse != nil {
			c.retire(sparse, true)
		} else {
			c.retire(c.segments[0], false)
		}
	}
}

// sparsest returns a segment that is worth compacting, or nil.
func (c *Cache) sparsest() (best *segment) {
	for _, s := range c.segments {
		// A large item's own segment gains nothing by a move.
		isWorthIt := s.live == 0 || s.live*5 <= len(s.data)*4 && len(s.data) == segmentBytes
		if isWorthIt && s != c.open && (best == nil || s.live < best.live) {
			best = s
		}
	}
	return best
}

// retire drops a segment. It first moves out all live items, or those read since they were last moved.
func (c *Cache) retire(s *segment, keepAll bool) {
	if s == c.open {
		c.open = nil
	}
	x := c.index.Load()
	for offset := 0; offset < s.end && s.live > 0; {
		key, value := s.item(offset)
		tag := tagOf(c.hashBytes(key))
		wanted := makeSlot(tag, s.id, offset)
		offset += itemBytes(key, value)
		for i := x.home(tag); x.at(i) != empty; i = x.next(i) {
			found := x.at(i)
			if found&^wasRead != wanted {
				continue
			}
			switch {
			case keepAll:
				x.set(i, c.store(tag, key, value)|found&wasRead)
			case found&wasRead != 0:
				x.set(i, c.store(tag, key, value))
			default:
				c.partial.Store(true)
				x.vacate(i)
				c.items--
			}
			c.forget(found)
			break
		}
	}
	c.directory[int(s.id)&(len(c.directory)-1)].Store(nil)
	c.segments = slices.DeleteFunc(c.segments, func(other *segment) bool { return other == s })
	c.segmentBytes -= int64(len(s.data))
}
