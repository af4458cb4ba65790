package expr

import (
	"slices"
	"strconv"
	"strings"

	"github.com/foreshore-go/foreshore/waf/internal/body"
	"github.com/foreshore-go/foreshore/waf/internal/text"
	"github.com/foreshore-go/foreshore/waf/internal/transform"
)

// function maps a string to a value, or to none. Its further arguments are literals.
type function struct {
	usage    string
	result   kind
	required int
	options  []kind // the last may repeat if variadic
	variadic bool
	apply    func(s *State, in string, args []*node) (value, bool)
}

// keptByteCost is the work of a byte that a function makes. It lasts as long as the request, so this bounds memory.
const keptByteCost = 4

var functions = map[string]*function{
	"lower": {usage: "lower(string)", apply: func(s *State, in string, _ []*node) (value, bool) {
		return value{text: s.tx.Arena.Lower(in)}, true
	}},
	"upper":      {usage: "upper(string)", apply: upper},
	"url_decode": {usage: `url_decode(string) or url_decode(string, "ru")`, options: []kind{stringKind}, apply: urlDecode},
	"decode_base64": {usage: "decode_base64(string)", apply: func(s *State, in string, _ []*node) (value, bool) {
		out, _ := transform.Base64DecodeExt.Apply(&s.tx.Arena, in)
		return value{text: out}, true
	}},
	"len": {usage: "len(string) or len(array)", result: intKind, apply: func(_ *State, in string, _ []*node) (value, bool) {
		return value{number: int64(len(in))}, true
	}},
	"starts_with":  affix("starts_with", strings.HasPrefix),
	"ends_with":    affix("ends_with", strings.HasSuffix),
	"remove_bytes": {usage: `remove_bytes(string, "bytes")`, required: 1, options: []kind{stringKind}, apply: removeBytes},
	"substring":    {usage: "substring(string, start) or substring(string, start, end)", required: 1, options: []kind{intKind, intKind}, apply: substring},
	"lookup_json_string": {usage: `lookup_json_string(string, "key", 0, …)`, required: 1, variadic: true,
		apply: func(s *State, in string, path []*node) (value, bool) {
			found, isString := lookUpJSON(s, in, path)
			return value{text: found}, isString
		}},
	"lookup_json_integer": {usage: `lookup_json_integer(string, "key", 0, …)`, result: intKind, required: 1, variadic: true,
		apply: func(s *State, in string, path []*node) (value, bool) {
			found, isString := lookUpJSON(s, in, path)
			n, err := strconv.ParseInt(found, 10, 64)
			return value{number: n}, err == nil && !isString
		}},
	// These take other arguments, and are built by parser.call.
	"any": nil, "all": nil, "concat": nil, "has_key": nil, "has_value": nil,
}

func affix(name string, has func(s, affix string) bool) *function {
	return &function{usage: name + `(string, "text")`, result: boolKind, required: 1, options: []kind{stringKind},
		apply: func(_ *State, in string, args []*node) (value, bool) {
			return truth(has(in, args[0].literal.text))[0], true
		}}
}

func upper(s *State, in string, _ []*node) (value, bool) {
	return value{text: s.tx.Arena.Upper(in)}, true
}

func urlDecode(s *State, in string, args []*node) (value, bool) {
	decoder, repeat := transform.URLDecode, false
	if len(args) > 0 {
		if repeat = strings.Contains(args[0].literal.text, "r"); strings.Contains(args[0].literal.text, "u") {
			decoder = transform.URLDecodeUni
		}
	}
	in, changed := decoder.Apply(&s.tx.Arena, in)
	for repeat && changed && s.tx.Spend(keptByteCost*len(in)) {
		in, changed = decoder.Apply(&s.tx.Arena, in)
	}
	return value{text: in}, true
}

func removeBytes(s *State, in string, args []*node) (value, bool) {
	arena := &s.tx.Arena
	mark := arena.Mark()
	for _, c := range text.Bytes(in) {
		if strings.IndexByte(args[0].literal.text, c) < 0 {
			arena.Buf = append(arena.Buf, c)
		}
	}
	return value{text: arena.Since(mark)}, true
}

// substring counts a negative position from the end.
func substring(_ *State, in string, args []*node) (value, bool) {
	length := int64(len(in))
	bounds := [2]int64{0, length}
	for i, arg := range args {
		if bounds[i] = min(arg.literal.number, length); bounds[i] < 0 {
			bounds[i] = max(length+bounds[i], 0)
		}
	}
	return value{text: in[bounds[0]:max(bounds[0], bounds[1])]}, true
}

func lookUpJSON(s *State, document string, path []*node) (found string, isString bool) {
	steps := make([]body.Step, len(path))
	for i, step := range path {
		steps[i] = body.Step{Key: step.literal.text, Index: step.literal.number, InArray: step.kind == intKind}
	}
	return body.LookUpJSON(document, steps, &s.tx.Arena)
}

