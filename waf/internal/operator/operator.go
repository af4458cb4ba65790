// Package operator holds the tests of SecLang rules: @rx, @pm, @detectSQLi and the rest.
package operator

import (
	"errors"
	"fmt"
	"math"
	"net/netip"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/foreshore-go/foreshore/waf/internal/message"
	"github.com/foreshore-go/foreshore/waf/internal/spans"
)

// Input is what an operator works with. It is reused.
type Input struct {
	*message.Message
	// Argument is the operator's own, with its macros expanded.
	Argument string
	// Groups gets what a match captured, if Capture is set.
	Groups  []string
	Capture bool
	bounds  []int
}

func (in *Input) capture(group string) {
	if in.Capture {
		in.Groups = append(in.Groups, group)
	}
}

// Operator is immutable, and safe for concurrent use.
type Operator struct {
	// Match charges its work to the message. The result means nothing once the budget is spent.
	Match func(in *Input, value string) bool
	// Expands is whether Match reads Input.Argument.
	Expands bool
	// NeedsLookup is whether it asks the host about the visitor.
	NeedsLookup bool
	// Pattern is set for @rx, and Phrases for @pm.
	Pattern *Pattern
	Phrases *Phrases
}

// ErrUnknown means that there is no such operator.
var ErrUnknown = errors.New("unknown operator")

var comparisons = map[string]func(value, argument string) bool{
	"streq":        func(value, argument string) bool { return value == argument },
	"beginswith":   strings.HasPrefix,
	"endswith":     strings.HasSuffix,
	"contains":     strings.Contains,
	"strmatch":     strings.Contains,
	"containsword": containsWord,
	"within":       func(value, argument string) bool { return strings.Contains(argument, value) },
	"eq":           func(value, argument string) bool { return Number(value) == Number(argument) },
	"lt":           func(value, argument string) bool { return Number(value) < Number(argument) },
	"le":           func(value, argument string) bool { return Number(value) <= Number(argument) },
	"gt":           func(value, argument string) bool { return Number(value) > Number(argument) },
	"ge":           func(value, argument string) bool { return Number(value) >= Number(argument) },
}

var withoutArgument = map[string]func(*Input, string) bool{
	"unconditionalmatch":   func(*Input, string) bool { return true },
	"nomatch":              func(*Input, string) bool { return false },
	"detectsqli":           detectSQLi,
	"detectxss":            detectXSS,
	"validateurlencoding":  func(in *Input, value string) bool { return in.Spend(len(value)) && hasBadEscape(value) },
	"validateutf8encoding": func(in *Input, value string) bool { return in.Spend(len(value)) && !utf8.ValidString(value) },
	"geolookup":            func(in *Input, _ string) bool { return in.Geo().Country != "" },
}

// New returns an operator. readList gives the entries of a data file.
func New(name, argument string, readList func(file string) ([]string, error)) (*Operator, error) {
	name = strings.ToLower(name)
	if match := withoutArgument[name]; match != nil {
		if argument != "" {
			return nil, errors.New("this operator takes no argument")
		}
		return &Operator{Match: match, NeedsLookup: name == "geolookup"}, nil
	}
	if compare := comparisons[name]; compare != nil {
		if _, err := strconv.ParseInt(argument, 10, 64); err != nil && len(name) == 2 && !strings.Contains(argument, "%{") {
			return nil, fmt.Errorf("%.60q is not a whole number", argument)
		}
		return &Operator{Expands: true, Match: func(in *Input, value string) bool {
			return in.Spend(len(value)+len(in.Argument)) && compare(value, in.Argument)
		}}, nil
	}
	switch name {
	case "rx":
		return newPattern(argument)
	case "pm":
		return newPhrases(strings.Fields(argument))
	case "pmfromfile", "pmf":
		return fromFiles(argument, readList, newPhrases)
	case "ipmatch":
		return newNetworks(strings.Split(argument, ","))
	case "ipmatchfromfile", "ipmatchf":
		return fromFiles(argument, readList, newNetworks)
	case "validatebyterange":
		return newByteRange(argument)
	}
	return nil, ErrUnknown
}

