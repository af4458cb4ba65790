package quicksilver_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/internal/testlab/promised"
	"github.com/foreshore-go/foreshore/quicksilver"
)

// The sample has a root that crashed in its second epoch with one write only in its journal, and a replica and a
// backup from just before that write.
func TestFormatV1(t *testing.T) {
	const database, century = "e4451c0c7b5994ba0cf34b6088f94db1", 100 * 365 * 24 * time.Hour
	sample := promised.Unzip(t, "testdata/v1.zip")
	open := func(name string, upstreams ...string) *node {
		store, err := quicksilver.Open(filepath.Join(sample, name), quicksilver.Options{Token: "a token", Upstreams: upstreams, LogAge: century})
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, store.Close()) })
		return &node{Store: store, t: t}
	}
	want := map[string]string{"site/shop": "two", "empty": "", "\x00\xff": strings.Repeat("long", 1500)}

	replica := open("replica", "http://127.0.0.1:1")
	assert.Equal(t, want, replica.all())
	assert.Equal(t, "1798590135768:3:93d9172f", replica.Position().String())

	backup, err := os.Open(filepath.Join(sample, "backup"))
	require.NoError(t, err)
	defer backup.Close()
	restored := open("new")
	_, err = restored.Restore(t.Context(), backup)
	require.NoError(t, err)
	assert.Equal(t, want, restored.all())

	root := open("root")
	want["late"] = "only in the journal"
	assert.Equal(t, want, root.all())
	for _, n := range []*node{replica, restored, root} {
		assert.Equal(t, database, n.Stats().Database)
	}
	var log []string
	for batch, err := range root.Watch(bounded(t), "", quicksilver.Position{}) {
		require.NoError(t, err)
		line := batch.Position.String()
		for _, change := range batch.Changes {
			line += map[bool]string{false: " +", true: " -"}[change.Deleted] + change.Key
		}
		if log = append(log, line); batch.Position == root.Position() {
			break
		}
	}
	assert.Equal(t, []string{
		"1:1:99b4abe6 +old +site/shop", "1798590135768:3:93d9172f +\x00\xff +empty -old +site/shop", "1798590135768:4:91924e44 +late",
	}, log)
}
