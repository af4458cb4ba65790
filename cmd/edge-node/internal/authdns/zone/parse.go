package zone

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/miekg/dns"
)

// The limits of one zone.
const (
	MaxFileSize = 64 << 20
	MaxRecords  = 2_000_000
	// A long $ORIGIN or deep names make a zone far larger than its file.
	maxNames, maxTableSize = 4_000_000, 256 << 20
)

const defaultTTL = 3600

// Error is the first fault in a file.
type Error struct {
	Line    int
	Message string
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Message) }

func faultAt(line int, format string, args ...any) error {
	return &Error{line, fmt.Sprintf(format, args...)}
}

// Parse reads a zone file (RFC 1035, section 5) as untrusted. A fault in the text is an *Error.
func Parse(name, text string) (*Zone, error) {
	origin, err := ParseName(name)
	if err != nil {
		return nil, err
	}
	text = strings.TrimPrefix(text, "\ufeff")
	starts, err := recordLines(text)
	if err != nil {
		return nil, err
	}
	// miekg/dns takes a last line without its newline for a record of a dynamic update.
	parser := dns.NewZoneParser(strings.NewReader(text+"\n\n"), origin.String(), "")
	parser.SetDefaultTTL(defaultTTL)
	b, room := newBuilder(origin, nil, len(starts)), make([]byte, dns.MaxMsgSize)
	line := func() int {
		if len(starts) == 0 {
			return strings.Count(strings.TrimRight(text, "\n"), "\n") + 1
		}
		return int(starts[0])
	}
	for rr, ok := parser.Next(); ok; rr, ok = parser.Next() {
		if err := b.addRR(rr, room, line()); err != nil {
			return nil, &Error{line(), err.Error()}
		}
		starts = starts[min(1, len(starts)):]
	}
	if err := parser.Err(); err != nil {
		return nil, explain(err, line())
	}
	if err := b.checkRedirects(); err != nil {
		return nil, err
	}
	z := &Zone{origin: origin}
	if z.file, err = b.finish(); err != nil {
		return nil, err
	}
	z.apex = z.file.find(origin)
	for _, needed := range []uint16{dns.TypeSOA, dns.TypeNS} {
		if z.apex.Set(needed) == nil {
			return nil, faultAt(1, "the zone needs an %v record for %v, which may be written as @", dns.Type(needed), origin)
		}
	}
	return z, nil
}

var parserMessage = regexp.MustCompile(`(?s)^dns: (.*) at line: (\d+):\d+$`)

// explain gives the line of the record, or of a directive before it.
func explain(err error, line int) error {
	parts := parserMessage.FindStringSubmatch(err.Error())
	if parts == nil {
		return faultAt(line, "%.200q", err)
	}
	if at, _ := strconv.Atoi(parts[2]); at > 0 {
		line = min(line, at)
	}
	return faultAt(line, "%.200s", strings.Replace(parts[1], "not a TTL", "not a TTL, a class or a type", 1))
}

func (b *builder) addRR(rr dns.RR, room []byte, line int) error {
	header := rr.Header()
	if header.Name == "" {
		return errors.New("the first record needs a name at the very start of its line")
	}
	end, err := dns.PackRR(rr, room, 0, nil, false)
	if err != nil {
		return fmt.Errorf("bad %v record: %.200s", dns.Type(header.Rrtype), strings.TrimPrefix(err.Error(), "dns: "))
	}
	owner, _ := CutName(room[:end])
	if owner == nil {
		return fmt.Errorf("the name is over %d bytes long", MaxName)
	}
	Lower(owner)
	data := room[end-int(header.Rdlength) : end]
	if err := b.check(owner, header); err != nil {
		return err
	}
	if !lowerNames(header.Rrtype, data) {
		return fmt.Errorf("the data of the %v record is incomplete, or has a name that is too long", dns.Type(header.Rrtype))
	}
	if b.add(owner, header.Rrtype, header.Ttl, data, line); len(b.names) > maxNames || b.size > maxTableSize {
		return fmt.Errorf("the zone has over %d names, or takes over %d MiB", maxNames, maxTableSize>>20)
	}
	return nil
}

func (b *builder) check(owner Name, h *dns.RR_Header) error {
	switch t := h.Rrtype; {
	case !owner.IsWithin(b.origin):
		return fmt.Errorf("%v is outside the zone %v", owner, b.origin)
	case h.Class != dns.ClassINET:
		return fmt.Errorf("the class is %v, and only IN is served", dns.Class(h.Class))
	case h.Ttl > math.MaxInt32:
		return fmt.Errorf("the TTL is over %d", math.MaxInt32)
	case IsMeta(t):
		return fmt.Errorf("%v is not a type that a zone can hold", dns.Type(t))
	case t == dns.TypeRRSIG || t == dns.TypeNSEC || t == dns.TypeNSEC3:
		return fmt.Errorf("%v belongs to a signed zone, and DNSSEC is not supported: give the unsigned file", dns.Type(t))
	case t == dns.TypeSOA && !bytes.Equal(owner, b.origin):
		return fmt.Errorf("the SOA record is for %v, but the zone is %v", owner, b.origin)
	case (t == dns.TypeNS || t == dns.TypeDNAME) && bytes.HasPrefix(owner, []byte(wildcardLabel)):
		return fmt.Errorf("a wildcard cannot have a record of type %v", dns.Type(t))
	}
	return nil
}

// checkRedirects refuses a record below a DNAME, which no query could reach (RFC 6672, section 2.4).
func (b *builder) checkRedirects() error {
	lines := map[string]uint32{}
	for _, r := range b.records {
		if r.rrtype == dns.TypeDNAME {
			lines[b.names[r.owner]] = r.line
		}
	}
	if len(lines) == 0 {
		return nil
	}
	for _, r := range b.records {
		owner := Name(b.names[r.owner])
		for above := owner.Parent(); len(above) >= len(b.origin); above = above.Parent() {
			if line, ok := lines[string(above)]; ok {
				return faultAt(int(r.line), "%v is below the DNAME of %v on line %d, so it would never be served: remove one of them", owner, above, line)
			}
		}
	}
	return nil
}

// IsMeta reports whether a type is one that no data has (RFC 6895, section 3.1).
func IsMeta(rrtype uint16) bool {
	return rrtype == dns.TypeNone || rrtype == dns.TypeOPT || rrtype >= 128 && rrtype <= dns.TypeANY
}

// lowerNames reports whether the data has the shape that answers rely on.
func lowerNames(rrtype uint16, data []byte) bool {
	offset, count := NamesIn(rrtype)
	if _, isKnown := dns.TypeToRR[rrtype]; len(data) <= offset {
		return !isKnown
	}
	rest := data[offset:]
	for range count {
		var name Name
		if name, rest = CutName(rest); name == nil {
			return false
		}
		Lower(name)
	}
	return count == 0 || len(rest) == 20*(count-1) // only SOA has two names, and five numbers after them
}
