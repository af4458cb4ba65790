package config

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/internal/testlab/promised"
)

// keyFinder learns the keys from the decoder itself: it puts a strange key at a place, and reads the complaint.
type keyFinder struct {
	t     *testing.T
	file  string
	lines []string
}

const strangeKey = "qqqqqqqqqqqq"

var keysHere = regexp.MustCompile(`unknown key "` + strangeKey + `": the keys here are (.*)`)

// visit is given a place as its path, and as a document with %s there.
func (f *keyFinder) visit(path, document string) {
	require.NoError(f.t, os.WriteFile(f.file, fmt.Appendf(nil, document, "{"+strangeKey+": 1}"), 0o600))
	_, err := Load(f.file)
	require.Error(f.t, err)
	switch complaint := err.Error(); {
	case keysHere.MatchString(complaint):
		keys := keysHere.FindStringSubmatch(complaint)[1]
		require.NotContains(f.t, keys, "…", "the complaint about %s is cut short", path)
		for key := range strings.SplitSeq(keys, ", ") {
			f.visit(strings.TrimPrefix(path+"."+key, "."), fmt.Sprintf(document, "{"+key+": %s}"))
		}
	case strings.Contains(complaint, "must be a list"):
		f.visit(path+"[]", fmt.Sprintf(document, "[%s]"))
	case strings.Contains(complaint, "must be a single value") && !strings.Contains(complaint, strangeKey+" must"):
		f.lines = append(f.lines, strings.TrimSuffix(path, "[]")) // a list may come to take one bare value
	case strings.HasSuffix(path, ".*"): // a value that is read only once its neighbours are sound
		f.lines = append(f.lines, strings.TrimSuffix(path, ".*"))
	default: // the user names the keys
		f.visit(path+".*", fmt.Sprintf(document, "{name: %s}"))
	}
}

func TestPromisedKeys(t *testing.T) {
	f := keyFinder{t: t, file: filepath.Join(t.TempDir(), "edge.yaml")}
	f.visit("", "%s")
	promised.Check(t, "edge-node.config", f.lines)
}
