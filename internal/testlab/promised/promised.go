// Package promised holds what the code offers against the lists in api/, and helps to hold formats to their samples.
package promised

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// Check fails if a line of api/NAME.txt is not among offered, or the reverse. Under api/record it adds the new
// lines instead, unless one is missing.
func Check(t testing.TB, name string, offered []string) {
	t.Helper()
	if len(offered) == 0 {
		t.Errorf("found nothing to hold against api/%s.txt", name)
	} else if err := check(filepath.Join(Dir(t), name+".txt"), offered, os.Getenv("FORESHORE_RECORD_API") != ""); err != nil {
		t.Error(err)
	}
}

// Dir returns the path of api/.
func Dir(t testing.TB) string {
	t.Helper()
	dir, err := os.Getwd()
	for ; err == nil && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return filepath.Join(dir, "api")
		}
	}
	t.Fatal("the test does not run inside the module:", err)
	return ""
}

func check(path string, offered []string, record bool) error {
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	listed := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
	offered = slices.Compact(slices.Sorted(slices.Values(offered)))
	gone, added := without(listed, offered), without(offered, listed)
	switch name := "api/" + filepath.Base(path); {
	case len(gone) > 0:
		return fmt.Errorf("%s promises what was removed or changed, so bring it back:%s%s", name, bullets("-", gone), bullets("+", added))
	case len(added) == 0:
		return nil
	case !record:
		return fmt.Errorf("%s lacks these: run api/record if they are to be kept for good:%s", name, bullets("+", added))
	}
	return os.WriteFile(path, []byte(strings.Join(offered, "\n")+"\n"), 0o644)
}

func without(lines, others []string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(others, line) })
}

func bullets(mark string, lines []string) string {
	var b strings.Builder
	for _, line := range lines {
		fmt.Fprintf(&b, "\n%s %s", mark, line)
	}
	return b.String()
}
