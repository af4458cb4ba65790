package expr

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/foreshore-go/foreshore/regex"
	"github.com/foreshore-go/foreshore/waf/internal/pattern"
	"github.com/foreshore-go/foreshore/waf/internal/text"
)

type test func(*State, *value) bool

// orderings maps each operator to the results of a three-way comparison that satisfy it.
var orderings = map[string][3]bool{
	"eq": {false, true, false}, "==": {false, true, false}, "ne": {true, false, true}, "!=": {true, false, true},
	"lt": {true, false, false}, "<": {true, false, false}, "le": {true, true, false}, "<=": {true, true, false},
	"gt": {false, false, true}, ">": {false, false, true}, "ge": {false, true, true}, ">=": {false, true, true},
}

func isOperator(t token) bool {
	_, ordering := orderings[t.text]
	return ordering && t.is(t.text) || t.is("contains", "matches", "~", "wildcard", "strict", "in", "&", "bitwise_and")
}

func (p *parser) comparison() *node {
	start, left := p.peek(), p.operand()
	operator := p.peek()
	if !isOperator(operator) {
		switch {
		case left == nil || left.kind == boolKind && left.field == nil:
			return left
		case left.kind == boolKind:
			return p.apply(left, func(_ *State, v *value) bool { return v.number != 0 }, false)
		}
		return p.abort(operator, "expected an operator such as eq, contains or in after %.60s, not %s", left.name, operator)
	}
	if p.next(); operator.is("strict") {
		p.expect("wildcard")
	}
	if left != nil && (left.shape == array || left.shape == mapping) {
		left = p.fail(start.at, "%s is %s: compare one element, as with [0], or use any(…[*] …)", left.name, left.describe())
	}
	if operator.is("in") {
		return p.membership(left)
	}
	right := p.next()
	switch {
	case left == nil:
		return nil
	case operator.is("contains", "matches", "~", "wildcard", "strict"):
		if left.kind != stringKind {
			return p.fail(operator.at, "%s needs a string, and %s is %s", operator.text, left.name, left.kind)
		}
		return p.search(left, operator, right)
	}
	if literal := p.literal(right, left.kind); literal != nil {
		return p.ordering(left, operator, *literal.literal)
	}
	return nil
}

func (p *parser) ordering(left *node, operator token, right value) *node {
	if operator.is("&", "bitwise_and") {
		if left.kind != intKind {
			return p.fail(operator.at, "%s needs a number, and %s is %s", operator.text, left.name, left.kind)
		}
		return p.apply(left, func(_ *State, v *value) bool { return v.number&right.number != 0 }, false)
	}
	right.text = left.spell(right.text)
	satisfies := orderings[operator.text]
	return p.apply(left, func(_ *State, v *value) bool {
		switch left.kind {
		case stringKind:
			return satisfies[1+strings.Compare(v.text, right.text)]
		case ipKind:
			return satisfies[1+v.addr.Compare(right.addr)]
		}
		return satisfies[1+cmp.Compare(v.number, right.number)]
	}, operator.is("ne", "!="))
}

// apply makes the condition that a test holds for an operand, or one for each of its elements.
func (p *parser) apply(operand *node, holds test, ifMissing bool) *node {
	observe := func(s *State, v *value, held bool) bool {
		if operand.field != nil && (held || !s.witness.held) {
			s.witness = witness{operand, *v, held}
		}
		return held
	}
	if operand.shape == each {
		return &node{kind: boolKind, shape: each, eval: func(s *State) []value {
			values := operand.eval(s)
			return s.conditions(len(values), func(i int) bool { return observe(s, &values[i], holds(s, &values[i])) })
		}}
	}
	return &node{kind: boolKind, eval: func(s *State) []value {
		s.tx.Spend(comparisonCost)
		if values := operand.eval(s); len(values) > 0 {
			return truth(observe(s, &values[0], holds(s, &values[0])))
		}
		return truth(observe(s, &value{}, ifMissing))
	}}
}

const comparisonCost = 8

