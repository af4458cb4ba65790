package plane

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/rollout"
)

// withTable is a site whose Worker answers with a value from its table.
func (b *bench) withTable(name, value, more string) string {
	for file, content := range map[string]string{
		"worker.js":    `export default {fetch: async (_, env) => new Response(await env.T.get("key"))}`,
		name + ".json": fmt.Sprintf(`{"another": "", "key": %q}`, value),
	} {
		require.NoError(b.t, os.WriteFile(filepath.Join(b.dir, file), []byte(content), 0o600))
	}
	return b.site(name, "origin", fmt.Sprintf("worker: {script: worker.js, kv: {T: %s.json}}, %s", name, more))
}

func (b *bench) countKeys(prefix string) (n int) {
	for _, err := range b.store.Load().Scan(b.t.Context(), prefix) {
		require.NoError(b.t, err)
		n++
	}
	return n
}

func TestATableLastsAsLongAsAVersionThatHasIt(t *testing.T) {
	b := newBench(t)
	b.start(b.withTable("a", "first", "") + b.withTable("b", "first", "") + b.withTable("c", "first", ""))
	assert.Equal(t, []int{2, 2}, []int{b.countKeys("kv/a/"), b.countKeys("kv/b/")}, "each site has its own")
	first := b.root().controller.History()[0].Version.ID
	require.NoError(t, b.apply(b.withTable("a", "second", "")+b.withTable("b", "first", "")))
	assert.Equal(t, []string{"second", "first"}, []string{b.get("a"), b.get("b")})
	require.NoError(t, b.root().rollBack(t.Context(), Rollback{Version: first, Reason: "test"}, func(string) {}))
	assert.Equal(t, "first", b.get("a"))

	// The stable version comes to have a site that this node cannot build, so it keeps the one that it has.
	others := b.withTable("a", "second", "") + b.withTable("b", "second", needsDatabase)
	require.Error(t, b.apply(others))
	rejected := b.root().controller.History()[0].Version.ID
	require.Error(t, b.root().rollBack(t.Context(), Rollback{Version: rejected, Reason: "test"}, func(string) {}))
	for i := range rollout.MaxHistory {
		_ = b.apply(others + b.site("d", fmt.Sprint("v", i), "")) // each may report that fault
	}
	require.NoError(t, b.root().collectBlobs())
	assert.Equal(t, []int{2, 2, 0}, []int{b.countKeys("kv/a/"), b.countKeys("kv/b/"), b.countKeys("kv/c/")})
	assert.Equal(t, []string{"second", "first"}, []string{b.get("a"), b.get("b")})
}

func TestTablesAreReadWhileTheStoreIsReplaced(t *testing.T) {
	b := newBench(t)
	b.start(b.withTable("a", "first", ""))
	require.NoError(t, b.betweenTerms(func() error {
		b.closeStore()
		assert.Equal(t, "first", b.get("a"))
		b.openStore()
		return nil
	}))
	assert.Equal(t, "first", b.get("a"))
	assert.Empty(t, *b.held.Load(), "the copy is not kept")
}

func TestTablesAreReadWhileALargeStoreIsReleased(t *testing.T) {
	b := newBench(t)
	b.start(b.withTable("a", "first", ""))
	// These come before the table in the file, and leave it no room in memory.
	batch, filler := batcher{ctx: t.Context(), store: b.store.Load()}, []byte(strings.Repeat("x", chunkBytes))
	for i := range int(b.storeOptions(true).MemoryBytes) / chunkBytes {
		batch.putSealed(b.keys, fmt.Sprint("filler/", i), filler)
	}
	require.NoError(t, batch.flush())
	b.start(b.withTable("a", "first", ""))
	require.NoError(t, b.Release())
	require.False(t, b.store.Load().Stats().InMemory)
	assert.Equal(t, "first", b.get("a"))
}