func fromFiles(files string, readList func(string) ([]string, error), build func([]string) (*Operator, error)) (*Operator, error) {
	if files == "" {
		return nil, errors.New("this operator needs the name of a file")
	}
	var entries []string
	for file := range strings.FieldsSeq(files) {
		more, err := readList(file)
		if err != nil {
			return nil, err
		}
		entries = append(entries, more...)
	}
	return build(entries)
}

// Number reads the digits that s starts with, as ModSecurity does. It saturates at half the range of
// an int64, so that two results can be added.
func Number(s string) int64 {
	const most = math.MaxInt64 / 2
	var n int64
	sign := int64(1)
	if s != "" && (s[0] == '-' || s[0] == '+') {
		if s[0] == '-' {
			sign = -1
		}
		s = s[1:]
	}
	for i := 0; i < len(s) && s[i]-'0' < 10; i++ {
		if n >= most/10 {
			return sign * most
		}
		n = n*10 + int64(s[i]-'0')
	}
	return sign * n
}

func isWordByte(c byte) bool { return c|0x20-'a' < 26 || c-'0' < 10 || c == '_' }

// containsWord reports whether word stands in value with no letter, digit or underscore beside it.
func containsWord(value, word string) bool {
	for from := 0; from+len(word) <= len(value); from++ {
		at := strings.Index(value[from:], word)
		if at < 0 {
			return false
		}
		from += at
		if end := from + len(word); (from == 0 || !isWordByte(value[from-1])) && (end == len(value) || !isWordByte(value[end])) {
			return true
		}
		for from < len(value) && isWordByte(value[from]) {
			from++
		}
	}
	return false
}

func hasBadEscape(value string) bool {
	isHex := func(c byte) bool { return c-'0' < 10 || c|0x20-'a' < 6 }
	for {
		_, rest, found := strings.Cut(value, "%")
		if !found {
			return false
		}
		if len(rest) < 2 || !isHex(rest[0]) || !isHex(rest[1]) {
			return true
		}
		value = rest
	}
}

func newByteRange(ranges string) (*Operator, error) {
	var allowed [256]bool
	for item := range strings.SplitSeq(ranges, ",") {
		from, to, isRange := strings.Cut(strings.TrimSpace(item), "-")
		if !isRange {
			to = from
		}
		first, err1 := strconv.ParseUint(from, 10, 8)
		last, err2 := strconv.ParseUint(to, 10, 8)
		if err1 != nil || err2 != nil || first > last {
			return nil, fmt.Errorf("%.60q is not a byte from 0 to 255, or a range of them", item)
		}
		for c := first; c <= last; c++ {
			allowed[c] = true
		}
	}
	return &Operator{Match: func(in *Input, value string) bool {
		in.Spend(len(value))
		for i := range len(value) {
			if !allowed[value[i]] {
				return true
			}
		}
		return false
	}}, nil
}

func newNetworks(items []string) (*Operator, error) {
	var networks []spans.Span[netip.Addr]
	for _, item := range items {
		item = strings.TrimSpace(item)
		prefix, err := netip.ParsePrefix(item)
		if addr, addrErr := netip.ParseAddr(item); addrErr == nil {
			prefix, err = addr.Prefix(addr.BitLen())
		}
		if err != nil {
			return nil, fmt.Errorf("%.60q is not an IP address or a CIDR prefix", item)
		}
		networks = append(networks, spans.OfPrefix(prefix))
	}
	networks = spans.Merge(networks, netip.Addr.Compare)
	return &Operator{Match: func(in *Input, value string) bool {
		in.Spend(len(value))
		addr, err := netip.ParseAddr(value)
		return err == nil && spans.Cover(networks, addr.Unmap().WithZone(""), netip.Addr.Compare)
	}}, nil
}
