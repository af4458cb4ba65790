package wire

import (
	"fmt"
	"time"

	"github.com/foreshore-go/foreshore/internal/codec"
	"github.com/foreshore-go/foreshore/internal/peerauth"
	"github.com/foreshore-go/foreshore/quicksilver/internal/record"
)

// Protocol is how a Request travels. The reply is a stream of frames.
var Protocol = peerauth.Protocol{Magic: "FSQS\x01", MaxBytes: 4 << 10}

// MaxDepth is the most stores on the way from the root to a replica.
const MaxDepth = 32

// Ack says that a replica has the log up to a mark on its disk.
type Ack struct {
	Replica record.ID
	record.Mark
}

// Request is what a follower says of itself.
type Request struct {
	// Follow asks for a stream. Without it the reply is only a Status.
	Follow bool
	// Process is new each time a store is opened.
	Process, Database record.ID
	Head              record.Mark
	HasKeys           bool
	// NeedsSnapshot says that its disk is damaged. TakesAnything says that it will discard its history.
	NeedsSnapshot, TakesAnything bool
	NewestEpoch                  uint64
	Heartbeat                    time.Duration
	Acks                         []Ack
}

// Encode returns the request's payload.
func (r Request) Encode() []byte {
	var e codec.Encoder
	e.Bool(r.Follow)
	r.Process.Encode(&e)
	r.Database.Encode(&e)
	r.Head.Encode(&e)
	e.Bool(r.HasKeys)
	e.Bool(r.NeedsSnapshot)
	e.Bool(r.TakesAnything)
	e.Int(int64(r.NewestEpoch))
	e.Int(int64(r.Heartbeat))
	e.Int(int64(len(r.Acks)))
	for _, ack := range r.Acks {
		ack.Replica.Encode(&e)
		ack.Encode(&e)
	}
	return e
}

// DecodeRequest reads what Encode wrote.
func DecodeRequest(payload []byte) (Request, error) {
	d := codec.NewDecoder(payload)
	r := Request{
		Follow: d.Bool(), Process: record.DecodeID(d), Database: record.DecodeID(d), Head: record.DecodeMark(d),
		HasKeys: d.Bool(), NeedsSnapshot: d.Bool(), TakesAnything: d.Bool(), NewestEpoch: uint64(d.Int()), Heartbeat: time.Duration(d.Int()),
	}
	for range min(d.Count(), record.MaxReplicas) {
		r.Acks = append(r.Acks, Ack{record.DecodeID(d), record.DecodeMark(d)})
	}
	return r, finish(d, "request")
}

// Status is what an upstream says of itself: first in reply, then as a heartbeat after all that it had.
type Status struct {
	Verdict     Verdict
	Database    record.ID
	Head        record.Position
	NewestEpoch uint64
	// Staleness is a duration, so that clocks need not agree.
	Staleness time.Duration
	// Path holds the processes that feed the upstream, and itself.
	Path []record.ID
}

// Encode returns the frame's payload.
func (s Status) Encode() []byte {
	var e codec.Encoder
	e.Int(int64(s.Verdict))
	s.Database.Encode(&e)
	for _, n := range []uint64{s.Head.Epoch, s.Head.Sequence, s.NewestEpoch, uint64(s.Staleness), uint64(len(s.Path))} {
		e.Int(int64(n))
	}
	for _, id := range s.Path {
		id.Encode(&e)
	}
	return e
}

// DecodeStatus reads what Encode wrote.
func DecodeStatus(payload []byte) (Status, error) {
	d := codec.NewDecoder(payload)
	s := Status{
		Verdict: Verdict(d.Int()), Database: record.DecodeID(d), Head: record.Position{Epoch: uint64(d.Int()), Sequence: uint64(d.Int())},
		NewestEpoch: uint64(d.Int()), Staleness: time.Duration(d.Int()),
	}
	for range min(d.Count(), MaxDepth) {
		s.Path = append(s.Path, record.DecodeID(d))
	}
	return s, finish(d, "status")
}

// EncodeSummary returns the payload that starts a snapshot.
func EncodeSummary(s record.Summary) []byte {
	var e codec.Encoder
	s.Encode(&e)
	return e
}

// DecodeSummary reads what EncodeSummary wrote.
func DecodeSummary(payload []byte) (record.Summary, error) {
	d := codec.NewDecoder(payload)
	s := record.DecodeSummary(d)
	if s.Database == (record.ID{}) || !s.Includes(s.Head.Position) {
		return s, fmt.Errorf("%w: a summary is malformed", record.ErrCorrupt)
	}
	return s, finish(d, "summary")
}

func finish(d *codec.Decoder, what string) error {
	if d.Finish() != nil {
		return fmt.Errorf("%w: a %s is malformed", record.ErrCorrupt, what)
	}
	return nil
}
