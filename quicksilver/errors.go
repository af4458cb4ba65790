package quicksilver

import (
	"errors"

	"github.com/foreshore-go/foreshore/quicksilver/internal/disk"
	"github.com/foreshore-go/foreshore/quicksilver/internal/record"
)

// Errors wrap these, and add the cause.
var (
	// ErrNotFound reports a key that does not exist.
	ErrNotFound = errors.New("quicksilver: the key does not exist")
	// ErrUnavailable reports a store that cannot answer now: a replica that has no data yet, a store
	// that has released its files, or a snapshot that has ended.
	ErrUnavailable = disk.ErrUnavailable
	// ErrCorrupt reports a file, a stream or a backup that failed a check.
	ErrCorrupt = record.ErrCorrupt
	// ErrClosed reports a call after Close.
	ErrClosed = errors.New("quicksilver: the store is closed")

	// ErrInvalid reports a key, a value or a batch that is empty or over its limit.
	ErrInvalid = errors.New("quicksilver: invalid write")
	// ErrConflict reports a batch whose condition did not hold.
	ErrConflict = errors.New("quicksilver: a condition does not hold")
	// ErrFull reports a Put when the store has reached [Options.DiskBytes].
	ErrFull = disk.ErrFull
	// ErrNotRoot reports a write to a replica.
	ErrNotRoot = errors.New("quicksilver: only the root takes writes")
	// ErrFenced reports a root that has heard of a later epoch, or a replica that cannot reach that epoch.
	ErrFenced = errors.New("another root has taken over")
	// ErrUnconfirmed reports a write that is on the root's disk, but not known to be on enough replicas'.
	ErrUnconfirmed = errors.New("quicksilver: too few replicas have confirmed the write")

	// ErrGap reports a position from which the log cannot go on, because it has been trimmed or replaced.
	ErrGap = errors.New("quicksilver: the log does not continue from that position")
	// ErrLost reports a write that a later epoch, a fork or another database does not have.
	ErrLost = errors.New("quicksilver: the write is not in the store's history")
	// ErrDiverged reports an upstream that a replica will not follow without [Store.Resync].
	ErrDiverged = errors.New("the upstream has another history")

	// ErrWrongRole reports a root's directory opened as a replica's, or the reverse.
	ErrWrongRole = errors.New("the directory has another role")
	// ErrLocked reports a directory that another store has open.
	ErrLocked = errors.New("another store has the directory open")
)
