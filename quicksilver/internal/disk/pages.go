package disk

import (
	"bytes"
	"encoding/binary"
	"hash/fnv"
	"os"
)

// bbolt keeps no checksum of a page, and a damaged one can send it round a loop, make it allocate
// without bound or hand out a page twice. It also falls back to the previous commit, silently, if the
// last one's meta page is damaged. So the file's structure is checked before bbolt sees it.
// These are the sizes and flags of its format 2.
const (
	pageBytes    = 4096
	pageHeader   = 16
	elementBytes = 16
	bucketHeader = 16
	branchPage   = 0x01
	leafPage     = 0x02
	metaPage     = 0x04
	freelistPage = 0x10
	bucketFlag   = 0x01
	maxDepth     = 32
)

var native = binary.NativeEndian

type pageChecker struct {
	file    *os.File
	claimed []bool
	// buffers has one for each level of the walk.
	buffers [maxDepth][]byte
}

func checkPages(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	preload(file, info.Size())
	metas := make([]byte, 2*pageBytes)
	if info.Size() < int64(len(metas)) {
		return corrupt("the file is cut short")
	}
	if _, err := file.ReadAt(metas, 0); err != nil {
		return corrupt("%v", err)
	}
	var latest []byte
	for id := range 2 {
		page := metas[id*pageBytes:]
		meta, sum := page[pageHeader:], fnv.New64a()
		sum.Write(meta[:56])
		if sum.Sum64() != native.Uint64(meta[56:]) || native.Uint64(page) != uint64(id) || native.Uint16(page[8:]) != metaPage {
			return corrupt("meta page %d fails its checksum", id)
		}
		if latest == nil || native.Uint64(meta[48:]) > native.Uint64(latest[48:]) {
			latest = meta
		}
	}
	root, freelist, pages := native.Uint64(latest[16:]), native.Uint64(latest[32:]), native.Uint64(latest[40:])
	if pages > uint64(info.Size()/pageBytes) {
		return corrupt("the file is cut short")
	}
	c := &pageChecker{file: file, claimed: make([]bool, pages)}
	if err := c.checkTree(root, nil, 0, true); err != nil {
		return err
	}
	return c.checkFreelist(freelist)
}

func (c *pageChecker) claim(id uint64) error {
	if id < 2 || id >= uint64(len(c.claimed)) || c.claimed[id] {
		return corrupt("page %d is outside the file, or used twice", id)
	}
	c.claimed[id] = true
	return nil
}

// read claims a page and those that continue it.
func (c *pageChecker) read(id uint64, depth int) ([]byte, error) {
	if depth == maxDepth {
		return nil, corrupt("page %d lies too deep", id)
	}
	page := c.buffers[depth][:0]
	for i, more := uint64(0), uint64(0); i <= more; i++ {
		if err := c.claim(id + i); err != nil {
			return nil, err
		}
		page = append(page, make([]byte, pageBytes)...)
		if _, err := c.file.ReadAt(page[i*pageBytes:], int64(id+i)*pageBytes); err != nil {
			return nil, corrupt("%v", err)
		}
		more = uint64(native.Uint32(page[12:]))
		if native.Uint64(page) != id || more >= uint64(len(c.claimed))-id {
			return nil, corrupt("page %d has a damaged header", id)
		}
	}
	c.buffers[depth] = page
	return page, nil
}

func (c *pageChecker) checkTree(id uint64, firstKey []byte, depth int, holdsBuckets bool) error {
	page, err := c.read(id, depth)
	if err != nil {
		return err
	}
	return c.checkNode(id, page, firstKey, depth, holdsBuckets)
}

// checkNode leaves the order of keys and their content to the scan that follows.
func (c *pageChecker) checkNode(id uint64, page, firstKey []byte, depth int, holdsBuckets bool) error {
	damaged := func() error { return corrupt("page %d is damaged", id) }
	if len(page) < pageHeader {
		return damaged()
	}
	kind, count := native.Uint16(page[8:]), int(native.Uint16(page[10:]))
	if kind != branchPage && kind != leafPage || pageHeader+count*elementBytes > len(page) || count == 0 && (kind == branchPage || firstKey != nil) {
		return damaged()
	}
	for i := range count {
		element := page[pageHeader+i*elementBytes:]
		var flags, start, keyBytes, valueBytes uint64
		if kind == branchPage {
			start, keyBytes = uint64(native.Uint32(element)), uint64(native.Uint32(element[4:]))
		} else {
			flags, start = uint64(native.Uint32(element)), uint64(native.Uint32(element[4:]))
			keyBytes, valueBytes = uint64(native.Uint32(element[8:])), uint64(native.Uint32(element[12:]))
		}
		if start+keyBytes+valueBytes > uint64(len(element)) {
			return damaged()
		}
		key, value := element[start:][:keyBytes], element[start+keyBytes:][:valueBytes]
		var err error
		switch {
		case i == 0 && firstKey != nil && !bytes.Equal(key, firstKey):
			err = damaged()
		case kind == branchPage:
			err = c.checkTree(native.Uint64(element[8:]), key, depth+1, holdsBuckets)
		case flags == 0 && !holdsBuckets:
		case flags != bucketFlag || !holdsBuckets || len(value) < bucketHeader:
			err = damaged()
		case native.Uint64(value) == 0: // a small bucket lies inside its parent's page
			err = c.checkNode(id, value[bucketHeader:], nil, depth+1, false)
		default:
			err = c.checkTree(native.Uint64(value), nil, depth+1, false)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *pageChecker) checkFreelist(id uint64) error {
	page, err := c.read(id, 0)
	if err != nil {
		return err
	}
	count, ids := uint64(native.Uint16(page[10:])), page[pageHeader:]
	if count == 0xffff {
		count, ids = native.Uint64(ids), ids[8:]
	}
	if native.Uint16(page[8:]) != freelistPage || count > uint64(len(ids)/8) {
		return corrupt("the list of free pages is damaged")
	}
	for i := range count {
		if err := c.claim(native.Uint64(ids[i*8:])); err != nil {
			return err
		}
	}
	return nil
}