func (p *parser) search(left *node, operator, right token) *node {
	source := right.text // a pattern keeps its escapes
	if !operator.is("matches", "~") || right.kind != quoted {
		literal := p.literal(right, stringKind)
		if literal == nil {
			return nil
		}
		source = literal.literal.text
	}
	if operator.is("contains") {
		source = left.spell(source)
		return p.apply(left, func(s *State, v *value) bool {
			return s.tx.Spend(len(v.text)) && strings.Contains(v.text, source)
		}, false)
	}
	var err error
	if operator.is("wildcard", "strict") {
		if source, err = wildcardPattern(source, operator.is("strict")); err != nil {
			return p.fail(right.at, "%v", err)
		}
	}
	re, err := pattern.Compile(source, true)
	if fault := new(regex.Error); errors.As(err, &fault) {
		return p.fail(right.at+min(fault.Offset, len(right.text)), "%s", fault.Reason)
	} else if err != nil {
		return p.fail(right.at, "%v", err)
	}
	if p.scans[left] == nil {
		p.scans[left] = &sharedScan{operand: left}
	}
	scan := p.scans[left]
	id := scan.add(source)
	matches := p.apply(left, func(s *State, v *value) bool {
		matched, _ := re.MatchBudget(text.Bytes(v.text), &s.tx.Budget) // the caller looks at the budget
		return matched
	}, false)
	return &node{kind: boolKind, shape: matches.shape, eval: func(s *State) []value {
		switch {
		case scan.allows(s, id):
			return matches.eval(s)
		case matches.shape == each:
			return s.conditions(len(left.eval(s)), func(int) bool { return false })
		}
		return truth(false)
	}}
}

// wildcardPattern returns the regular expression for a wildcard, in which * stands for any bytes.
func wildcardPattern(wildcard string, strict bool) (string, error) {
	out := []byte(`(?s)\A`)
	for i := 0; i < len(wildcard); i++ {
		c := wildcard[i]
		switch {
		case strings.HasPrefix(wildcard[i:], "**"):
			return "", errors.New("a wildcard cannot have two stars in a row")
		case c == '*':
			out = append(out, ".*"...)
			continue
		case c == '\\':
			if i++; i == len(wildcard) || wildcard[i] != '*' && wildcard[i] != '\\' {
				return "", errors.New(`in a wildcard, a backslash must precede * or another backslash`)
			}
			c = wildcard[i]
		}
		if strict || caseBit(c) == 0 {
			out = fmt.Appendf(out, `\x%02x`, c)
		} else {
			out = append(out, '[', c, c^caseBit(c), ']')
		}
	}
	return string(out) + `\z`, nil
}

// minShared is how many patterns an operand needs before one scan for all beats a scan for each.
const minShared = 8

// sharedScan rules out at once most of the patterns that are matched against one operand.
type sharedScan struct {
	operand  *node
	patterns []string
	shared   *pattern.Shared
	slot     int
}

func (scan *sharedScan) add(source string) (id int) {
	scan.patterns = append(scan.patterns, source)
	return len(scan.patterns) - 1
}

func (scan *sharedScan) build(c *Compiler) {
	if len(scan.patterns) >= minShared {
		// Patterns too large for a set still run one by one.
		if shared, err := pattern.NewShared(scan.patterns, true); err == nil {
			scan.shared, scan.slot, c.slots = shared, c.slots, c.slots+1
		}
	}
}

// allows reports whether a pattern may match the operand or one of its elements.
func (scan *sharedScan) allows(s *State, id int) bool {
	return scan.shared == nil || s.remember(scan.slot, scan.run)[id/64].number>>(id%64)&1 != 0
}

// run returns a bit for each pattern.
func (scan *sharedScan) run(s *State) []value {
	values, start := scan.operand.eval(s), len(s.values)
	s.values = append(s.values, make([]value, (len(scan.patterns)+63)/64)...)
	for i := 0; i < len(values) && s.tx.Spend(valueCost); i++ {
		var finished bool
		if s.ids, finished = scan.shared.AppendMatches(s.ids[:0], values[i].text, nil, &s.tx.Budget); !finished {
			for word := start; word < len(s.values); word++ {
				s.values[word].number = -1
			}
			break
		}
		for _, id := range s.ids {
			s.values[start+id/64].number |= 1 << (id % 64)
		}
	}
	return s.values[start:]
}
