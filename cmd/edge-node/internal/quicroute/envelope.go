package quicroute

import (
	"encoding/binary"
	"net/netip"
)

const (
	envelopeVersion = 1
	envelopeHeader  = 1 + 2 + 2 // the version, and the big-endian lengths of the address and the control messages
	maxEnvelope     = 4 << 10   // well over the most that quic-go reads of a packet
)

// envelope is a packet on its way between processes.
type envelope struct {
	from netip.AddrPort
	// control is the kernel's: the ECN bits, and the address to answer from.
	control []byte
	payload []byte
}

func (e envelope) appendTo(b []byte) []byte {
	start := len(b)
	b, _ = e.from.AppendBinary(append(b, envelopeVersion, 0, 0, 0, 0)) // never fails
	binary.BigEndian.PutUint16(b[start+1:], uint16(len(b)-start-envelopeHeader))
	binary.BigEndian.PutUint16(b[start+3:], uint16(len(e.control)))
	return append(append(b, e.control...), e.payload...)
}

// parseEnvelope returns slices of data.
func parseEnvelope(data []byte) (e envelope, ok bool) {
	if len(data) < envelopeHeader || data[0] != envelopeVersion {
		return e, false
	}
	addressEnd := envelopeHeader + int(binary.BigEndian.Uint16(data[1:]))
	controlEnd := addressEnd + int(binary.BigEndian.Uint16(data[3:]))
	if controlEnd > len(data) || e.from.UnmarshalBinary(data[envelopeHeader:addressEnd]) != nil {
		return e, false
	}
	e.control, e.payload = data[addressEnd:controlEnd], data[controlEnd:]
	return e, e.from.IsValid()
}
