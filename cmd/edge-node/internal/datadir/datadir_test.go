package datadir

import (
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var quiet = slog.New(slog.DiscardHandler)

func TestOneHolderAtATimeWithOneIdentity(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "dir")
	first, err := Open(path)
	require.NoError(t, err)
	before := first.NextIdentity(quiet)
	_, err = Open(path)
	assert.ErrorContains(t, err, "another edge-node is using")
	first.Close()

	second, err := Open(path)
	require.NoError(t, err)
	defer second.Close()
	after := second.NextIdentity(quiet)
	assert.Equal(t, before.Generation+1, after.Generation)
	assert.Equal(t, before.Key("a"), after.Key("a"))
	assert.NotEqual(t, after.Key("a"), after.Key("b"))
}

func FuzzADamagedIdentityIsReplaced(f *testing.F) {
	f.Add("")
	f.Add(`{"version":1,"generation":7,"secret":"c2hvcnQ="}`)
	f.Fuzz(func(t *testing.T, content string) {
		dir := &Dir{path: t.TempDir()}
		require.NoError(t, os.WriteFile(dir.File(identityFile), []byte(content), 0o600))
		id := dir.NextIdentity(quiet)
		assert.Len(t, id.secret, secretSize)
		assert.Equal(t, id.secret, dir.NextIdentity(quiet).secret)
	})
}

func TestIdentityV1(t *testing.T) {
	dir := &Dir{path: t.TempDir()}
	require.NoError(t, dir.WriteFile("identity.json", []byte(`{"version":1,"generation":7,"secret":"MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY="}`)))
	assert.Equal(t, Identity{8, []byte("0123456789abcdef0123456789abcdef")}, dir.NextIdentity(quiet))

	require.NoError(t, dir.WriteFile("identity.json", []byte(`{"version":2,"secret":{}}`)))
	_, err := readIdentity(dir.File(identityFile))
	assert.ErrorContains(t, err, "version 2, and this release reads 1")
}
