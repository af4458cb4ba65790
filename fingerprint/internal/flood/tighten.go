package flood

import (
	"net/netip"
	"slices"

	"github.com/foreshore-go/foreshore/internal/headerkey"
	"github.com/foreshore-go/foreshore/internal/terms"
	"github.com/foreshore-go/foreshore/packet"
)

// tightener narrows a rule around the flood that it covers. The baseline is only a sample, so
// a rule that is clean against it should still say no more than it must.
type tightener struct {
	*scene
	rule rule
	// needed is how many of scene.matched the rule must go on matching.
	needed int
}

// tighten returns r narrowed. Terms that a flood can change at no cost, such as its TTL, are
// added only while the rule hits more than negligible of normal traffic.
func (s *scene) tighten(r rule, negligible float64) rule {
	t := tightener{scene: s, rule: r}
	t.refitRanges()
	s.matched = t.rule.appendMatches(s.matched[:0], s.suspects.keys)
	if len(s.matched) == 0 {
		return r
	}
	t.leaveQueriesOut()
	visitors := s.normal.unsparedRate(s.normal.hits(t.rule)) / s.suspects.each
	t.needed = len(s.matched) - int(min(0.003*float64(len(s.matched))+2*visitors, float64(len(s.matched))/10))

	for _, field := range []terms.Field{terms.Protocol, terms.TCPFlags, terms.ICMPType, terms.Length, terms.SrcPort, terms.DstPort} {
		t.try(t.exact(field))
	}
	if t.rule.plain(terms.Fragment) == nil {
		t.try(anyFragment())
	}
	if src := t.commonPrefix(terms.Src); isNarrow(src) {
		t.try(src)
	}
	if dst := t.commonPrefix(terms.Dst); dst.Values[0].Prefix.Bits() >= 16 && s.isRare(dst) {
		t.try(dst)
	}
	if t.rule.plain(terms.Payload) != nil && !t.rule.isHandshake() {
		t.try(t.commonPayload())
	}
	if !t.rule.isHandshake() {
		t.leaveServicesOpen()
	}
	t.avoidVisitors(negligible)
	return t.rule
}

// leaveQueriesOut keeps a flood at one port apart from a few DNS queries that look somewhat like it.
// They may be of visitors who came too lately for the baseline, and if not, the search goes on with them.
func (t *tightener) leaveQueriesOut() {
	narrower, all := t.rule.with(t.exact(terms.DstPort)), len(t.matched)
	queries := rule{isProtocol(packet.UDP), terms.Is(terms.DstPort, terms.Exactly(dnsPort))}.count(t.matched)
	if kept := narrower.count(t.matched); queries > 0 && 4*kept >= 3*all && 10*queries >= 9*(all-kept) && !narrower.allows(terms.DstPort, dnsPort) {
		t.rule = narrower
		t.matched = narrower.appendMatches(t.matched[:0], t.suspects.keys)
	}
}

// try adopts a term if the rule still covers the flood with it.
func (t *tightener) try(term terms.Term) { t.tryRule(t.rule.with(term)) }

func (t *tightener) tryRule(r rule) {
	if r.count(t.matched) >= t.needed {
		t.rule = r
	}
}

// refitRanges redraws each range given the other terms, with a margin for what the sample missed.
func (t *tightener) refitRanges() {
	for _, field := range rangedFields {
		term := t.rule.plain(field)
		if term == nil || term.Values[0].Lo == term.Values[0].Hi {
			continue
		}
		others := t.rule.without(func(other terms.Term) bool { return other.Field == field && !other.Negated })
		for _, dense := range t.denseRanges(field, others, 1, 1) {
			t.rule = others.with(terms.Is(field, dense))
			margin := 8 * (dense.Hi - dense.Lo) / uint64(max(t.rule.count(t.suspects.keys), 1))
			wider := terms.Value{Lo: dense.Lo - min(margin, dense.Lo), Hi: min(dense.Hi+margin, field.Lane().Max())}
			if padded := others.with(terms.Is(field, wider)); t.loss(padded) <= t.loss(t.rule)+t.gain*8 {
				t.rule = padded
			}
		}
	}
}

