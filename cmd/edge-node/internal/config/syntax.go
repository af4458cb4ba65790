package config

import (
	"bytes"
	"encoding/binary"
	"errors"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
)

const (
	maxDepth = 32
	maxKeys  = 200
)

// idleTabs indent an empty line or a comment. YAML allows that, and the parser does not.
var idleTabs = regexp.MustCompile(`(?m)^\t[ \t]*(#|$)`)

// document returns the root of the file's one YAML document, or reports why there is none.
func (d *decoder) document(data []byte) ast.Node {
	defer func() {
		if recover() != nil { // the YAML parser is not ours, and its input is untrusted
			d.failAt(1, 1, "this is not valid YAML")
		}
	}()
	text := idleTabs.ReplaceAllString(PlainText(data), "$1")
	if !d.checkCharacters(text) {
		return nil
	}
	tokens := lexer.Tokenize(text)
	if !d.checkShape(tokens) {
		return nil
	}
	file, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if err != nil {
		d.syntaxError(text, err)
		return nil
	}
	var root ast.Node
	for _, doc := range file.Docs {
		if doc.Body == nil || doc.Body.Type() == ast.DirectiveType {
			continue
		}
		if root != nil {
			d.fail(value{node: doc.Body}, "a second YAML document starts here: remove the --- above")
			break
		}
		root = doc.Body
	}
	if root == nil {
		d.failAt(1, 1, `the file is empty: start with "version: 1" and a list of sites`)
		return nil
	}
	ast.Walk(d, root)
	return root
}

// rejoined mends the parser's reading of {join: [10.0.0.2:7946]}, where it cuts the entry into a key and a value.
func rejoined(m *ast.MappingNode) ast.Node {
	if len(m.Values) != 1 || m.GetToken().Type != token.MappingValueType {
		return m
	}
	key, colon, rest := *m.Values[0].Key.GetToken(), m.GetToken().Position, m.Values[0].Value.GetToken()
	_, isScalar := m.Values[0].Value.(ast.ScalarNode)
	isAdjacent := rest.Position.Line == colon.Line && rest.Position.Column == colon.Column+1
	if !isScalar || !isAdjacent || rest.Type == token.ImplicitNullType || key.Indicator != token.NotIndicator {
		return m
	}
	key.Value += ":" + rest.Value
	return ast.String(&key)
}

// Visit binds each alias to the latest anchor of its name.
func (d *decoder) Visit(node ast.Node) ast.Visitor {
	if d.anchors == nil {
		d.anchors, d.aliases = map[string]ast.Node{}, map[*ast.AliasNode]ast.Node{}
	}
	switch node := node.(type) {
	case *ast.AnchorNode:
		d.anchors[node.Name.GetToken().Value] = node.Value
	case *ast.AliasNode:
		d.aliases[node] = d.anchors[node.Value.GetToken().Value]
	}
	return d
}

func (d *decoder) syntaxError(text string, err error) {
	line, column, message := 1, 1, err.Error()
	if syntax, ok := errors.AsType[yaml.Error](err); ok && syntax.GetToken() != nil {
		at := syntax.GetToken().Position
		line, column, message = at.Line, at.Column, syntax.GetMessage()
	}
	cure := "check the indentation, quotes and brackets here"
	if lines := strings.Split(text, "\n"); line >= 1 && line <= len(lines) {
		switch source := lines[line-1]; {
		case strings.Contains(source, "\t"):
			cure = "indent with spaces, not tabs"
		case strings.Contains(source, "\u00a0"):
			cure = "the line has a no-break space: type an ordinary one"
		case strings.HasPrefix(source, "```"):
			cure = "remove the Markdown fence"
		case strings.Contains(source, "*") || strings.Contains(source, "]:"):
			cure = "put quotes around a value that starts with * or ["
		}
	}
	d.failAt(line, column, "not valid YAML: %s: %s", strings.Join(strings.Fields(message), " "), cure)
}

// PlainText undoes what editors add: byte-order marks, UTF-16 and other line endings.
func PlainText(data []byte) string {
	for mark, order := range map[string]binary.ByteOrder{"\xff\xfe": binary.LittleEndian, "\xfe\xff": binary.BigEndian} {
		if rest, ok := bytes.CutPrefix(data, []byte(mark)); ok && len(rest)%2 == 0 {
			units := make([]uint16, len(rest)/2)
			for i := range units {
				units[i] = order.Uint16(rest[2*i:])
			}
			data = []byte(string(utf16.Decode(units)))
			break
		}
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimLeft(string(data), "\ufeff"))
	return strings.ReplaceAll(text, "\n\ufeff", "\n") // where files were joined
}

func (d *decoder) checkCharacters(text string) bool {
	line, column := 1, 0
	for _, r := range text {
		column++
		switch {
		case r == '\n':
			line, column = line+1, 0
		case r == utf8.RuneError || unicode.IsControl(r) && r != '\t':
			d.failAt(line, column, "this is not UTF-8 text: save the file as UTF-8")
			return false
		}
	}
	return true
}

// checkShape keeps from the parser what it has no limit for: it recurses on nesting, and its time
// grows with the square of a mapping's keys.
func (d *decoder) checkShape(tokens token.Tokens) bool {
	brackets, openers := 0, 0 // openers counts a run such as "- - -"
	var mappings openMappings
	for _, t := range tokens {
		if brackets == 0 && mappings.count(t) > maxKeys {
			d.failAt(t.Position.Line, 1, "more than %d keys at one level: start each entry of a list with \"- \"", maxKeys)
			return false
		}
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			brackets++
		case token.SequenceEndType, token.MappingEndType:
			brackets = max(brackets-1, 0)
		case token.SequenceEntryType, token.MappingKeyType, token.MappingValueType, token.AnchorType, token.AliasType:
			openers++
		case token.TagType:
			d.failAt(t.Position.Line, t.Position.Column, "YAML tags are not supported: remove %q", t.Value)
			return false
		default:
			if t.Prev == nil || t.Prev.Type != token.AnchorType {
				openers = 0
			}
		}
		if brackets+openers > maxDepth {
			d.failAt(t.Position.Line, t.Position.Column, "nested more than %d levels deep: check the brackets and dashes", maxDepth)
			return false
		}
	}
	return true
}

// openMappings counts the keys so far of the block mapping at each indentation, outermost first.
type openMappings []struct{ column, keys int }

// count takes the next token and, if it marks a key, returns how many that mapping has.
func (m *openMappings) count(t *token.Token) int {
	if t.Type == token.MappingValueType && t.Prev != nil {
		t = t.Prev
	} else if t.Type != token.SequenceEntryType && t.Type != token.MappingKeyType {
		return 0
	}
	open, column := *m, t.Position.Column
	for len(open) > 0 && open[len(open)-1].column > column {
		open = open[:len(open)-1]
	}
	if *m = open; t.Type == token.SequenceEntryType {
		return 0
	}
	if len(open) == 0 || open[len(open)-1].column < column {
		open = append(open, struct{ column, keys int }{column: column})
	}
	open[len(open)-1].keys++
	*m = open
	return open[len(open)-1].keys
}
