package cachekey

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzPrefixes holds the binary search against trying each prefix.
func FuzzPrefixes(f *testing.F) {
	f.Add("a a/b ab b?", "a/c")
	f.Add("aa ac", "ab")
	f.Fuzz(func(t *testing.T, list, target string) {
		var p Purge
		want := false
		for _, prefix := range strings.Fields(list) {
			p.Prefixes = append(p.Prefixes, "https://host/"+prefix)
			prefix, _, _ = strings.Cut(prefix, "#")
			want = want || strings.HasPrefix(target, prefix) || strings.HasPrefix(target, escapeNonASCII(prefix))
		}
		if selector, err := Compile(p); err == nil {
			require.Equal(t, want, selector.Selects(New("", "http", "host", "/"+target), nil))
		}
	})
}
