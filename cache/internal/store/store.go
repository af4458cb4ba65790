// Package store keeps responses in memory and on disk, each within a budget of bytes.
package store

import (
	"hash/maphash"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/foreshore-go/foreshore/cache/internal/object"
	"github.com/foreshore-go/foreshore/cache/internal/rfc"
	"github.com/foreshore-go/foreshore/internal/cachekey"
)

const (
	shards      = 64
	maxVariants = 256
	// maxResidentWithDisk is the largest body that is kept in memory too, if there is a disk.
	maxResidentWithDisk = 4 << 20
)

// Options has no defaults. Without a Dir there is no disk.
type Options struct {
	MemoryBytes, DiskBytes, MaxObjectBytes int64
	Dir                                    string
	HoldDisk                               bool
	Logger                                 *slog.Logger
}

// Stats describes a store.
type Stats struct {
	Objects, MemoryBytes, DiskBytes int64
	Evictions, Corrupt, DiskErrors  uint64
}

// Store is safe for concurrent use. A lookup takes only its shard's read lock.
type Store struct {
	opts        Options
	maxResident int64
	seed        maphash.Seed
	disk        *disk // nil if there is none
	shards      [shards]shard
	// isHolding hides the inherited records.
	isHolding atomic.Bool
	// handingOver keeps a purge from missing files that are yet to be loaded.
	handingOver sync.RWMutex

	mu               sync.Mutex // guards the rest, and is held for every change to a shard
	inMemory, onDisk fifo
	objects          int64
	indexBytes       int64 // the memory that all records take
	diskIndexBytes   int64 // the part of it that is for records with a file
	spoolMemory      int64
	spoolDisk        int64
	evictions        uint64
	unwanted         []fileID // to be deleted once mu is free
}

type shard struct {
	mu sync.RWMutex
	// Each list has the newest record last, and is never changed in place.
	records map[cachekey.Key][]*record
}

// record is the index's entry for a response that is in memory, on disk or both.
type record struct {
	object.Identity
	hash             uint64
	resident         atomic.Pointer[Object]
	file             atomic.Uint64 // a fileID, or 0
	reported         atomic.Int64
	inMemory, onDisk node
	indexed          bool
	isInherited      bool // from the disk, when that was loaded
}

