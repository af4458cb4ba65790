package atomicfile

import (
	"io/fs"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestReadStopsAtItsLimit(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	_, err := Read(path, 4)
	require.ErrorIs(t, err, fs.ErrNotExist)

	require.NoError(t, Write(path, []byte("four")))
	data, err := Read(path, 4)
	require.NoError(t, err)
	assert.Equal(t, "four", string(data))

	_, err = Read(path, 3)
	assert.ErrorContains(t, err, "is over the limit of 3 bytes")
}
