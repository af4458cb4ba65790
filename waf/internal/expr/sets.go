package expr

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/foreshore-go/foreshore/waf/internal/spans"
)

const maxItems = 1_000_000

// set holds strings, or sorted ranges of numbers or addresses that do not overlap.
type set struct {
	strings   map[string]struct{}
	numbers   []spans.Span[int64]
	addresses []spans.Span[netip.Addr]
}

func (s *set) add(k kind, item string) (err error) {
	switch k {
	case stringKind:
		if s.strings == nil {
			s.strings = map[string]struct{}{}
		}
		s.strings[item] = struct{}{}
	case ipKind:
		if strings.Contains(item, "/") {
			return s.addPrefix(strings.TrimSpace(item))
		}
		if s.addresses, err = appendSpan(s.addresses, item, parseAddress, netip.Addr.Compare); err == nil {
			if added := s.addresses[len(s.addresses)-1]; added.First.Is4() != added.Last.Is4() {
				return fmt.Errorf("%.100q runs from IPv4 to IPv6", item)
			}
		}
	default:
		s.numbers, err = appendSpan(s.numbers, item, parseNumber, cmp.Compare)
	}
	return err
}

func (s *set) addPrefix(item string) error {
	prefix, err := netip.ParsePrefix(item)
	if err != nil {
		return fmt.Errorf("%.100q is not a CIDR prefix", item)
	}
	if prefix != prefix.Masked() {
		return fmt.Errorf("%q has bits set beyond its length: did you mean %s?", item, prefix.Masked())
	}
	s.addresses = append(s.addresses, spans.OfPrefix(prefix))
	return nil
}

func appendSpan[T any](list []spans.Span[T], item string, parse func(string) (T, error), compare func(T, T) int) ([]spans.Span[T], error) {
	from, to, isRange := strings.Cut(strings.TrimSpace(item), "..")
	if !isRange {
		to = from
	}
	first, err1 := parse(from)
	last, err2 := parse(to)
	if err := cmp.Or(err1, err2); err != nil {
		return list, err
	}
	if compare(first, last) > 0 {
		return list, fmt.Errorf("the range %.100q ends before it starts", item)
	}
	return append(list, spans.Span[T]{First: first, Last: last}), nil
}

func parseNumber(s string) (int64, error) {
	n, err := strconv.ParseInt(s, 0, 64)
	if err != nil {
		return 0, fmt.Errorf("%.100q is not a whole number", s)
	}
	return n, nil
}

func parseAddress(s string) (netip.Addr, error) {
	addr, err := netip.ParseAddr(s)
	if err == nil && addr.Zone() == "" {
		return addr.Unmap(), nil
	}
	if strings.Contains(s, "/") {
		return addr, fmt.Errorf("%.100q is not one address: test for a prefix with in {…}", s)
	}
	return addr, fmt.Errorf("%.100q is not an IP address", s)
}

func (s *set) seal() {
	s.numbers, s.addresses = spans.Merge(s.numbers, cmp.Compare), spans.Merge(s.addresses, netip.Addr.Compare)
}

func (s *set) test(k kind) test {
	switch k {
	case stringKind:
		return func(state *State, v *value) bool {
			state.tx.Spend(len(v.text) / 8)
			_, found := s.strings[v.text]
			return found
		}
	case ipKind:
		return func(_ *State, v *value) bool { return spans.Cover(s.addresses, v.addr, netip.Addr.Compare) }
	}
	return func(_ *State, v *value) bool { return spans.Cover(s.numbers, v.number, cmp.Compare) }
}

// List is a named set, which is parsed once for each kind of operand that it meets.
type List struct {
	Name        string
	as          [ipKind + 1]func() (*set, error)
	inLowerCase func() (*set, error)
}

// NewList copies items.
func NewList(name string, items []string) *List {
	l, items := &List{Name: name}, slices.Clone(items)
	parsed := func(k kind, spell func(string) string) func() (*set, error) {
		return sync.OnceValues(func() (*set, error) {
			if len(items) > maxItems {
				return nil, fmt.Errorf("it has %d items, and the limit is %d", len(items), maxItems)
			}
			s := &set{}
			for i, item := range items {
				if err := s.add(k, spell(item)); err != nil {
					return nil, fmt.Errorf("item %d: %w", i+1, err)
				}
			}
			s.seal()
			return s, nil
		})
	}
	for k := range l.as {
		l.as[k] = parsed(kind(k), func(item string) string { return item })
	}
	l.inLowerCase = parsed(stringKind, lowerCase)
	return l
}

// membership parses what follows "in".
func (p *parser) membership(left *node) *node {
	t := p.next()
	if left != nil && left.kind == boolKind {
		left = p.fail(t.at, "a condition cannot be in a set")
	}
	var s *set
	if name, named := strings.CutPrefix(t.text, "$"); named && t.kind == word {
		s = p.namedSet(left, name, t.at)
	} else if t.is("{") {
		s = p.inlineSet(left)
	} else {
		return p.abort(t, "expected a set in braces or a $list, not %s", t)
	}
	if left == nil || s == nil {
		return nil
	}
	return p.apply(left, s.test(left.kind), false)
}

func (p *parser) namedSet(left *node, name string, at int) *set {
	list := p.lists[name]
	if list == nil {
		p.fail(at, "unknown list $%.60s%s", name, suggestion(name, p.lists))
	}
	if list == nil || left == nil {
		return nil
	}
	parsed := list.as[left.kind]
	if left.isLowerCase() {
		parsed = list.inLowerCase
	}
	s, err := parsed()
	if err != nil {
		p.fail(at, "list $%s: %v", name, err)
	}
	return s
}

func (p *parser) inlineSet(left *node) *set {
	s := &set{}
	for !p.accept("}") {
		switch t := p.next(); {
		case t.kind == end || t.kind == symbol:
			p.abort(t, `expected a value or "}", not %s: only spaces separate the values of a set`, t)
			return nil
		case left == nil:
		case left.kind == stringKind || t.kind != word:
			if item := p.literal(t, left.kind); item != nil {
				_ = s.add(stringKind, left.spell(item.literal.text)) // any string will do
			}
		default:
			if err := s.add(left.kind, t.text); err != nil {
				p.fail(t.at, "%v", err)
			}
		}
	}
	s.seal()
	return s
}
