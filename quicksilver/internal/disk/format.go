// Package disk keeps a database's data and log in a bbolt file, and trusts nothing that it reads.
package disk

import (
	"encoding/binary"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/foreshore-go/foreshore/internal/codec"
	"github.com/foreshore-go/foreshore/quicksilver/internal/record"
)

const formatVersion = 1

// The data bucket maps a key to a CRC-32C and the value. The log bucket maps a big-endian sequence
// number to an entry. The meta bucket has one item, the State.
var (
	dataBucket = []byte("data")
	logBucket  = []byte("log")
	metaBucket = []byte("meta")
	stateKey   = []byte("state")
)

// ErrVersion reports a file from a later release. It is not damaged, so nothing may replace it.
var ErrVersion = errors.New("its format is newer than this release reads")

// Local is what a directory knows of itself, and does not replicate.
type Local struct {
	IsRoot bool
	Self   record.ID
	// NewestEpoch is the highest that it has heard of. Above a root's own, it fences the root.
	NewestEpoch uint64
	// FreshAt is when it last knew that it had all that the root had.
	FreshAt time.Time
	// Former are the upstreams that a root had before its promotion.
	Former []string
}

// State is all that a file holds besides items and entries.
type State struct {
	record.Summary
	Local
	// LogBase is the mark before the oldest entry.
	LogBase  record.Mark
	LogBytes int64
}

func (s State) encode() []byte {
	var e codec.Encoder
	e.Int(formatVersion)
	s.Encode(&e)
	e.Bool(s.IsRoot)
	s.Self.Encode(&e)
	e.Int(int64(s.NewestEpoch))
	e.Time(s.FreshAt)
	e.List(s.Former)
	s.LogBase.Encode(&e)
	e.Int(s.LogBytes)
	return seal(stateKey, e)
}

func decodeState(stored []byte) (s State, err error) {
	d, err := openVersioned(stateKey, stored)
	if err != nil {
		return s, err
	}
	s.Summary = record.DecodeSummary(d)
	s.Local = Local{IsRoot: d.Bool(), Self: record.DecodeID(d), NewestEpoch: uint64(d.Int()), FreshAt: d.Time(), Former: d.List()}
	s.LogBase, s.LogBytes = record.DecodeMark(d), d.Int()
	if d.Finish() != nil {
		return s, corrupt("the file's state is malformed")
	}
	return s, nil
}

// openVersioned checks the checksum first, so that damage is not taken for a new version.
func openVersioned(name, stored []byte) (*codec.Decoder, error) {
	data, _, err := unseal(name, stored)
	if err != nil {
		return nil, corrupt("the %s record fails its checksum", name)
	}
	d := codec.NewDecoder(data)
	if version := d.Int(); version != formatVersion {
		return nil, fmt.Errorf("%w: version %d, not %d", ErrVersion, version, formatVersion)
	}
	return d, nil
}

// checksum covers the key's length too, or a byte could move between key and value unseen.
func checksum(key, value []byte) uint32 {
	return codec.Checksum(codec.Checksum(uint32(len(key)), key), value)
}

func seal(key, value []byte) []byte {
	return append(binary.BigEndian.AppendUint32(make([]byte, 0, 4+len(value)), checksum(key, value)), value...)
}

func unseal(key, stored []byte) (value []byte, sum uint64, err error) {
	if len(key) > record.MaxKeyBytes || len(stored) < 4 || len(stored) > 4+record.MaxValueBytes {
		return nil, 0, corrupt("an item has an impossible size")
	}
	if binary.BigEndian.Uint32(stored) != checksum(key, stored[4:]) {
		return nil, 0, corrupt("the item %.80q fails its checksum", key)
	}
	return stored[4:], sumOf(stored), nil
}

func sumOf(stored []byte) uint64 { return uint64(binary.BigEndian.Uint32(stored)) }

func logKey(sequence uint64) []byte { return binary.BigEndian.AppendUint64(nil, sequence) }

func corrupt(format string, args ...any) error {
	return fmt.Errorf("%w: %s", record.ErrCorrupt, fmt.Sprintf(format, args...))
}

// guarded runs code that follows pointers in the mapped file. bbolt panics on a page that makes no
// sense, and the processor faults on one that the disk cannot read.
func guarded(f func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = corrupt("reading a page: %v", cause)
		}
	}()
	return f()
}
