// Package expr compiles and evaluates expressions in the syntax of Cloudflare's rule language.
package expr

import (
	"net/netip"
	"strings"

	"github.com/foreshore-go/foreshore/waf/internal/engine"
	"github.com/foreshore-go/foreshore/waf/internal/message"
	"github.com/foreshore-go/foreshore/waf/internal/text"
)

type kind uint8

const (
	stringKind kind = iota
	intKind
	boolKind
	ipKind
)

func (k kind) String() string {
	return [...]string{"a string", "a number", "a condition", "an address"}[k]
}

type shape uint8

const (
	single  shape = iota // one value, or none if it is missing
	array                // which must be indexed or unpacked before it is compared
	each                 // an array unpacked by [*]: what is applied to it is applied to each element
	mapping              // of strings to arrays of strings
)

// value is of whichever kind its node says. A condition is the number 0 or 1.
type value struct {
	text   string
	number int64
	addr   netip.Addr
	// origin is the value of the request that this one was made from.
	origin *text.Pair
}

// node is a compiled part of an expression.
type node struct {
	kind  kind
	shape shape
	// name is the node's source in a standard form. Nodes of one name have one value.
	name string
	// field is where the node's values come from, if it reads the request.
	field *field
	// literal is set if the value is known when compiling.
	literal *value
	// eval returns values that stay unchanged until the request ends.
	eval func(*State) []value
}

// isLowerCase reports whether the node is a field that has lost its capitals, though rules may spell them.
func (n *node) isLowerCase() bool {
	switch n.name {
	case "http.host", "http.request.uri.path.extension", "http.request.body.mime", "http.request.headers.names[*]":
		return true
	}
	return false
}

// spell writes a text as the node's values are written, so that it can equal one.
func (n *node) spell(s string) string {
	if n.isLowerCase() {
		return lowerCase(s)
	}
	return s
}

func lowerCase(s string) string { return string(text.AppendLower(nil, s)) }

func (n *node) describe() string {
	switch n.shape {
	case array, each:
		return "an array"
	case mapping:
		return "a map"
	}
	return n.kind.String()
}

var truths = [2][]value{{{number: 0}}, {{number: 1}}}

func truth(b bool) []value {
	if b {
		return truths[1]
	}
	return truths[0]
}

func holds(values []value) bool { return len(values) > 0 && values[0].number != 0 }

// valueCost is the work of making or comparing a value, whatever its length. It also bounds their memory.
const valueCost = 64

// State is the evaluation of one request. It is reused.
type State struct {
	tx *engine.Tx
	// Simulated is whether the rule in hand cannot block.
	Simulated bool

	values     []value
	remembered []memory
	origins    []text.Pair
	ids        []int
	witness    witness
}

// memory is what a node or a shared scan gave, and the faults that it met.
type memory struct {
	known  bool
	faults message.Faults
	values []value
}

// witness is the comparison that explains a match: the last that held, or else the last.
type witness struct {
	operand *node
	value   value
	held    bool
}

// Begin prepares s for a request and the expressions of one compiler.
func (s *State) Begin(tx *engine.Tx, slots int) {
	s.tx, s.remembered = tx, append(s.remembered, make([]memory, slots)...)
}

// Reset lets go of the request.
func (s *State) Reset() {
	s.values, s.remembered = text.Recycle(s.values), text.Recycle(s.remembered)
	s.tx, s.origins, s.witness = nil, text.Recycle(s.origins), witness{}
}

func (s *State) one(v value) []value {
	s.values = append(s.values, v)
	return s.values[len(s.values)-1:]
}

func (s *State) remember(slot int, eval func(*State) []value) []value {
	m := &s.remembered[slot]
	if !m.known {
		earlier := s.tx.Faults
		s.tx.Faults = 0
		m.values = eval(s)
		m.known, m.faults = s.tx.Budget >= 0, s.tx.Faults // a later rule may have more budget
		s.tx.Faults = earlier
	}
	s.tx.Faults |= m.faults
	return m.values
}

// Expression is a compiled condition.
type Expression struct {
	root *node
	// UsesVisitor and UsesBot are whether it reads a field that the host supplies.
	UsesVisitor, UsesBot bool
}

// Match evaluates the expression. The result means nothing if the budget has run out.
func (e *Expression) Match(s *State) bool {
	s.witness = witness{}
	return holds(e.root.eval(s))
}

// Explain returns the field and the value that decided the last Match, fit for a log.
func (s *State) Explain() (field, shown string) {
	w := &s.witness
	if w.operand == nil {
		return "", ""
	}
	source := engine.Source{Collection: w.operand.field.collection, Whole: w.value.text}
	if origin := w.value.origin; origin != nil {
		source.Key, source.Whole, source.IsKey = origin.Key, origin.Value, w.operand.field.keys
		if source.IsKey {
			source.Whole = origin.Key
		}
	}
	secrets := s.tx.Secrets()
	switch w.operand.kind {
	case stringKind:
		shown = secrets.Show(source, w.value.text)
	case intKind:
		shown = secrets.Show(source, s.tx.Arena.Int(w.value.number))
	case ipKind:
		if w.value.addr.IsValid() {
			shown = w.value.addr.String()
		}
	}
	if w.value == (value{}) {
		shown = ""
	}
	return strings.Clone(w.operand.name), shown
}
