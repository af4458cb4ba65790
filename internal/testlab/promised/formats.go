package promised

import (
	"archive/zip"
	"cmp"
	"encoding"
	"encoding/json"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"
)

// Unzip returns a directory that holds a copy of a stored sample.
func Unzip(t testing.TB, path string) string {
	t.Helper()
	sample, err := zip.OpenReader(path)
	if err != nil {
		t.Fatal(err)
	}
	defer sample.Close()
	dir := t.TempDir()
	if err := os.CopyFS(dir, sample); err != nil {
		t.Fatal(err)
	}
	return dir
}

// Layout returns a line with the offset and the size of each field of a struct that the kernel holds.
func Layout(path string, t reflect.Type) string { return layout(path, t, 0) }

func layout(path string, t reflect.Type, offset uintptr) string {
	lines := fmt.Sprintf("%s at %d, %d bytes\n", path, offset, t.Size())
	for ; t.Kind() == reflect.Array; t = t.Elem() {
		path += "[0]"
	}
	if t.Kind() == reflect.Struct && t.PkgPath() != "sync/atomic" {
		for field := range t.Fields() {
			if field.Name != "_" {
				lines += layout(path+"."+field.Name, field.Type, offset+field.Offset)
			}
		}
	}
	return lines
}

// JSONKeys returns the path of each value that encoding/json writes for a type, and its kind.
func JSONKeys(path string, t reflect.Type) (lines []string) {
	switch kind := t.Kind(); {
	case kind == reflect.Pointer:
		return JSONKeys(path, t.Elem())
	case t.Implements(reflect.TypeFor[encoding.TextMarshaler]()), kind == reflect.String, t == reflect.TypeFor[[]byte]():
		return []string{path + " string"}
	case t.Implements(reflect.TypeFor[json.Marshaler]()):
		return []string{path + " value"}
	case kind == reflect.Slice, kind == reflect.Array:
		return JSONKeys(path+"[]", t.Elem())
	case kind == reflect.Map:
		return JSONKeys(path+".*", t.Elem())
	case kind == reflect.Bool:
		return []string{path + " bool"}
	case kind != reflect.Struct:
		return []string{path + " number"}
	}
	for field := range t.Fields() {
		switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case field.Anonymous && name == "":
			lines = append(lines, JSONKeys(path, field.Type)...)
		case field.IsExported() && name != "-":
			lines = append(lines, JSONKeys(path+"."+cmp.Or(name, field.Name), field.Type)...)
		}
	}
	return lines
}
