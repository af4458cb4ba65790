package store

import (
	"slices"

	"github.com/foreshore-go/foreshore/internal/cachekey"
)

// Unless they take it themselves, the methods in this file need s.mu.

func (s *Store) memoryUsed() int64 { return s.inMemory.bytes() + s.indexBytes + s.spoolMemory }
func (s *Store) diskUsed() int64   { return s.onDisk.bytes() + s.spoolDisk }

// insert indexes a record with its memory copy, its file or both, in place of those that it supersedes.
func (s *Store) insert(r *record, resident *Object, file fileID, fileBytes int64) {
	var kept, superseded []*record
	proven := false
	for _, old := range s.variants(r.Key) {
		if old.Partition == r.Partition && (old.Variant == r.Variant || !slices.Equal(old.Vary, r.Vary)) {
			superseded = append(superseded, old)
			proven = proven || s.inMemory.proven(&old.inMemory) || s.onDisk.proven(&old.onDisk)
			r.reported.Store(old.reported.Load())
		} else {
			kept = append(kept, old)
		}
	}
	if len(kept) == maxVariants {
		superseded, kept = append(superseded, kept[0]), kept[1:]
	}
	r.indexed = true
	s.objects++
	s.indexBytes += r.bytes()
	if resident != nil {
		s.keepInMemory(r, resident, proven)
	}
	if file != 0 {
		s.keepOnDisk(r, file, fileBytes, proven)
	}
	s.setVariants(r.Key, append(kept, r)) // in one step, so that no lookup falls between the two
	for _, old := range superseded {
		s.drop(old)
	}
}

func (s *Store) setVariants(key cachekey.Key, list []*record) {
	sh := s.shard(key)
	sh.mu.Lock()
	defer sh.mu.Unlock()
	if len(list) == 0 {
		delete(sh.records, key)
		return
	}
	if sh.records == nil {
		sh.records = map[cachekey.Key][]*record{}
	}
	sh.records[key] = list
}

func (s *Store) keepInMemory(r *record, o *Object, proven bool) {
	const objectBytes = 80
	r.resident.Store(o)
	s.inMemory.add(&r.inMemory, objectBytes+o.Head.Bytes+int64(cap(o.data)), proven)
}

func (s *Store) keepOnDisk(r *record, file fileID, bytes int64, proven bool) {
	r.file.Store(uint64(file))
	s.diskIndexBytes += r.bytes()
	s.onDisk.add(&r.onDisk, bytes, proven)
}

// takeFile parts a record from its file, if it has one.
func (s *Store) takeFile(r *record) fileID {
	file := fileID(r.file.Swap(0))
	if file != 0 {
		r.onDisk.unlink()
		s.diskIndexBytes -= r.bytes()
	}
	return file
}

func (s *Store) dropFile(r *record) {
	if file := s.takeFile(r); file != 0 {
		s.unwanted = append(s.unwanted, file)
	}
}

// drop leaves r.resident alone, for a lookup that has just found the record.
func (s *Store) drop(r *record) {
	if !r.indexed {
		return
	}
	r.indexed = false
	s.objects--
	s.indexBytes -= r.bytes()
	r.inMemory.unlink()
	s.dropFile(r)
	s.setVariants(r.Key, slices.DeleteFunc(slices.Clone(s.variants(r.Key)), func(other *record) bool { return other == r }))
}

// evict frees one copy, and reports false if the budgets hold or nothing is left to free.
func (s *Store) evict() bool {
	var r *record
	shortOfMemory := s.memoryUsed() > s.opts.MemoryBytes
	if shortOfMemory && s.diskIndexBytes <= s.opts.MemoryBytes/2 {
		r = s.inMemory.victim()
	}
	if r != nil {
		r.inMemory.unlink()
		r.resident.Store(nil)
	} else if shortOfMemory || s.diskUsed() > s.opts.DiskBytes {
		if r = s.onDisk.victim(); r != nil {
			s.dropFile(r)
		}
	}
	if r != nil && r.inMemory.list == nil && r.onDisk.list == nil {
		s.drop(r)
		s.evictions++
	}
	return r != nil
}

// unlock restores the budgets, frees s.mu, and then deletes files.
func (s *Store) unlock() {
	for s.evict() {
	}
	unwanted := s.unwanted
	s.unwanted = nil
	s.mu.Unlock()
	for _, file := range unwanted {
		s.disk.discard(file)
	}
}

// reserve takes s.mu, and sets room aside for a body on its way in, or gives it back. Such bodies
// may take half of the memory and half of the disk, or as much of that as the largest body needs.
func (s *Store) reserve(memory, disk int64) bool {
	s.mu.Lock()
	defer s.unlock()
	diskLimit := min(max(s.opts.DiskBytes/2, footprint(min(s.opts.MaxObjectBytes, s.opts.DiskBytes), 0)), s.opts.DiskBytes)
	if s.spoolMemory+memory > s.opts.MemoryBytes/2 || s.spoolDisk+disk > diskLimit {
		return false
	}
	s.spoolMemory += memory
	s.spoolDisk += disk
	return true
}
