package plane

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/config"
)

func TestTheFileOfTheLastStartIsReadFromFormat1(t *testing.T) {
	const nodeSection = "1d6c82729965bc286b7f951e613c3cbec5a8dea2856d7dd01a0cceacda96c8db"
	dir := t.TempDir()
	path := filepath.Join(dir, "edge.yaml")
	require.NoError(t, os.WriteFile(path, []byte("version: 1\r\nnode:\r\n  data_dir: 'state' # any spelling\r\nsites: 7\r\n"), 0o600))
	c, err := config.LoadToServe(path)
	require.NoError(t, err)
	require.Error(t, c.SitesFault)
	assert.False(t, LastStartedFrom(&c))

	state := fmt.Appendf(nil, `{"format": 1, "value": {"started_from": {"path": %q, "node_section": %q}}}`, path, nodeSection)
	require.NoError(t, os.Mkdir(filepath.Join(dir, "state"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "state", stateFile), state, 0o600))
	assert.True(t, LastStartedFrom(&c))
}
