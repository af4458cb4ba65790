package cluster

import (
	"encoding/binary"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"
)

// Topic says what a rumour or a bulletin is about. The numbers are on the wire.
type Topic uint8

const (
	// FloodFinding carries a fingerprint.Finding as JSON.
	FloodFinding Topic = 1
	// NewRoot carries the name of a node that has been promoted.
	NewRoot Topic = 2
	// RateCounts carries a message of a ratelimit.Table, in a bulletin.
	RateCounts Topic = 3
	// TableSerial carries the number of the forwarding tables, in a bulletin.
	TableSerial Topic = 4
	// BalancerSetup carries a digest of a node's VIPs and ports, in a bulletin.
	BalancerSetup Topic = 5
)

const (
	rumourVersion = 1
	rumourHeader  = 1 + 1 + 8 + 8 // version, topic, ID, and when it began in Unix seconds
	// maxRumour leaves room in one datagram for memberlist's framing and encryption.
	maxRumour = 1100
	// maxAge allows for clocks that differ. Past it a rumour may be a recording, played again.
	maxAge = 2 * time.Minute
	// maxRemembered is the most rumours in a span of twice maxAge, about 1,000 a second.
	maxRemembered = 1 << 18
)

// rumour is a message that each node hears once, and repeats to a few others.
type rumour []byte

func newRumour(now time.Time, topic Topic, payload []byte) rumour {
	r := binary.BigEndian.AppendUint64([]byte{rumourVersion, byte(topic)}, rand.Uint64())
	return append(binary.BigEndian.AppendUint64(r, uint64(now.Unix())), payload...)
}

func (r rumour) isReadable() bool { return len(r) >= rumourHeader && r[0] == rumourVersion }
func (r rumour) topic() Topic     { return Topic(r[1]) }
func (r rumour) id() uint64       { return binary.BigEndian.Uint64(r[2:]) }
func (r rumour) payload() []byte  { return r[rumourHeader:] }

func (r rumour) isCurrent(now time.Time) bool {
	return now.Sub(time.Unix(int64(binary.BigEndian.Uint64(r[10:])), 0)).Abs() <= maxAge
}

// These make a rumour a memberlist.UniqueBroadcast.

func (r rumour) Message() []byte                     { return r }
func (rumour) Invalidates(memberlist.Broadcast) bool { return false }
func (rumour) Finished()                             {}
func (rumour) UniqueBroadcast()                      {}

// memory holds each rumour's ID for at least as long as it could be current.
type memory struct {
	mu            sync.Mutex
	recent, older map[uint64]struct{}
	turned        time.Time
}

// isNew reports whether id is heard for the first time. When the memory is full nothing is,
// since a rumour that is forgotten too soon would go round for ever.
func (m *memory) isNew(now time.Time, id uint64) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if now.Sub(m.turned) > 2*maxAge {
		m.recent, m.older, m.turned = map[uint64]struct{}{}, m.recent, now
	}
	_, isRecent := m.recent[id]
	_, isOlder := m.older[id]
	if isRecent || isOlder || len(m.recent) >= maxRemembered {
		return false
	}
	m.recent[id] = struct{}{}
	return true
}