// call parses the arguments of a function, from after the opening parenthesis.
func (p *parser) call(name token) *node {
	if name.is("any", "all") {
		operand := p.logical(0)
		if p.expect(")"); operand == nil {
			return nil
		} else if operand.shape != each {
			return p.fail(name.at, "%s needs a condition on each element of an array, as in %[1]s(array[*] eq …)", name.text)
		}
		return quantify(operand, name.is("any"))
	}
	args := []*node{p.operand()}
	for p.accept(",") {
		args = append(args, p.operand())
	}
	p.expect(")")
	f, known := functions[name.text]
	if !known {
		return p.fail(name.at, "unknown function %s%s", name, suggestion(name.text, functions))
	}
	if slices.Contains(args, nil) {
		return nil
	}
	n, names := &node{field: args[0].field}, make([]string, len(args))
	for i, arg := range args {
		if names[i] = arg.name; arg.kind == boolKind {
			return p.fail(name.at, "%s takes no condition", name.text)
		}
	}
	n.name = name.text + "(" + strings.Join(names, ", ") + ")"
	switch {
	case name.is("concat"):
		return p.concat(name, n, args)
	case name.is("has_key", "has_value"):
		return p.has(name, args)
	case name.is("len") && len(args) == 1 && args[0].shape == array:
		n.kind, n.eval = intKind, func(s *State) []value { return s.one(value{number: int64(len(args[0].eval(s)))}) }
		return p.share(n)
	case !f.accepts(args) || name.is("url_decode") && len(args) > 1 && strings.Trim(args[1].literal.text, "ru") != "":
		return p.fail(name.at, "wrong arguments: write %s", f.usage)
	case f.result == boolKind:
		wanted := []*node{{literal: &value{text: args[0].spell(args[1].literal.text)}}}
		return p.apply(args[0], func(s *State, v *value) bool {
			result, _ := f.apply(s, v.text, wanted)
			return result.number != 0
		}, false)
	}
	n.kind, n.shape, n.eval = f.result, args[0].shape, func(s *State) []value { return f.each(s, args) }
	return p.share(n)
}

func (f *function) accepts(args []*node) bool {
	subject, options := args[0], args[1:]
	if subject.kind != stringKind || subject.shape != single && subject.shape != each ||
		len(options) < f.required || len(options) > len(f.options) && !f.variadic {
		return false
	}
	for i, option := range options {
		if option.literal == nil || !f.variadic && option.kind != f.options[i] {
			return false
		}
	}
	return true
}

func (f *function) each(s *State, args []*node) []value {
	inputs, start := args[0].eval(s), len(s.values)
	for _, in := range inputs {
		if !s.tx.Spend(valueCost + keptByteCost*len(in.text)) {
			break
		}
		if out, ok := f.apply(s, in.text, args[1:]); ok {
			out.origin = in.origin
			if f.variadic { // a part of a document is as secret as its key
				s.origins = append(s.origins, text.Pair{Key: args[len(args)-1].name, Value: in.text})
				out.origin = &s.origins[len(s.origins)-1]
			}
			s.values = append(s.values, out)
		}
	}
	return s.values[start:]
}

func (p *parser) concat(name token, n *node, args []*node) *node {
	if slices.ContainsFunc(args, func(arg *node) bool { return arg.shape != single || arg.kind == ipKind }) {
		return p.fail(name.at, "concat joins single strings and numbers")
	}
	n.field = p.fields["http.request.body.raw"] // a mixture is masked like a body
	n.eval = func(s *State) []value {
		joined := ""
		for _, arg := range args {
			for _, v := range arg.eval(s) {
				if arg.kind == intKind {
					v.text = s.tx.Arena.Int(v.number)
				}
				if s.tx.Spend(keptByteCost * (len(joined) + len(v.text))) {
					joined = s.tx.Arena.Join(joined, v.text)
				}
			}
		}
		return s.one(value{text: joined})
	}
	return p.share(n)
}

func (p *parser) has(name token, args []*node) *node {
	if len(args) != 2 || args[1].literal == nil || args[1].kind != stringKind ||
		name.is("has_key") && args[0].shape != mapping || args[0].shape != mapping && args[0].shape != array {
		return p.fail(name.at, `wrong arguments: write has_key(map, "key") or has_value(array, "value")`)
	}
	wanted := args[1].literal.text
	if name.is("has_key") {
		first := p.index(p.index(args[0], token{kind: raw, text: wanted}), token{kind: word, text: "0"})
		return p.apply(first, func(*State, *value) bool { return true }, false)
	}
	elements := p.index(args[0], token{kind: symbol, text: "*"})
	return quantify(p.apply(elements, func(_ *State, v *value) bool { return v.text == wanted }, false), true)
}
