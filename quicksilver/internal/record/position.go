// Package record defines the log's entries and positions, as they are stored and sent.
package record

import (
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/foreshore-go/foreshore/internal/codec"
)

// ID names a database, a directory or a process.
type ID [16]byte

// NewID returns a random ID.
func NewID() (id ID) {
	rand.Read(id[:])
	return id
}

func (id ID) String() string { return hex.EncodeToString(id[:]) }

// Hash is a SHA-256, cut to 128 bits, of an entry and so of all before it.
type Hash [16]byte

// Position is a place in the log.
type Position struct{ Epoch, Sequence uint64 }

func (p Position) String() string { return fmt.Sprintf("%d:%d", p.Epoch, p.Sequence) }

// Compare orders by epoch, then by sequence.
func (p Position) Compare(other Position) int {
	return cmp.Or(cmp.Compare(p.Epoch, other.Epoch), cmp.Compare(p.Sequence, other.Sequence))
}

// Mark is a position in one particular history.
type Mark struct {
	Position
	Hash Hash
}

// Encode appends the mark.
func (m Mark) Encode(e *codec.Encoder) {
	e.Int(int64(m.Epoch))
	e.Int(int64(m.Sequence))
	e.Text(string(m.Hash[:]))
}

// DecodeMark reads what Encode wrote.
func DecodeMark(d *codec.Decoder) Mark {
	return Mark{Position{uint64(d.Int()), uint64(d.Int())}, Hash(DecodeID(d))}
}

// Encode appends the ID.
func (id ID) Encode(e *codec.Encoder) { e.Text(string(id[:])) }

// DecodeID reads what Encode wrote.
func DecodeID(d *codec.Decoder) (id ID) {
	copy(id[:], d.Text())
	return id
}

// maxEpochs is how many epochs a history remembers.
const maxEpochs = 256

// History says which database this is, and how it came to its latest entry. It is never changed in place.
type History struct {
	Database ID
	// Epochs holds the first position of each, oldest first.
	Epochs []Position
	Head   Mark
}

// NewHistory starts a database.
func NewHistory() History {
	id, start := NewID(), Position{Epoch: 1}
	return History{Database: id, Epochs: []Position{start}, Head: Mark{start, Hash(id)}}
}

// After returns the history once entries have followed its head.
func (h History) After(entries []*Entry) History {
	for _, entry := range entries {
		if entry.Epoch != h.Head.Epoch {
			h.Epochs = append(slices.Clone(h.Epochs[max(0, len(h.Epochs)-maxEpochs+1):]), entry.Position)
		}
		h.Head = entry.Mark
	}
	return h
}

// Includes reports whether the write at p is part of this history.
func (h History) Includes(p Position) bool {
	last := h.Head.Sequence
	for _, start := range slices.Backward(h.Epochs) {
		if start.Epoch == p.Epoch {
			return start.Sequence <= p.Sequence && p.Sequence <= last
		}
		last = start.Sequence - 1
	}
	return false
}

// Summary describes all the data at a history's head.
type Summary struct {
	History
	// Digest is the sum of the items' checksums, which shows an item that is missing or out of date.
	Keys, Digest uint64
}

// Encode appends the summary.
func (s Summary) Encode(e *codec.Encoder) {
	s.Database.Encode(e)
	e.Int(int64(len(s.Epochs)))
	for _, start := range s.Epochs {
		e.Int(int64(start.Epoch))
		e.Int(int64(start.Sequence))
	}
	s.Head.Encode(e)
	e.Int(int64(s.Keys))
	e.Int(int64(s.Digest))
}

// DecodeSummary reads what Encode wrote.
func DecodeSummary(d *codec.Decoder) (s Summary) {
	s.Database = DecodeID(d)
	for range min(d.Count(), maxEpochs) {
		s.Epochs = append(s.Epochs, Position{uint64(d.Int()), uint64(d.Int())})
	}
	s.Head, s.Keys, s.Digest = DecodeMark(d), uint64(d.Int()), uint64(d.Int())
	return s
}
