package quicroute

import "time"

const (
	longHeader = 0x80
	// A datagram that opens a connection has these limits (RFC 9000, sections 14.1 and 17.2).
	minInitialSize, maxIDSize = 1200, 20

	// handshakeTime is quic-go's limit on one.
	handshakeTime = 10 * time.Second
	maxHandshakes = 4096
)

// Handshake says which generation got the first packet of a connection. Until the client hears
// from it, its packets carry an ID of its own choosing, which names nobody.
type Handshake struct {
	ID         []byte    `json:"id"`
	Generation uint16    `json:"generation"`
	Until      time.Time `json:"until"`
}

// chosenID returns the destination ID of a datagram that could open a connection, or nil.
func chosenID(payload []byte) []byte {
	const lengthAt = 5
	if len(payload) < minInitialSize || payload[0]&longHeader == 0 || payload[lengthAt] > maxIDSize {
		return nil
	}
	return payload[lengthAt+1:][:payload[lengthAt]]
}

// handshakes remembers the latest, in fixed memory.
type handshakes struct {
	own       [maxHandshakes]Handshake // a ring
	next      int
	inherited map[string]Handshake
}

func (h *handshakes) inherit(begun []Handshake) {
	if len(begun) == 0 {
		return
	}
	h.inherited = map[string]Handshake{}
	for _, handshake := range begun {
		h.inherited[string(handshake.ID)] = handshake
	}
}

// owner returns the generation that began the handshake, which is self if none has.
func (h *handshakes) owner(now time.Time, id []byte, self uint16) uint16 {
	if earlier, ok := h.inherited[string(id)]; ok && now.Before(earlier.Until) {
		return earlier.Generation
	}
	slot := &h.own[h.next]
	*slot = Handshake{ID: append(slot.ID[:0], id...), Generation: self, Until: now.Add(handshakeTime)}
	h.next = (h.next + 1) % maxHandshakes
	return self
}

// current returns copies of at most maxHandshakes, preferring this generation's.
func (h *handshakes) current(now time.Time) (begun []Handshake) {
	add := func(handshake Handshake) {
		if now.Before(handshake.Until) && len(begun) < maxHandshakes {
			handshake.ID = append([]byte{}, handshake.ID...)
			begun = append(begun, handshake)
		}
	}
	for i := range h.own {
		add(h.own[i])
	}
	for _, handshake := range h.inherited {
		add(handshake)
	}
	return begun
}
