package config

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/internal/testlab/manual"
)

// nest returns YAML that has a value at a path such as sites[].waf.mode.
func nest(path, value string) string {
	for _, key := range slices.Backward(strings.FieldsFunc(path, func(r rune) bool { return r == '.' })) {
		key, isList := strings.CutSuffix(key, "[]")
		if isList {
			value = "[" + value + "]"
		}
		value = fmt.Sprintf("{%s: %s}", key, value)
	}
	return value
}

// keysUnder asks the parser itself: given a word in place of a section, it says which keys belong there.
func keysUnder(t *testing.T, path string) (keys []string) {
	_, err := parseText(nest(path, "word"))
	faults, ok := errors.AsType[*Error](err)
	require.True(t, ok)
	for _, problem := range faults.Problems {
		if strings.Contains(problem.Message, "must be a list") {
			return keysUnder(t, path+"[]")
		}
		if _, names, found := strings.Cut(problem.Message, "its keys are "); found {
			require.NotContains(t, names, "…", "the message is cut short")
			for name := range strings.SplitSeq(names, ", ") {
				key := strings.TrimPrefix(path+"."+name, ".")
				keys = append(append(keys, key), keysUnder(t, key)...)
			}
			break
		}
	}
	return keys
}

// referenceKeys returns the keys that have a row. A table's path is in its first header cell, or else its heading.
func referenceKeys(page *manual.Page) map[string]manual.Place {
	keys := map[string]manual.Place{}
	for _, table := range page.Tables {
		prefixes := []string{table.Heading + "."}
		if table.Heading == "Configuration" {
			prefixes = []string{""}
		}
		for i, span := range table.Header {
			prefixes = append(prefixes[:i], strings.TrimSuffix(span.Text, "…"))
		}
		for _, prefix := range prefixes {
			for _, span := range table.Rows {
				keys[prefix+span.Text] = span.Place
			}
		}
	}
	return keys
}

func TestTheReferenceHasTheParsersKeys(t *testing.T) {
	m, known := manual.Read(t), keysUnder(t, "")
	require.Contains(t, known, "sites[].waf.rules[].response.status")

	documented := referenceKeys(m.Page("docs/configuration.md"))
	rows := slices.Sorted(maps.Keys(documented))
	for _, key := range rows {
		if !slices.Contains(known, key) {
			t.Errorf("%s: the parser has no key %s", documented[key], key)
		}
	}
	for _, key := range known {
		// A section is covered by the rows of its keys.
		if !slices.ContainsFunc(rows, func(row string) bool {
			return row == key || strings.HasPrefix(row, key+".") || strings.HasPrefix(row, key+"[].")
		}) {
			t.Errorf("docs/configuration.md has no row for %s", key)
		}
	}

	fullPath := regexp.MustCompile(`^(node|sites\[\]|zones\[\])(\.[a-z0-9_]+(\[\])?)+$`)
	for _, page := range m.Pages {
		for _, span := range page.Spans {
			if fullPath.MatchString(span.Text) && !slices.Contains(known, strings.TrimSuffix(span.Text, "[]")) {
				t.Errorf("%s: the parser has no key %s", span.Place, span.Text)
			}
		}
	}
}