// leaveServicesOpen keeps a broad rule off the ports and handshakes that a first visitor would need.
func (t *tightener) leaveServicesOpen() {
	if !t.rule.canMeetConnections() || t.rule.hasOneSource() {
		return
	}
	isPrecise := func(term terms.Term) bool { return term.Values[0].Lo == term.Values[0].Hi && t.isTelling(term) }
	if !slices.ContainsFunc(t.rule, isPrecise) {
		var open []terms.Value
		for _, port := range webPorts {
			if t.rule.allows(terms.DstPort, port) {
				open = append(open, terms.Exactly(port))
			}
		}
		if open != nil {
			t.tryRule(t.rule.excluding(terms.DstPort, open...))
		}
	}
	if !t.rule.allows(terms.Protocol, uint64(packet.UDP)) && t.rule.allows(terms.TCPFlags, uint64(packet.SYN)) {
		t.tryRule(t.rule.excluding(terms.TCPFlags, flags(packet.SYN)))
	}
}

func (t *tightener) avoidVisitors(negligible float64) {
	extras := []terms.Term{t.exact(terms.Window), t.commonPrefix(terms.Dst), t.exact(terms.TTL)}
	if !t.rule.isHandshake() {
		extras = slices.Insert(extras, 0, t.commonPayload())
	}
	for _, extra := range extras {
		if t.normal.share(t.normal.hits(t.rule)) <= negligible {
			return
		}
		if narrower := t.rule.with(extra); t.loss(narrower) < t.loss(t.rule)*0.75 {
			t.tryRule(narrower)
		}
	}
}

// exact returns the term for the field's commonest value.
func (t *tightener) exact(field terms.Field) terms.Term {
	lane := field.Lane()
	if field == terms.TCPFlags {
		return terms.Is(field, flags(packet.TCPFlags(majority(t.matched, func(k *key) uint64 { return lane.Get(k) & terms.ClassicFlags }))))
	}
	return terms.Is(field, terms.Exactly(majority(t.matched, lane.Get)))
}

// commonPrefix returns the longest prefix that holds the flood's addresses, which may be a whole family.
func (t *tightener) commonPrefix(field terms.Field) terms.Term {
	var longest terms.Term
	// Of three samples, one is surely the flood's.
	for _, i := range []int{0, len(t.matched) / 2, len(t.matched) - 1} {
		addr := t.matched[i].Addr(field.Lane().Word)
		at := func(bits int) terms.Term {
			return terms.Is(field, terms.Value{Prefix: netip.PrefixFrom(addr, bits).Masked()})
		}
		lo, hi := 0, addr.BitLen()
		for lo < hi {
			if middle := (lo + hi + 1) / 2; (rule{at(middle)}).count(t.matched) >= t.needed {
				lo = middle
			} else {
				hi = middle - 1
			}
		}
		if longest.Values == nil || lo > longest.Values[0].Prefix.Bits() {
			longest = at(lo)
		}
	}
	return longest
}

// commonPayload returns the pattern of the leading bytes that the flood never varies.
func (t *tightener) commonPayload() terms.Term {
	pattern := terms.Value{Bytes: 1}
	for i := range uint8(8) {
		mask := uint64(0xff) << (8 * i)
		bits := majority(t.matched, func(k *key) uint64 { return k[headerkey.Payload] & mask })
		longer := terms.Value{Bits: pattern.Bits | bits, Mask: pattern.Mask | mask, Bytes: i + 1}
		if (rule{terms.Is(terms.Payload, longer)}).count(t.matched) >= t.needed {
			pattern = longer
		}
	}
	if old := t.rule.plain(terms.Payload); old != nil && old.Values[0].Mask&^pattern.Mask != 0 {
		return *old
	}
	return terms.Is(terms.Payload, pattern)
}

// majority returns the value that more than half the keys have, if there is one.
func majority(keys []key, of func(*key) uint64) (leader uint64) {
	lead := 0
	for i := range keys {
		switch value := of(&keys[i]); {
		case lead == 0:
			leader, lead = value, 1
		case value == leader:
			lead++
		default:
			lead--
		}
	}
	return leader
}
