package main

import (
	"io/fs"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/internal/testlab"
)

// Each event checks its own outcome.
func TestTheNetworkUnderFire(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs two data centres")
	}
	if err := checkMachine(); err != nil {
		testlab.Skip(t, err.Error())
	}
	testlab.RequireNetwork(t)
	// go test does not see what the build of edge-node reads, and would keep a result from before a change to it.
	require.NoError(t, filepath.WalkDir("../..", func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == ".git" && entry.IsDir() {
			return fs.SkipDir
		}
		return nil
	}))
	testlab.TakeTurn(t)
	require.NoError(t, run(t.Context(), options{}, t.Output()))
}
