package config

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/goccy/go-yaml/ast"
)

var isPlain = regexp.MustCompile(`^[A-Za-z0-9_./][A-Za-z0-9_./-]*$`).MatchString

// canonical writes a section that has no faults as block YAML, with its aliases expanded and its keys
// in order, leaving out one key of its own.
func (d *decoder) canonical(node ast.Node, without string) string {
	var out strings.Builder
	d.emit(&out, node, "", without)
	return strings.TrimPrefix(out.String(), " ") + "\n"
}

// emit continues a line that ends in a colon or a dash, or starts the text.
func (d *decoder) emit(out *strings.Builder, node ast.Node, indent, without string) {
	isInline := out.Len() == 0 || strings.HasSuffix(out.String(), " -")
	newLine := func() {
		if isInline {
			out.WriteString(" ")
		} else {
			out.WriteString("\n" + indent)
		}
		isInline = false
	}
	switch node := d.lookThrough(node).(type) {
	case *ast.MappingNode:
		key := func(entry *ast.MappingValueNode) string { return entry.Key.GetToken().Value }
		entries := slices.DeleteFunc(slices.Clone(node.Values), func(entry *ast.MappingValueNode) bool { return key(entry) == without })
		slices.SortFunc(entries, func(a, b *ast.MappingValueNode) int { return cmp.Compare(key(a), key(b)) })
		for _, entry := range entries {
			newLine()
			out.WriteString(key(entry) + ":")
			d.emit(out, entry.Value, indent+"  ", "")
		}
		if len(entries) == 0 {
			out.WriteString(" {}")
		}
	case *ast.SequenceNode:
		for _, item := range node.Values {
			newLine()
			out.WriteString("-")
			d.emit(out, item, indent+"  ", "")
		}
		if len(node.Values) == 0 {
			out.WriteString(" []")
		}
	case *ast.LiteralNode:
		out.WriteString(" " + quote(node.Value.Value))
	case nil, *ast.NullNode:
		out.WriteString(" null")
	default:
		out.WriteString(" " + quote(node.GetToken().Value))
	}
}

// quote trims as scalar does.
func quote(text string) string {
	switch text = strings.TrimSpace(text); {
	case isPlain(text) && !strings.EqualFold(text, "null") && !strings.HasPrefix(text, "..."):
		return text
	case !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }):
		return "'" + strings.ReplaceAll(text, "'", "''") + "'"
	}
	return strconv.Quote(text)
}
