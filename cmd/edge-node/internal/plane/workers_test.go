package plane

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAWorkerOutlastsOtherChangesAndItsOldVersionsAreFreed(t *testing.T) {
	b := newBench(t)
	const script = `let count = 0; export default {fetch: (_, env) => new Response(env.V + " " + ++count)}`
	require.NoError(t, os.WriteFile(filepath.Join(b.dir, "worker.js"), []byte(script), 0o600))
	version := func(origin string, v int) string {
		return b.site("a", origin, fmt.Sprintf("worker: {script: worker.js, vars: {V: v%d}}", v))
	}
	b.start(version("one", 0))
	assert.Equal(t, "v0 1", b.get("a"))
	require.NoError(t, b.apply(version("two", 0)))
	assert.Equal(t, "v0 2", b.get("a"))

	for v := 1; v <= 10; v++ {
		require.NoError(t, b.apply(version("two", v)))
		assert.Equal(t, fmt.Sprintf("v%d 1", v), b.get("a"))
	}
	// The applier keeps a few for a revert.
	assert.Eventually(t, func() bool { runtime.GC(); return b.host.Stats().Loaded <= 3 }, 30*time.Second, 50*time.Millisecond)
	assert.Equal(t, "v10 2", b.get("a"))
}
