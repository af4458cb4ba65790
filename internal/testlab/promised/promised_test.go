package promised

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAListOnlyGrows(t *testing.T) {
	const list = "a\r\nc\r\n"
	for name, c := range map[string]struct {
		offered      string
		record       bool
		fault, after string
	}{
		"the same":              {"c a a", false, "", list},
		"an addition":           {"a b c", false, "for good:\n+ b", list},
		"a recorded addition":   {"c b a", true, "", "a\nb\nc\n"},
		"a removal":             {"a", false, "back:\n- c", list},
		"a change, if recorded": {"a d", true, "back:\n- c\n+ d", list},
	} {
		path := filepath.Join(t.TempDir(), "list.txt")
		require.NoError(t, os.WriteFile(path, []byte(list), 0o600))
		if err := check(path, strings.Fields(c.offered), c.record); c.fault == "" {
			assert.NoError(t, err, name)
		} else {
			assert.ErrorContains(t, err, c.fault, name)
		}
		after, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.Equal(t, c.after, string(after), name)
	}
}
