package record

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sort"
	"time"
)

// The limits of a batch. They are part of the formats: a reader refuses more.
const (
	MaxKeyBytes   = 1 << 10
	MaxValueBytes = 1 << 20
	MaxBatchBytes = 8 << 20
	MaxBatchOps   = 10_000
	MaxReplicas   = 16

	// MaxEntryBytes allows for each op's two lengths.
	MaxEntryBytes = headerBytes + MaxBatchBytes + MaxBatchOps*5
)

// An entry is its hash, the previous entry's, then epoch, sequence and Unix nanoseconds in 8 bytes
// each, one byte of replicas, and its ops. The hash covers all that follows it.
const headerBytes = 16 + 16 + 8 + 8 + 8 + 1

// ErrCorrupt reports data that fails a check.
var ErrCorrupt = errors.New("the data is corrupt")

// Op sets or deletes one key.
type Op struct {
	Key, Value []byte
	Deleted    bool
}

// Entry is one batch in the log. One without ops starts an epoch. It is immutable once sealed.
type Entry struct {
	Mark
	Previous Hash
	Time     int64
	// Replicas is how many replicas the writer waits for.
	Replicas int
	// Ops are in key order, one to a key, and point into Raw.
	Ops []Op
	Raw []byte
}

// Draft copies ops into an entry that has no place in the log yet. Of two ops on one key, the later counts.
func Draft(ops []Op, replicas int) *Entry {
	slices.SortStableFunc(ops, func(a, b Op) int { return bytes.Compare(a.Key, b.Key) })
	size := headerBytes
	for _, op := range ops {
		size += len(op.Key) + len(op.Value) + 5
	}
	raw := make([]byte, headerBytes, size)
	for i, op := range ops {
		if i+1 == len(ops) || !bytes.Equal(op.Key, ops[i+1].Key) {
			raw = AppendOp(raw, op)
		}
	}
	entry := &Entry{Replicas: replicas, Raw: raw, Ops: make([]Op, 0, len(ops))}
	for rest := raw[headerBytes:]; len(rest) > 0; {
		var op Op
		op, rest, _ = CutOp(rest)
		entry.Ops = append(entry.Ops, op)
	}
	return entry
}

// Seal gives a draft the place after previous.
func (e *Entry) Seal(previous Mark, epoch uint64, now time.Time) *Entry {
	e.Position, e.Previous, e.Time = Position{epoch, previous.Sequence + 1}, previous.Hash, now.UnixNano()
	copy(e.Raw[16:], e.Previous[:])
	binary.BigEndian.PutUint64(e.Raw[32:], e.Epoch)
	binary.BigEndian.PutUint64(e.Raw[40:], e.Sequence)
	binary.BigEndian.PutUint64(e.Raw[48:], uint64(e.Time))
	e.Raw[56] = byte(e.Replicas)
	e.Hash = hashOf(e.Raw)
	copy(e.Raw, e.Hash[:])
	return e
}

func hashOf(raw []byte) Hash {
	sum := sha256.Sum256(raw[16:])
	return Hash(sum[:16])
}

// DecodeEntry checks raw, and returns an entry that points into it.
func DecodeEntry(raw []byte) (*Entry, error) {
	if len(raw) < headerBytes || len(raw) > MaxEntryBytes || hashOf(raw) != Hash(raw[:16]) {
		return nil, fmt.Errorf("%w: a log entry does not match its hash", ErrCorrupt)
	}
	e := &Entry{
		Mark:     Mark{Position{binary.BigEndian.Uint64(raw[32:]), binary.BigEndian.Uint64(raw[40:])}, Hash(raw[:16])},
		Previous: Hash(raw[16:32]),
		Time:     int64(binary.BigEndian.Uint64(raw[48:])),
		Replicas: int(raw[56]),
		Raw:      raw,
	}
	var last []byte
	for rest := raw[headerBytes:]; len(rest) > 0; {
		op, after, ok := CutOp(rest)
		if !ok || len(e.Ops) == MaxBatchOps || bytes.Compare(last, op.Key) >= 0 {
			return nil, fmt.Errorf("%w: log entry %d is malformed", ErrCorrupt, e.Sequence)
		}
		e.Ops, last, rest = append(e.Ops, op), op.Key, after
	}
	return e, nil
}

// AppendOp appends the key's length, the value's length plus one or zero for a deletion, and the two.
func AppendOp(dst []byte, op Op) []byte {
	dst = binary.AppendUvarint(dst, uint64(len(op.Key)))
	if op.Deleted {
		return append(append(dst, 0), op.Key...)
	}
	return append(append(binary.AppendUvarint(dst, uint64(len(op.Value))+1), op.Key...), op.Value...)
}

// CutOp reads what AppendOp wrote.
func CutOp(data []byte) (op Op, rest []byte, ok bool) {
	keyBytes, n := binary.Uvarint(data)
	if n <= 0 || keyBytes == 0 || keyBytes > MaxKeyBytes {
		return Op{}, nil, false
	}
	tag, m := binary.Uvarint(data[n:])
	if m <= 0 || tag > MaxValueBytes+1 {
		return Op{}, nil, false
	}
	data, end := data[n+m:], keyBytes+max(tag, 1)-1
	if end > uint64(len(data)) {
		return Op{}, nil, false
	}
	return Op{Key: data[:keyBytes:keyBytes], Value: data[keyBytes:end:end], Deleted: tag == 0}, data[end:], true
}

// Follows reports whether the entry comes straight after m, in the same history.
func (e *Entry) Follows(m Mark) bool {
	return e.Previous == m.Hash && e.Sequence == m.Sequence+1 && e.Epoch >= m.Epoch
}

// Weight estimates the memory that the entry takes.
func (e *Entry) Weight() int64 { return int64(cap(e.Raw) + 56*cap(e.Ops) + 144) }

// Latest returns the last op on key in entries, or nil.
func Latest(entries []*Entry, key string) *Op {
	for _, entry := range slices.Backward(entries) {
		ops := entry.Ops
		i := sort.Search(len(ops), func(i int) bool { return string(ops[i].Key) >= key })
		if i < len(ops) && string(ops[i].Key) == key {
			return &ops[i]
		}
	}
	return nil
}

// Net returns the last op on each key with the prefix, in key order.
func Net(entries []*Entry, prefix string) []Op {
	var ops []Op
	for _, entry := range slices.Backward(entries) {
		ops = append(ops, entry.Under(prefix)...)
	}
	slices.SortStableFunc(ops, func(a, b Op) int { return bytes.Compare(a.Key, b.Key) })
	return slices.CompactFunc(ops, func(a, b Op) bool { return bytes.Equal(a.Key, b.Key) })
}

// Under returns the ops whose keys have the prefix.
func (e *Entry) Under(prefix string) []Op {
	ops := e.Ops[sort.Search(len(e.Ops), func(i int) bool { return string(e.Ops[i].Key) >= prefix }):]
	return ops[:sort.Search(len(ops), func(i int) bool { return !HasPrefix(ops[i].Key, prefix) })]
}

// HasPrefix reports whether key starts with prefix.
func HasPrefix(key []byte, prefix string) bool {
	return len(key) >= len(prefix) && string(key[:len(prefix)]) == prefix
}

// TimeOf returns when an encoded entry was written, without checking it.
func TimeOf(raw []byte) time.Time {
	if len(raw) < headerBytes {
		return time.Time{}
	}
	return time.Unix(0, int64(binary.BigEndian.Uint64(raw[48:])))
}
