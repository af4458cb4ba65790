// Package quicroute lets several generations of a node serve QUIC on one UDP socket.
//
// All of them write to the socket, but only the newest reads it. That one passes each packet whose
// connection ID names an earlier generation to that process, so quic-go never sees another's packet
// and never answers one with a stateless reset. Reads stay batched, and writes are untouched. With
// no earlier generation alive, an established connection's packet costs a test of one bit.
package quicroute

import (
	"errors"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/net/ipv4"

	"github.com/foreshore-go/foreshore/forwarding/quicid"
)

// Generations joins the processes that share the socket.
type Generations interface {
	HasPredecessors() bool
	// Send reports whether the generation is an earlier one that is alive. It must not wait.
	Send(generation uint16, datagram []byte) bool
	// Inbox gets what later generations Send to this one.
	Inbox() net.Conn
}

// Conn is the socket as one generation sees it, for a quic.Transport. It is safe for concurrent
// use, with one caller of ReadBatch.
type Conn struct {
	*net.UDPConn
	batches    *ipv4.PacketConn
	ids        *quicid.Codec
	generation uint16
	others     Generations
	isReader   atomic.Bool

	// reading is held while the socket is read, and guards what follows.
	reading    sync.Mutex
	handshakes handshakes
	envelope   []byte

	deadlines sync.Mutex
	deadline  time.Time // the caller's; a change of source interrupts a read with another
	arrived   [maxEnvelope]byte
}

// New returns a Conn that leaves the socket unread until Take.
func New(socket *net.UDPConn, ids *quicid.Codec, generation uint16, others Generations) *Conn {
	return &Conn{UDPConn: socket, batches: ipv4.NewPacketConn(socket), ids: ids, generation: generation, others: others}
}

// Take makes this generation the socket's reader. begun is what the last reader's Yield returned, if any.
func (c *Conn) Take(begun []Handshake) {
	if c.isReader.Load() {
		return
	}
	c.reading.Lock()
	c.handshakes.inherit(begun)
	c.reading.Unlock()
	c.become(true)
}

// Yield stops reading the socket, in which packets then wait for the next reader. It returns the
// handshakes that may still be going on.
func (c *Conn) Yield() []Handshake {
	c.become(false)
	c.reading.Lock()
	defer c.reading.Unlock()
	return c.handshakes.current(time.Now())
}

// IsNeeded reports whether an earlier generation gets its packets from this one.
func (c *Conn) IsNeeded() bool { return c.isReader.Load() && c.others.HasPredecessors() }

func (c *Conn) become(isReader bool) {
	c.deadlines.Lock()
	defer c.deadlines.Unlock()
	c.isReader.Store(isReader)
	_ = c.setDeadlines(time.Unix(1, 0)) // if it fails, so has the read
}

// SetReadDeadline applies to ReadBatch, whichever source it is reading.
func (c *Conn) SetReadDeadline(deadline time.Time) error {
	c.deadlines.Lock()
	defer c.deadlines.Unlock()
	c.deadline = deadline
	return c.setDeadlines(deadline)
}

func (c *Conn) setDeadlines(deadline time.Time) error {
	return errors.Join(c.UDPConn.SetReadDeadline(deadline), c.others.Inbox().SetReadDeadline(deadline))
}

// resume reports whether a read that timed out was only interrupted, and if so lets the next one wait.
func (c *Conn) resume() bool {
	c.deadlines.Lock()
	defer c.deadlines.Unlock()
	return (c.deadline.IsZero() || time.Now().Before(c.deadline)) && c.setDeadlines(c.deadline) == nil
}

// ReadBatch waits for at least one packet of this generation's. Each message has one buffer.
func (c *Conn) ReadBatch(messages []ipv4.Message, flags int) (n int, err error) {
	for n == 0 {
		if c.isReader.Load() {
			n, err = c.readSocket(messages, flags)
		} else {
			n, err = c.readInbox(&messages[0])
		}
		if err != nil && (!errors.Is(err, os.ErrDeadlineExceeded) || !c.resume()) {
			return 0, err
		}
	}
	return n, nil
}

func (c *Conn) readSocket(messages []ipv4.Message, flags int) (kept int, err error) {
	c.reading.Lock()
	defer c.reading.Unlock()
	if !c.isReader.Load() {
		return 0, nil
	}
	n, err := c.batches.ReadBatch(messages, flags)
	if err != nil {
		return 0, err
	}
	isShared := c.others.HasPredecessors()
	for i := range messages[:n] {
		m := &messages[i]
		if (isShared || m.Buffers[0][0]&longHeader != 0) && c.passOn(m) {
			continue
		}
		if kept != i {
			// Copied and not swapped, since quic-go knows each buffer by its place.
			fill(&messages[kept], m.Addr, m.OOB[:m.NN], m.Buffers[0][:m.N])
		}
		kept++
	}
	return kept, nil
}

// passOn reports whether the packet was another generation's. That of one which has exited stays
// here, where its client is told so.
func (c *Conn) passOn(m *ipv4.Message) bool {
	payload := m.Buffers[0][:m.N]
	owner, isNamed := c.ids.DecodePacket(payload)
	if !isNamed {
		id := chosenID(payload)
		if id == nil {
			return false
		}
		owner.Generation = c.handshakes.owner(time.Now(), id, c.generation)
	}
	from, ok := m.Addr.(*net.UDPAddr)
	if owner.Generation == c.generation || !ok {
		return false
	}
	c.envelope = envelope{from.AddrPort(), m.OOB[:m.NN], payload}.appendTo(c.envelope[:0])
	return c.others.Send(owner.Generation, c.envelope)
}

func (c *Conn) readInbox(m *ipv4.Message) (int, error) {
	size, err := c.others.Inbox().Read(c.arrived[:])
	if err != nil {
		return 0, err
	}
	e, ok := parseEnvelope(c.arrived[:size])
	if !ok || len(e.control) > len(m.OOB) {
		return 0, nil
	}
	fill(m, net.UDPAddrFromAddrPort(e.from), e.control, e.payload)
	return 1, nil
}

func fill(m *ipv4.Message, from net.Addr, control, payload []byte) {
	m.Addr, m.NN, m.N = from, copy(m.OOB, control), copy(m.Buffers[0], payload)
}
