package countmin

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"unsafe"

	"github.com/dgryski/go-metro"
)

const (
	defaultK         = 100
	defaultMaxKeyLen = 64
	maxK             = 1 << 15
	maxKeyLenLimit   = 1 << 12

	// Candidate sets for each of the K places: by default, and at the least.
	defaultSetsPerLeader = 8
	leadersPerSetAtMost  = 4
)

// TopKOptions shape a [TopK].
type TopKOptions struct {
	// K is the number of keys to report, at most 32,768. The default is 100.
	K int
	// MemoryBytes bounds the whole structure, stored keys included, and is at most 1 GiB.
	// Whatever the K keys leave over buys accuracy. The default is about K × (MaxKeyBytes + 300).
	MemoryBytes int
	// MaxKeyBytes is the length to which longer keys are cut before they are counted,
	// at most 4,096. The default is 64.
	MaxKeyBytes int
	// Seed keys the hash and the random decay: with the same seed, the same adds
	// give the same result. The default is random.
	Seed uint64
}

// Item is a key with its estimated count.
type Item struct {
	Key   []byte
	Count uint64
}

// TopK finds the heaviest keys of a stream. The K leaders are counted exactly from the moment
// they take the lead. Other keys compete for small cells in which, as in HeavyKeeper,
// newcomers wear the weakest count down until they take its place.
//
// Unlike a [Sketch]'s, its counts err low, by what a key lost before it led. They err high
// only where two keys share both a set of cells and a 16-bit fingerprint.
// With at most K different keys they are exact.
//
// A TopK is not safe for concurrent use, and its zero value is not usable.
type TopK struct {
	seed       uint64
	leaders    leaders
	candidates candidates
}

// NewTopK returns an empty TopK. If MemoryBytes is too small, the error says how much is needed.
func NewTopK(options TopKOptions) (*TopK, error) {
	k, keyLen := cmp.Or(options.K, defaultK), cmp.Or(options.MaxKeyBytes, defaultMaxKeyLen)
	if k < 1 || k > maxK {
		return nil, fmt.Errorf("countmin: a K of %d is not between 1 and %d", k, maxK)
	}
	if keyLen < 1 || keyLen > maxKeyLenLimit {
		return nil, fmt.Errorf("countmin: a MaxKeyBytes of %d is not between 1 and %d", keyLen, maxKeyLenLimit)
	}
	fixed := int(unsafe.Sizeof(TopK{})) + k*(leaderBytes+keyLen)
	least := fixed + (k/leadersPerSetAtMost+1)*setBytes
	memory := cmp.Or(options.MemoryBytes, fixed+k*defaultSetsPerLeader*setBytes)
	if memory < least || memory > maxBytes {
		return nil, fmt.Errorf("countmin: MemoryBytes is %d, but %d keys of %d bytes need at least %d, and the limit is 1 GiB",
			memory, k, keyLen, least)
	}
	t := &TopK{
		seed:       seedOrRandom(options.Seed),
		leaders:    newLeaders(k, keyLen),
		candidates: candidates{sets: make([]cellSet, (memory-fixed)/setBytes)},
	}
	t.candidates.dice = t.seed
	return t, nil
}

// Add adds n to key's count. It returns the key's estimate, which is 0 for a key too light to be held.
// It copies what it keeps of key, and does not allocate.
func (t *TopK) Add(key []byte, n uint64) uint64 {
	key = key[:min(len(key), t.leaders.maxKeyLen)]
	hash := metro.Hash64(key, t.seed)
	if t.leaders.mayHold(hash) {
		if l := t.leaders.find(hash, key); l != nil {
			l.count = saturatingAdd(l.count, n)
			return l.count
		}
	}
	if n == 0 {
		return t.candidates.count(hash)
	}
	if !t.leaders.full() {
		t.leaders.push(hash, key, n)
		return n
	}
	count := t.candidates.add(hash, n)
	if count > t.leaders.threshold() && t.leaders.outranksLast(count) {
		t.promote(hash, key, count)
	}
	return count
}

// promote swaps a candidate with the last leader, which keeps its count so that it can come back.
func (t *TopK) promote(hash uint64, key []byte, count uint64) {
	last := t.leaders.last()
	t.candidates.remove(hash)
	t.candidates.add(metro.Hash64(last.Key, t.seed), last.Count)
	t.leaders.replaceLast(hash, key, count)
}

// AppendTop appends up to K items to dst, heaviest first and ties in key order.
// Their keys are copies, made in one allocation, that the caller may keep.
func (t *TopK) AppendTop(dst []Item) []Item {
	start := len(dst)
	dst = t.leaders.appendItems(dst)
	slices.SortFunc(dst[start:], func(a, b Item) int {
		if a.Count != b.Count {
			return cmp.Compare(b.Count, a.Count)
		}
		return bytes.Compare(a.Key, b.Key)
	})
	return dst
}

// Reset returns t to the state in which it was made, with the same seed.
func (t *TopK) Reset() {
	t.leaders.reset()
	clear(t.candidates.sets)
	t.candidates.dice = t.seed
}