// Open reads the index from the disk, if there is one.
func Open(opts Options) (*Store, error) {
	s := &Store{
		opts:        opts,
		maxResident: min(opts.MemoryBytes/8, opts.MaxObjectBytes),
		seed:        maphash.MakeSeed(),
		inMemory:    newFIFO(opts.MemoryBytes >> 13),
		onDisk:      newFIFO(min(opts.DiskBytes>>15, opts.MemoryBytes>>10)),
	}
	if opts.Dir == "" {
		return s, nil
	}
	s.maxResident = min(s.maxResident, maxResidentWithDisk)
	var err error
	if s.disk, err = openDisk(opts.Dir, opts.Logger); err != nil {
		return nil, err
	}
	if err := s.load(); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Close leaves the files for the next Open.
func (s *Store) Close() {
	s.handingOver.Lock()
	defer s.handingOver.Unlock()
	if s.disk != nil {
		_ = s.disk.root.Close() // nothing is buffered
		_ = s.disk.lock.Close()
	}
}

// Fits reports whether a body of the given size, or -1 if unknown, could be stored.
func (s *Store) Fits(size int64) bool {
	return size <= s.maxResident || s.disk != nil && size <= s.opts.MaxObjectBytes
}

func (s *Store) newRecord(id object.Identity) *record {
	// Copies, or a record on disk would pin its whole head in memory.
	id.Key, id.Partition = cachekey.Key(strings.Clone(string(id.Key))), strings.Clone(id.Partition)
	id.Vary, id.Tags = cloneAll(id.Vary), cloneAll(id.Tags)
	r := &record{Identity: id, hash: maphash.String(s.seed, string(id.Key)) ^ maphash.Bytes(s.seed, id.Variant[:])}
	r.inMemory.record, r.onDisk.record = r, r
	return r
}

func cloneAll(list []string) []string {
	list = slices.Clone(list)
	for i, s := range list {
		list[i] = strings.Clone(s)
	}
	return list
}

func (r *record) bytes() int64 {
	const fixed, perString = 360, 24 // the record, and its slot in a map that is about half full
	n := fixed + len(r.Key) + len(r.Partition)
	for _, list := range [][]string{r.Vary, r.Tags} {
		for _, s := range list {
			n += perString + len(s)
		}
	}
	return int64(n)
}

func (s *Store) shard(key cachekey.Key) *shard {
	return &s.shards[maphash.String(s.seed, string(key))%shards]
}

func (s *Store) variants(key cachekey.Key) []*record {
	sh := s.shard(key)
	sh.mu.RLock()
	list := sh.records[key]
	sh.mu.RUnlock()
	return list
}

// find relies on all records of a partition having the same Vary.
func (s *Store) find(key cachekey.Key, partition string, request http.Header) (match *record, vary []string) {
	var variant rfc.Variant
	for _, r := range s.variants(key) {
		if r.Partition != partition {
			continue
		}
		if vary == nil {
			vary, variant = r.Vary, rfc.VariantOf(r.Vary, request)
		}
		if r.Variant == variant && (!r.isInherited || !s.isHolding.Load()) {
			return r, vary
		}
	}
	return nil, vary
}

// Lookup returns the response that a request selects, which must be closed, or nil. It also
// returns the names that the key's responses are known to vary on.
func (s *Store) Lookup(key cachekey.Key, partition string, request http.Header) (*Object, []string) {
	r, vary := s.find(key, partition, request)
	if r == nil {
		return nil, vary
	}
	r.onDisk.use()
	if o := r.resident.Load(); o != nil {
		r.inMemory.use()
		return o, vary
	}
	return s.read(r), vary
}

// Changed reports, without I/O, whether Lookup would now find a response other than seen.
func (s *Store) Changed(key cachekey.Key, partition string, request http.Header, seen *Object) bool {
	r, _ := s.find(key, partition, request)
	return r != nil && (seen == nil || seen.record != r)
}

// Remove drops the response, unless it has been replaced already.
func (s *Store) Remove(o *Object) {
	s.mu.Lock()
	s.drop(o.record)
	s.unlock()
}

// Purge drops all that the selector covers. The error is that of a file that it could not delete.
func (s *Store) Purge(selector *cachekey.Selector) (count int, err error) {
	s.handingOver.RLock()
	defer s.handingOver.RUnlock()
	remove := func(records []*record) {
		for batch := range slices.Chunk(records, 256) {
			s.mu.Lock()
			for _, r := range batch {
				// By identity, since Freshen may have replaced the record meanwhile.
				for _, current := range s.variants(r.Key) {
					if current.Partition == r.Partition && current.Variant == r.Variant {
						s.drop(current)
						count++
					}
				}
			}
			s.unlock()
		}
	}
	if keys, only := selector.Keys(); only {
		for key := range keys {
			remove(s.variants(key))
		}
	} else {
		for i := range s.shards {
			remove(s.shards[i].selected(selector))
		}
	}
	if s.disk != nil {
		err = s.disk.retry()
	}
	return count, err
}

func (sh *shard) selected(selector *cachekey.Selector) (found []*record) {
	sh.mu.RLock()
	defer sh.mu.RUnlock()
	for _, list := range sh.records {
		for _, r := range list {
			if selector.Selects(r.Key, r.Tags) {
				found = append(found, r)
			}
		}
	}
	return found
}

// Stats returns the current figures.
func (s *Store) Stats() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	stats := Stats{Objects: s.objects, MemoryBytes: s.memoryUsed(), DiskBytes: s.diskUsed(), Evictions: s.evictions}
	if s.disk != nil {
		stats.Corrupt, stats.DiskErrors = s.disk.corrupt.Load(), s.disk.errors.Load()
	}
	return stats
}
