package ratelimit

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/foreshore-go/foreshore/ratelimit/internal/counts"
)

// The layout is described in docs/ratelimit.md. A change to it, or to how keys are hashed, needs a new version.
const (
	formatVersion = 1
	headerSize    = 1 + 4
	maxRecordSize = 8 + 4*binary.MaxVarintLen64
	minMessage    = 64
	maxMessage    = 1 << 20
)

// ErrFormat reports a message that [Table.MergeCounts] cannot use.
var ErrFormat = errors.New("ratelimit: unusable counts")

// AppendCounts appends a message with the requests and blocks that no earlier message had, those of keys near
// their limit first. The message has at most size bytes, which is taken to be from 64 to 1 MiB, and about 15 for each
// key. What does not fit waits for the next call. With no news, or no [TableOptions.Secret], it appends nothing.
//
// Call it many times a second, and deliver each message at most once to every other server's [Table.MergeCounts],
// over a channel that is authenticated. A lost message only makes the others more lenient, so
// servers that are cut off fall back to limiting by themselves. Their clocks need not agree.
func (t *Table) AppendCounts(dst []byte, size int) []byte {
	start, size := len(dst), min(max(size, minMessage), maxMessage)
	t.counts.Drain(t.now(), func(d counts.Delta) bool {
		if len(dst) == start {
			dst = binary.LittleEndian.AppendUint32(append(dst, formatVersion), t.mark)
		}
		var buffer [maxRecordSize]byte
		record := appendDelta(buffer[:0], d)
		fits := len(dst)-start+len(record) <= size
		if fits {
			dst = append(dst, record...)
		}
		return fits
	})
	return dst
}

// MergeCounts adds another server's message to this table, whether or not the limiters that it is about exist
// here yet. On a bad message it changes nothing, and returns an error that wraps [ErrFormat].
func (t *Table) MergeCounts(message []byte) error {
	switch {
	case len(message) == 0:
		return nil
	case message[0] != formatVersion:
		return fmt.Errorf("%w: they have version %d, and this release reads version %d", ErrFormat, message[0], formatVersion)
	case len(message) < headerSize || len(message) > maxMessage:
		return fmt.Errorf("%w: %d bytes are not between %d and 1 MiB", ErrFormat, len(message), headerSize)
	case binary.LittleEndian.Uint32(message[1:]) != t.mark:
		return fmt.Errorf("%w: they come from a table with another Secret", ErrFormat)
	}
	if err := eachDelta(message[headerSize:], func(counts.Delta) {}); err != nil {
		return err
	}
	now := t.now()
	return eachDelta(message[headerSize:], func(d counts.Delta) { t.counts.Merge(now, d) })
}

func appendDelta(dst []byte, d counts.Delta) []byte {
	dst = binary.LittleEndian.AppendUint64(dst, d.ID)
	for _, field := range [...]int64{d.Step.Microseconds(), int64(d.Requests), d.Age.Microseconds(), d.Blocked.Microseconds()} {
		dst = binary.AppendUvarint(dst, uint64(field))
	}
	return dst
}

func eachDelta(records []byte, use func(counts.Delta)) error {
	const longest = uint64(maxPeriod / time.Microsecond)
	for number := 1; len(records) > 0; number++ {
		if len(records) < 8 {
			return fmt.Errorf("%w: record %d is cut off", ErrFormat, number)
		}
		id := binary.LittleEndian.Uint64(records)
		records = records[8:]
		var fields [4]uint64
		for i := range fields {
			var size int
			if fields[i], size = binary.Uvarint(records); size <= 0 {
				return fmt.Errorf("%w: record %d is cut off or malformed", ErrFormat, number)
			}
			records = records[size:]
		}
		step, requests, age, blocked := fields[0], fields[1], fields[2], fields[3]
		if step > longest/counts.Steps || age >= step*counts.Steps || requests > math.MaxUint32 || blocked > longest {
			return fmt.Errorf("%w: record %d has a value out of range", ErrFormat, number)
		}
		use(counts.Delta{
			ID: id, Step: time.Duration(step) * time.Microsecond, Requests: uint32(requests),
			Age: time.Duration(age) * time.Microsecond, Blocked: time.Duration(blocked) * time.Microsecond,
		})
	}
	return nil
}
