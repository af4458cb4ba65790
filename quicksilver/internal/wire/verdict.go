package wire

import (
	"slices"

	"github.com/foreshore-go/foreshore/quicksilver/internal/record"
)

// Verdict is what an upstream can do for a follower.
type Verdict int

// The values are part of the protocol.
const (
	SendLog Verdict = iota + 1
	SendSnapshot
	// Unready: it has no data, no files or no room for another follower.
	Unready
	// Behind: following it would take the follower backwards.
	Behind
	// Loop: it gets its own data from the follower, or is too far from the root.
	Loop
	Foreign
	Forked
	// Emptied: a new epoch has no keys, and would replace a history that has.
	Emptied
)

// Sends reports whether the follower can be fed.
func (v Verdict) Sends() bool { return v == SendLog || v == SendSnapshot }

// Comparison is how a mark compares with a log.
type Comparison int

// A mark is Unknown when the log does not reach it.
const (
	Unknown Comparison = iota
	Same
	Different
)

// Upstream is what a verdict rests on.
type Upstream struct {
	record.History
	IsRoot, HasKeys bool
	Path            []record.ID
	// FollowersHead is how the follower's head compares with the upstream's log.
	FollowersHead Comparison
}

// Judge decides what to do for a follower. Within an epoch a follower only moves forwards along one
// history. A later epoch of its database overrules whatever it has.
func (u Upstream) Judge(r Request) Verdict {
	sameEpoch := r.Head.Epoch == u.Head.Epoch
	switch {
	case slices.Contains(u.Path, r.Process) || len(u.Path) >= MaxDepth:
		return Loop
	case r.TakesAnything || r.Database == record.ID{}:
		return SendSnapshot
	case r.Database != u.Database:
		return Foreign
	case sameEpoch && (u.FollowersHead == Different || u.IsRoot && r.Head.Sequence > u.Head.Sequence):
		return Forked
	case r.Head.Compare(u.Head.Position) > 0:
		return Behind
	case u.FollowersHead == Same && !r.NeedsSnapshot:
		return SendLog
	case r.HasKeys && !u.HasKeys && !u.Includes(r.Head.Position):
		return Emptied
	}
	return SendSnapshot
}
