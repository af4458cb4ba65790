package main

import (
	"bufio"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/control"
	"github.com/foreshore-go/foreshore/internal/testlab"
)

const (
	// The suite's origin would listen on every interface.
	suiteOrigin = `import net from 'net'
const listen = net.Server.prototype.listen
net.Server.prototype.listen = function () { return listen.call(this, 0, '127.0.0.1') }
await import('./server/server.mjs')`
	suiteIndex = `import suites from './tests/index.mjs'
console.log(JSON.stringify(suites.flatMap(suite => suite.tests)))`
)

type suiteTest struct {
	ID          string   `json:"id"`
	Kind        string   `json:"kind"`
	DependsOn   []string `json:"depends_on"`
	BrowserOnly bool     `json:"browser_only"`
}

// TestHTTPCacheTests runs Mark Nottingham's http-cache-tests 0.4.5 against the real program.
func TestHTTPCacheTests(t *testing.T) {
	suite := os.Getenv("FORESHORE_CACHE_TESTS")
	if testing.Short() {
		t.Skip("the suite waits for responses to expire")
	} else if suite == "" {
		testlab.Skip(t, "FORESHORE_CACHE_TESTS does not name the folder of http-cache-tests")
	}
	t.Parallel()
	dir, program := t.TempDir(), testlab.Program(t, "node")
	node := func(args ...string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), program, append([]string{"--no-warnings", "--input-type=module", "--eval"}, args...)...)
		cmd.Dir, cmd.Stderr = suite, t.Output()
		cmd.Env = append(os.Environ(), "npm_config_protocol=http", "npm_config_port=80", "npm_package_config_id=", "npm_config_pidfile="+filepath.Join(dir, "pid"))
		return cmd
	}
	origin := node(suiteOrigin)
	said, err := origin.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, origin.Start())
	t.Cleanup(func() { _ = origin.Wait() })
	line, err := bufio.NewReader(said).ReadString('\n')
	require.NoError(t, err)

	edge := exec.CommandContext(t.Context(), "edge-node", "serve", "--origin", strings.Fields(line)[2], "--http", "127.0.0.1:0", "--data-dir", dir)
	require.NoError(t, edge.Start())
	t.Cleanup(func() { _ = edge.Wait() })
	var status control.Status
	require.Eventually(t, func() bool {
		status, err = control.FetchStatus(t.Context(), dir)
		return err == nil
	}, patience, 10*time.Millisecond)

	var (
		tests   []suiteTest
		results map[string]json.RawMessage
	)
	output, err := node(suiteIndex).Output()
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(output, &tests))
	client := node("await import('./cli.mjs')")
	client.Env = append(client.Env, "npm_config_base=http://"+status.Listeners.HTTP)
	output, err = client.Output()
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(output, &results))

	var passes func(id string) bool
	passes = func(id string) bool {
		test := tests[slices.IndexFunc(tests, func(test suiteTest) bool { return test.ID == id })]
		return string(results[id]) == "true" && !slices.ContainsFunc(test.DependsOn, func(id string) bool { return !passes(id) })
	}
	manual, err := os.ReadFile("../../docs/cache.md")
	require.NoError(t, err)
	total, passed, unexplained := map[bool]int{}, map[bool]int{}, 0
	for _, test := range tests {
		if test.BrowserOnly || test.Kind == "check" {
			continue
		}
		optimal := test.Kind == "optimal"
		if total[optimal]++; passes(test.ID) {
			passed[optimal]++
		} else if !strings.Contains(string(manual), "`"+test.ID+"`") {
			unexplained++
			t.Logf("docs/cache.md gives no reason for missing %s: %s", test.ID, strings.Join(strings.Fields(string(results[test.ID])), " "))
		}
	}
	t.Logf("%d of %d required tests pass, and %d of %d optimal", passed[false], total[false], passed[true], total[true])
	assert.Equal(t, map[bool]int{false: 157, true: 86}, total)
	assert.GreaterOrEqual(t, passed[false], 138)
	assert.GreaterOrEqual(t, passed[true], 70)
	// On a busy machine, a response that is fresh for a second or two can expire between two requests.
	assert.LessOrEqual(t, unexplained, 2)
}
