package main

import (
	"cmp"
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/control"
	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/replay"
	"github.com/foreshore-go/foreshore/internal/testlab/promised"
)

func TestPromisedCommands(t *testing.T) {
	root := rootCommand()
	root.InitDefaultCompletionCmd()
	promised.Check(t, "edge-node.commands", commandLines(root))
}

func commandLines(cmd *cobra.Command) []string {
	path := cmd.CommandPath()
	lines := []string{path}
	for _, alias := range cmd.Aliases {
		lines = append(lines, path+" is also "+alias)
	}
	cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
		if f.Hidden {
			return
		}
		lines = append(lines, fmt.Sprintf("%s --%s %s", path, f.Name, f.Value.Type()))
		if f.Shorthand != "" {
			lines = append(lines, fmt.Sprintf("%s --%s is also -%s", path, f.Name, f.Shorthand))
		}
	})
	for _, sub := range cmd.Commands() {
		if !sub.Hidden {
			lines = append(lines, commandLines(sub)...)
		}
	}
	return lines
}

func TestPromisedJSON(t *testing.T) {
	promised.Check(t, "edge-node.json", append(jsonKeys("status ", reflect.TypeFor[control.Status]()), jsonKeys("replay ", reflect.TypeFor[replay.Report]())...))
}

// jsonKeys returns the path of each value that encoding/json writes for a type, and its kind.
func jsonKeys(path string, t reflect.Type) (lines []string) {
	switch kind := t.Kind(); {
	case kind == reflect.Pointer:
		return jsonKeys(path, t.Elem())
	case t.Implements(reflect.TypeFor[encoding.TextMarshaler]()), kind == reflect.String, t == reflect.TypeFor[[]byte]():
		return []string{path + " string"}
	case t.Implements(reflect.TypeFor[json.Marshaler]()):
		return []string{path + " value"}
	case kind == reflect.Slice, kind == reflect.Array:
		return jsonKeys(path+"[]", t.Elem())
	case kind == reflect.Map:
		return jsonKeys(path+".*", t.Elem())
	case kind == reflect.Bool:
		return []string{path + " bool"}
	case kind != reflect.Struct:
		return []string{path + " number"}
	}
	for field := range t.Fields() {
		switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case field.Anonymous && name == "":
			lines = append(lines, jsonKeys(path, field.Type)...)
		case field.IsExported() && name != "-":
			lines = append(lines, jsonKeys(path+"."+cmp.Or(name, field.Name), field.Type)...)
		}
	}
	return lines
}
