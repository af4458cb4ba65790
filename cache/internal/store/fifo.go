package store

import "sync/atomic"

// node is a record's place in one fifo.
type node struct {
	record     *record
	prev, next *node
	list       *list // nil if it is in none
	bytes      int64
	uses       atomic.Int32
}

// use needs no lock, and does not write once the node is known to be popular.
func (n *node) use() {
	if uses := n.uses.Load(); uses < 3 {
		n.uses.Store(uses + 1)
	}
}

type list struct {
	oldest, newest *node
	bytes          int64
}

func (l *list) push(n *node) {
	n.list, n.prev, n.next = l, l.newest, nil
	if l.newest != nil {
		l.newest.next = n
	} else {
		l.oldest = n
	}
	l.newest = n
	l.bytes += n.bytes
}

func (n *node) unlink() {
	l := n.list
	if l == nil {
		return
	}
	if n.prev != nil {
		n.prev.next = n.next
	} else {
		l.oldest = n.next
	}
	if n.next != nil {
		n.next.prev = n.prev
	} else {
		l.newest = n.prev
	}
	l.bytes -= n.bytes
	n.list, n.prev, n.next = nil, nil, nil
}

// fifo chooses what to evict by S3-FIFO. Newcomers wait in a small queue, and only those that
// are used again reach the main one, so a scan cannot push out what is popular.
type fifo struct {
	probation, main list
	// ghosts are the hashes of records that lately failed probation. One that returns skips it.
	ghosts []uint32
}

func newFIFO(expectedRecords int64) fifo {
	return fifo{ghosts: make([]uint32, min(max(expectedRecords, 64), 1<<18))}
}

func (f *fifo) bytes() int64 { return f.probation.bytes + f.main.bytes }

func (f *fifo) ghost(n *node) (slot *uint32, fingerprint uint32) {
	return &f.ghosts[n.record.hash%uint64(len(f.ghosts))], uint32(n.record.hash>>32) | 1
}

// add queues a node. A proven one takes the place of another that had passed probation.
func (f *fifo) add(n *node, bytes int64, proven bool) {
	n.unlink()
	n.bytes = bytes
	if slot, fingerprint := f.ghost(n); proven || *slot == fingerprint {
		f.main.push(n)
	} else {
		f.probation.push(n)
	}
}

func (f *fifo) proven(n *node) bool { return n.list == &f.main || n.uses.Load() > 0 }

// victim returns the record to evict next, or nil if there is none.
func (f *fifo) victim() *record {
	for f.probation.oldest != nil && f.probation.bytes*10 >= f.bytes() {
		n := f.probation.oldest
		if n.uses.Swap(0) == 0 {
			slot, fingerprint := f.ghost(n)
			*slot = fingerprint
			return n.record
		}
		n.unlink()
		f.main.push(n)
	}
	// Hits go on meanwhile, and could keep every node in use for ever.
	for spared := 0; f.main.oldest != nil; spared++ {
		n := f.main.oldest
		if n.uses.Load() <= 0 || spared == 1<<14 {
			return n.record
		}
		n.uses.Add(-1)
		n.unlink()
		f.main.push(n)
	}
	return nil
}
