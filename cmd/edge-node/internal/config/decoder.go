package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/goccy/go-yaml/ast"
)

// maxValues bounds what aliases can expand to.
const maxValues = 1_000_000

// decoder walks the YAML tree and goes on after a fault, so that one run reports them all.
type decoder struct {
	dir       string
	read      fileReader
	readLarge func(path string, limit int) ([]byte, error) // nil means read
	anchors   map[string]ast.Node
	aliases   map[*ast.AliasNode]ast.Node
	visited   int
	listed    int // lines read from files of addresses and lists
	// workerBytes counts the scripts and tables read.
	workerBytes int64
	problems    []Problem
	firewalls

	compiler *Compiler
	// source is the site or the waf section in hand. It is being read if load is set, and otherwise made.
	source *Source
	load   Loader
	// These gather the bundle.
	blobs     Blobs
	blobBytes int
	byName    map[string]Hash
	// sitesOnly skips the node section, and nodeOnly the others.
	sitesOnly, nodeOnly bool
	// isServing lets a bad feature file pass.
	isServing bool
}

func newDecoder(compiler *Compiler) *decoder {
	return &decoder{
		compiler: compiler, blobs: Blobs{}, byName: map[string]Hash{},
		firewalls: firewalls{bySection: map[ast.Node]*WAF{}, sources: map[ast.Node]Hash{}, owasp: map[string]owaspSet{}},
	}
}

// value is a place in the file, and what messages call it.
type value struct {
	node ast.Node
	name string
}

// fields says how to read each key of a mapping.
type fields map[string]func(value)

func (v value) place() (line, column int) {
	node := v.node
	// A block mapping's own token is its first colon.
	if m, ok := node.(*ast.MappingNode); ok && !m.IsFlowStyle && len(m.Values) > 0 {
		node = m.Values[0].Key
	}
	at := node.GetToken().Position
	return at.Line, at.Column
}

func (d *decoder) fail(v value, format string, args ...any) {
	line, column := v.place()
	d.failAt(line, column, format, args...)
}

func (d *decoder) failAt(line, column int, format string, args ...any) {
	const maxMessage = 400
	if len(d.problems) >= maxProblems {
		return
	}
	message := fmt.Sprintf(format, args...)
	if len(message) > maxMessage { // a huge value; the cure is at the end
		message = strings.ToValidUTF8(message[:maxMessage/2]+"…"+message[len(message)-maxMessage/2:], "")
	}
	d.problems = append(d.problems, Problem{max(line, 1), max(column, 1), message})
}

// resolve looks through anchors and aliases. It returns nil for a fault that has been reported.
func (d *decoder) resolve(v value) ast.Node {
	if d.visited++; d.visited > maxValues {
		if d.visited == maxValues+1 {
			d.fail(v, "the file expands to more than %d values: use fewer aliases", maxValues)
		}
		return nil
	}
	if alias, ok := v.node.(*ast.AliasNode); ok && d.aliases[alias] == nil {
		d.fail(v, "%q refers to no anchor: put quotes around a value that starts with *", "*"+alias.Value.GetToken().Value)
	}
	return d.lookThrough(v.node)
}

func (d *decoder) lookThrough(node ast.Node) ast.Node {
	switch node := node.(type) {
	case *ast.AnchorNode:
		return node.Value
	case *ast.AliasNode:
		return d.aliases[node]
	case *ast.MappingNode:
		return rejoined(node)
	}
	return node
}

// mapping reads the known keys, and reports unknown, repeated and missing ones.
func (d *decoder) mapping(v value, known fields, required ...string) {
	var entries []*ast.MappingValueNode
	switch node := d.resolve(v).(type) {
	case nil:
		return
	case *ast.NullNode:
	case *ast.MappingNode:
		entries = node.Values
	default:
		d.fail(v, "%s must hold \"key: value\" pairs; its keys are %s", v.name, known)
		return
	}
	lines, meant := map[string]int{}, map[string]bool{}
	for _, entry := range entries {
		key, name := value{node: entry.Key}, entry.Key.GetToken().Value
		switch {
		case len(d.problems) >= maxProblems:
			return
		case lines[name] != 0:
			d.fail(key, "%s is already set on line %d: remove one", name, lines[name])
		case known[name] != nil:
			lines[name], _ = key.place()
			known[name](value{node: entry.Value, name: name})
		default:
			if guess := nearest(name, slices.Sorted(maps.Keys(known))); guess != "" {
				meant[guess] = true
				d.fail(key, "unknown key %q: did you mean %q?", name, guess)
			} else {
				d.fail(key, "unknown key %q: the keys here are %s", name, known)
			}
		}
	}
	for _, name := range required {
		if lines[name] == 0 && !meant[name] {
			d.fail(v, "%s needs the key %q", v.name, name)
		}
	}
}

func (f fields) String() string {
	return strings.Join(slices.Sorted(maps.Keys(f)), ", ")
}

// list reads from least to most items.
func (d *decoder) list(v value, least, most int, item func(value)) {
	var items []ast.Node
	switch node := d.resolve(v).(type) {
	case nil:
		return
	case *ast.NullNode:
	case *ast.SequenceNode:
		items = node.Values
	default:
		d.fail(v, "%s must be a list: put it in [brackets], or start each entry with \"- \"", v.name)
		return
	}
	if len(items) < least {
		d.fail(v, "%s is empty: add an entry", v.name)
	}
	for i, node := range items {
		if i == most {
			d.fail(value{node: node}, "%s has %d entries, but the limit is %d: remove the rest", v.name, len(items), most)
			return
		}
		item(value{node: node, name: "an entry of " + v.name})
	}
}

// scalar returns a reader that stores a single value. It takes the text as it was typed, so that
// YAML's guesses at types change nothing.
func scalar[T any](d *decoder, into *T, parse func(string) (T, error)) func(value) {
	return func(v value) {
		var text string
		switch node := d.resolve(v).(type) {
		case nil:
			return
		case *ast.NullNode:
		case *ast.LiteralNode:
			text = node.Value.Value
		case ast.ScalarNode:
			text = node.GetToken().Value
		default:
			d.fail(v, "%s must be a single value, not a list or a mapping", v.name)
			return
		}
		if text = strings.TrimSpace(text); text == "" {
			d.fail(v, "%s has no value: give one, or remove it", v.name)
			return
		}
		parsed, err := parse(text)
		if err != nil && (strings.HasPrefix(text, "“") || strings.HasPrefix(text, "‘")) {
			err = errors.New("the value has curly quotes: type plain ones")
		}
		if err != nil {
			d.fail(v, "%s: %v", v.name, err)
			return
		}
		*into = parsed
	}
}
