package flood

import (
	"encoding/binary"

	"github.com/foreshore-go/foreshore/internal/headerkey"
	"github.com/foreshore-go/foreshore/internal/terms"
	"github.com/foreshore-go/foreshore/packet"
)

type key = headerkey.Key

// kind sorts packets by what a rule that hits them would do to a visitor.
type kind uint8

const (
	established kind = iota // can be spared
	handshake               // opens a connection, so every new visitor needs one to pass
	stranger                // any other
	kinds
)

// A long header of the type Initial, then the version: RFC 9000 section 17.2.2 and RFC 9369 section 3.2.
const (
	initialMask = 0xffffffff_f0
	initialV1   = 0x01000000_c0
	initialV2   = 0xcf43336b_d0
)

func kindOf(k *key, isEstablished bool) kind {
	switch {
	case isEstablished:
		return established
	case k.Has(headerkey.HasTCP):
		if headerkey.TCPFlags.Get(k)&terms.ClassicFlags == uint64(packet.SYN) {
			return handshake
		}
	case k.Has(headerkey.HasPorts) && headerkey.PayloadLen.Get(k) >= 5:
		if start := k[headerkey.Payload] & initialMask; start == initialV1 || start == initialV2 {
			return handshake
		}
	}
	return stranger
}

// handshakeTerms returns the terms that match just the handshakes of TCP or of QUIC.
func handshakeTerms(protocol packet.Protocol) rule {
	if protocol == packet.TCP {
		return rule{isProtocol(protocol), terms.Is(terms.TCPFlags, flags(packet.SYN))}
	}
	return rule{isProtocol(protocol), terms.Is(terms.Payload,
		terms.Value{Bits: initialV1, Mask: initialMask, Bytes: 5}, terms.Value{Bits: initialV2, Mask: initialMask, Bytes: 5})}
}

func isProtocol(protocol packet.Protocol) terms.Term {
	return terms.Is(terms.Protocol, terms.Exactly(uint64(protocol)))
}

func flags(set packet.TCPFlags) terms.Value {
	return terms.Value{Bits: uint64(set) & terms.ClassicFlags, Mask: terms.ClassicFlags}
}

func protocolOf(k *key) packet.Protocol { return packet.Protocol(headerkey.Protocol.Get(k)) }

// flowOf returns bytes that are equal for the packets of one flow.
func flowOf(k *key) (flow [24]byte) {
	binary.LittleEndian.PutUint64(flow[0:], k[headerkey.SrcHigh])
	binary.LittleEndian.PutUint64(flow[8:], k[headerkey.SrcLow])
	binary.LittleEndian.PutUint64(flow[16:], k[headerkey.Common]&(headerkey.SrcPort.Mask()|headerkey.DstPort.Mask()))
	return flow
}

// webPorts are assumed to have visitors, whether or not any has been seen.
var webPorts = [...]uint64{dnsPort, 80, 443}

const dnsPort = 53
