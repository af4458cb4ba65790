package quicksilver

import (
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
}

// ParsePosition reads what String wrote.
func ParsePosition(s string) (Position, error) {
	first, second, _ := strings.Cut(s, ":")
	epoch, err1 := strconv.ParseUint(first, 10, 64)
	sequence, err2 := strconv.ParseUint(second, 10, 64)
	if err1 != nil || err2 != nil {
		return Position{}, fmt.Errorf("%.50q is not a position, such as 1:42", s)
	}
	return Position{epoch, sequence}, nil
}

// String returns the epoch and the sequence, such as "1:42".
func (p Position) String() string { return fmt.Sprintf("%d:%d", p.Epoch, p.Sequence) }

// Compare returns -1, 0 or 1, ordering by epoch and then by sequence.
func (p Position) Compare(other Position) int {
	return record.Position(p).Compare(record.Position(other))
}

// MarshalText returns what String does.
func (p Position) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText reads what String wrote.
func (p *Position) UnmarshalText(text []byte) (err error) {
	*p, err = ParsePosition(string(text))
	return err
}
