package quicksilver

import (
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"

	"github.com/foreshore-go/foreshore/quicksilver/internal/record"
)

// Position is a place in the log: the state after one batch. The zero value is before all others.
type Position struct {
	// Epoch is 1 in a new database. A promotion or a restore raises it to the time in Unix milliseconds,
	// so that it also exceeds epochs of which the new root has never heard.
	Epoch uint64
	// Sequence rises by one with each batch and with each new epoch.
	Sequence uint64
	// Check is the start of the log's running hash. With it, WaitFor and Watch tell this position from
	// the same numbers in a fork or another database, as far back as the log reaches. Zero is not checked.
	Check uint32
}

func positionOf(m record.Mark) Position {
	return Position{m.Epoch, m.Sequence, binary.BigEndian.Uint32(m.Hash[:])}
}

func (p Position) numbers() record.Position {
	return record.Position{Epoch: p.Epoch, Sequence: p.Sequence}
}

func (p Position) agreesWith(hash record.Hash) bool {
	return p.Check == 0 || p.Check == binary.BigEndian.Uint32(hash[:])
}

// ParsePosition reads what String wrote. The check may be left out.
func ParsePosition(s string) (Position, error) {
	first, rest, _ := strings.Cut(s, ":")
	second, third, hasCheck := strings.Cut(rest, ":")
	epoch, err1 := strconv.ParseUint(first, 10, 64)
	sequence, err2 := strconv.ParseUint(second, 10, 64)
	check, err3 := strconv.ParseUint(third, 16, 32)
	if err1 != nil || err2 != nil || hasCheck && err3 != nil {
		return Position{}, fmt.Errorf("quicksilver: %.60q is not a position, such as 1:42 or 1:42:9f3a6c01", s)
	}
	return Position{epoch, sequence, uint32(check)}, nil
}

// String returns the epoch, the sequence and any check, such as "1:42:9f3a6c01".
func (p Position) String() string {
	if p.Check == 0 {
		return p.numbers().String()
	}
	return fmt.Sprintf("%v:%08x", p.numbers(), p.Check)
}

// Compare returns -1, 0 or 1, ordering by epoch and then by sequence.
func (p Position) Compare(other Position) int { return p.numbers().Compare(other.numbers()) }

// MarshalText returns what String does.
func (p Position) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText reads what String wrote.
func (p *Position) UnmarshalText(text []byte) (err error) {
	*p, err = ParsePosition(string(text))
	return err
}
