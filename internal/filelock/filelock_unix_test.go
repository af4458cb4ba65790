//go:build unix

package filelock

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestCloseFreesTheLockThoughAChildHasTheFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "lock")
	first, err := Acquire(path)
	require.NoError(t, err)
	inChild, err := unix.Dup(int(first.file.Fd())) // what a fork makes, until the exec
	require.NoError(t, err)
	defer unix.Close(inChild)
	_, err = Acquire(path)
	require.ErrorIs(t, err, ErrLocked)

	require.NoError(t, first.Close())
	second, err := Acquire(path)
	require.NoError(t, err)
	require.NoError(t, second.Close())
}
