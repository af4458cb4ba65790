package flood

import (
	"encoding/binary"
	"net/netip"

	"github.com/foreshore-go/foreshore/countmin"
	"github.com/foreshore-go/foreshore/internal/headerkey"
	"github.com/foreshore-go/foreshore/internal/terms"
	"github.com/foreshore-go/foreshore/packet"
)

const (
	// A trait is a field, a prefix length or payload offset, and a value, packed for counting.
	traitLen  = 2 + 16
	maxTraits = 96
	// Heavy hitters show in a part of the samples as well as in all of them.
	nominators = 384
)

var (
	prefixLengths = map[terms.Field][2][]uint8{
		terms.Src: {{8, 16, 20, 24, 32}, {16, 32, 48, 64, 128}},
		terms.Dst: {{0, 16, 24, 32}, {0, 48, 64, 128}},
	}
	rangedFields = [...]terms.Field{terms.Length, terms.SrcPort, terms.DstPort, terms.TTL, terms.Window}
)

func newHeavyHitters(seed uint64) (*countmin.TopK, error) {
	return countmin.NewTopK(countmin.TopKOptions{K: maxTraits, MaxKeyBytes: traitLen, MemoryBytes: 32 << 10, Seed: seed})
}

// nominate fills s.nominees with the terms worth combining: frequent values and prefixes,
// dense ranges, and exceptions for where the visitors go.
func (s *scene) nominate(minRate float64) {
	s.nominees = s.nominees[:0]
	s.heavy.Reset()
	stride := len(s.suspects.keys)/nominators + 1
	for field := range terms.Fields {
		s.countTraits(field, s.suspects.keys, stride, 1)
	}
	s.items = s.heavy.AppendTop(s.items[:0])
	enough := max(minRate/s.suspects.each, minEvidence) / float64(stride) / 2
	for _, item := range s.items {
		if float64(item.Count) >= enough {
			field, value := decodeTrait(item.Key)
			s.nominees = append(s.nominees, terms.Is(field, value))
		}
	}
	s.nominees = append(s.nominees, anyFragment())
	for _, field := range rangedFields {
		for _, dense := range s.denseRanges(field, nil, 1.0/unsparedCost, 2) {
			s.nominees = append(s.nominees, terms.Is(field, dense))
		}
	}
	s.nominateException(terms.DstPort)
	s.nominateException(terms.Dst)
}

func anyFragment() terms.Term {
	return terms.Is(terms.Fragment, terms.Exactly(uint64(packet.FirstFragment)), terms.Exactly(uint64(packet.LaterFragment)))
}

// nominateException nominates "none of the field's values that visitors use".
func (s *scene) nominateException(field terms.Field) {
	const stride, scale, maxExceptions = 8, 1 << 20, 8
	s.heavy.Reset()
	for k := range kinds {
		share := stride * s.normal[k].each / max(s.normal.rate(), 1)
		s.countTraits(field, s.normal[k].keys, stride, uint64(share*scale))
	}
	var used []terms.Value
	s.items = s.heavy.AppendTop(s.items[:0])
	for _, item := range s.items {
		_, value := decodeTrait(item.Key)
		if item.Count >= scale/100 && len(used) < maxExceptions && (!field.IsAddress() || value.Prefix.IsSingleIP()) {
			used = append(used, value)
		}
	}
	if field == terms.DstPort && used != nil { // a small sample may lack these, and then a range would win
		for _, port := range webPorts {
			used = append(used, terms.Exactly(port))
		}
	}
	if used != nil {
		s.nominees = append(s.nominees, terms.IsNot(field, used...))
	}
}

func (s *scene) countTraits(field terms.Field, keys []key, stride int, weight uint64) {
	lane, needs, lengths := field.Lane(), field.Needs(), prefixLengths[field]
	trait := [traitLen]byte{byte(field)}
	count := func(detail uint8, high, low uint64, size int) {
		trait[1] = detail
		binary.BigEndian.PutUint64(trait[2:], high)
		binary.BigEndian.PutUint64(trait[10:], low)
		s.heavy.Add(trait[:2+size], weight)
	}
	for i := 0; i < len(keys); i += stride {
		switch k := &keys[i]; {
		case !k.Has(needs):
		case field.IsAddress():
			family, size := 0, 4
			if k.Has(headerkey.IsIPv6) {
				family, size = 1, 16
			}
			for _, bits := range lengths[family] {
				highMask, lowMask := headerkey.PrefixMask(int(bits))
				count(bits, k[lane.Word]&highMask, k[lane.Word+1]&lowMask, size)
			}
		case field == terms.Payload:
			for offset := uint8(0); uint64(offset)+2 <= headerkey.PayloadLen.Get(k); offset += 2 {
				count(offset, k[headerkey.Payload]&(0xffff<<(8*offset)), 0, 8)
			}
		case field == terms.TCPFlags:
			count(0, lane.Get(k)&terms.ClassicFlags, 0, 8)
		default:
			count(0, lane.Get(k), 0, 8)
		}
	}
}

func decodeTrait(trait []byte) (terms.Field, terms.Value) {
	field, detail, value := terms.Field(trait[0]), trait[1], trait[2:]
	if field.IsAddress() {
		addr, _ := netip.AddrFromSlice(value) // it has 4 or 16 bytes
		return field, terms.Value{Prefix: netip.PrefixFrom(addr, int(detail))}
	}
	n := binary.BigEndian.Uint64(value)
	switch field {
	case terms.Payload:
		return field, terms.Value{Bits: n, Mask: 0xffff << (8 * detail), Bytes: detail + 2}
	case terms.TCPFlags:
		return field, flags(packet.TCPFlags(n))
	}
	return field, terms.Exactly(n)
}
