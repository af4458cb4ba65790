package layout

import (
	"fmt"
	"go/types"
	"slices"
	"strings"
)

// values stay comparable, so they can be map keys. Any other struct may gain a field that is not.
var values = []string{"packet.Header", "forwarding.Flow", "forwarding.Bucket", "quicid.Owner", "quicksilver.Position"}

// exports describes one package's API, a line for each name. It leaves out the names of parameters, which may change.
type exports struct {
	of    *types.Package
	lines []string
	// mentioned are the named types in those lines.
	mentioned []*types.TypeName
}

func describe(p *types.Package) *exports {
	e := &exports{of: p}
	for _, name := range p.Scope().Names() {
		if object := p.Scope().Lookup(name); object.Exported() {
			e.object(object)
		}
	}
	return e
}

func (e *exports) add(format string, args ...any) {
	e.lines = append(e.lines, fmt.Sprintf(format, args...))
}

func (e *exports) object(object types.Object) {
	switch object := object.(type) {
	case *types.Const:
		e.add("%s const %s = %s", object.Name(), e.text(object.Type()), object.Val().ExactString())
	case *types.Var:
		e.add("%s var %s", object.Name(), e.text(object.Type()))
	case *types.Func:
		e.add("%s %s", object.Name(), e.text(object.Type()))
	case *types.TypeName:
		if object.IsAlias() {
			e.add("%s type = %s", object.Name(), e.text(types.Unalias(object.Type())))
		} else {
			e.named(object.Name(), object.Type().(*types.Named))
		}
	}
}

func (e *exports) named(name string, t *types.Named) {
	var shape string
	switch underlying := t.Underlying().(type) {
	case *types.Struct:
		if shape = "struct"; slices.Contains(values, e.of.Name()+"."+name) && types.Comparable(t) {
			shape = "comparable struct"
		}
		e.fields(name, underlying)
	case *types.Interface:
		// Users implement it, so a new method must change this line.
		var methods []string
		for method := range underlying.Methods() {
			methods = append(methods, method.Name())
		}
		shape = "interface { " + strings.Join(methods, ", ") + " }"
	default:
		shape = e.text(underlying)
	}
	e.add("%s type%s %s", name, e.typeParameters(t.TypeParams()), shape)

	byValue := types.NewMethodSet(t)
	e.methods(name, "method", byValue, new(types.MethodSet))
	e.methods(name, "pointer method", types.NewMethodSet(types.NewPointer(t)), byValue)
}

func (e *exports) fields(owner string, s *types.Struct) {
	for i := range s.NumFields() {
		field := s.Field(i)
		if !field.Exported() && !field.Embedded() {
			continue
		}
		kind := "field"
		if field.Embedded() {
			kind = "embedded"
		}
		e.add("%s.%s %s %s", owner, field.Name(), kind, strings.TrimSpace(e.text(field.Type())+" "+s.Tag(i)))
	}
}

func (e *exports) methods(owner, kind string, set, except *types.MethodSet) {
	for method := range set.Methods() {
		if name := method.Obj().Name(); method.Obj().Exported() && except.Lookup(e.of, name) == nil {
			e.add("%s.%s %s%s", owner, name, kind, strings.TrimPrefix(e.text(method.Type()), "func"))
		}
	}
}

func (e *exports) text(t types.Type) string {
	switch t := types.Unalias(t).(type) {
	case *types.Pointer:
		return "*" + e.text(t.Elem())
	case *types.Slice:
		return "[]" + e.text(t.Elem())
	case *types.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), e.text(t.Elem()))
	case *types.Map:
		return "map[" + e.text(t.Key()) + "]" + e.text(t.Elem())
	case *types.Chan:
		return [...]string{types.SendRecv: "chan ", types.SendOnly: "chan<- ", types.RecvOnly: "<-chan "}[t.Dir()] + e.text(t.Elem())
	case *types.Signature:
		return e.signature(t)
	case *types.Named:
		return e.reference(t)
	default:
		return t.String()
	}
}

func (e *exports) reference(t *types.Named) string {
	e.mentioned = append(e.mentioned, t.Obj())
	name := t.Obj().Name()
	if p := t.Obj().Pkg(); p != nil && p != e.of {
		name = p.Name() + "." + name
	}
	var arguments []string
	for argument := range t.TypeArgs().Types() {
		arguments = append(arguments, e.text(argument))
	}
	return name + bracketed(arguments)
}

func (e *exports) signature(s *types.Signature) string {
	texts := func(tuple *types.Tuple) (list []string) {
		for v := range tuple.Variables() {
			list = append(list, e.text(v.Type()))
		}
		return list
	}
	parameters, results := texts(s.Params()), strings.Join(texts(s.Results()), ", ")
	if last := len(parameters) - 1; s.Variadic() {
		parameters[last] = "..." + strings.TrimPrefix(parameters[last], "[]")
	}
	if s.Results().Len() > 1 {
		results = "(" + results + ")"
	}
	return strings.TrimSpace(fmt.Sprintf("func%s(%s) %s", e.typeParameters(s.TypeParams()), strings.Join(parameters, ", "), results))
}

func (e *exports) typeParameters(list *types.TypeParamList) string {
	var texts []string
	for parameter := range list.TypeParams() {
		texts = append(texts, parameter.Obj().Name()+" "+parameter.Constraint().String())
	}
	return bracketed(texts)
}

func bracketed(texts []string) string {
	if len(texts) == 0 {
		return ""
	}
	return "[" + strings.Join(texts, ", ") + "]"
}
