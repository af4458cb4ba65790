package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/internal/testlab"
)

// unprivileged returns the program as an ordinary user would run it.
func unprivileged(t *testing.T, args ...string) *exec.Cmd {
	if os.Getuid() != 0 {
		return exec.CommandContext(t.Context(), "edge-node", args...)
	}
	const nobody = 65534
	dir, err := os.MkdirTemp("", "nobody") //nolint:usetesting // only root could enter the test's directory
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	require.NoError(t, os.Chown(dir, nobody, nobody))
	program, err := os.ReadFile("/proc/self/exe")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "edge-node"), program, 0o755))

	cmd := exec.CommandContext(t.Context(), filepath.Join(dir, "edge-node"), args...)
	cmd.Dir, cmd.Env = dir, []string{"HOME=" + dir, "TMPDIR=" + dir}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	return cmd
}

func TestDemoSaysWhenItOnlyEvaluatesRules(t *testing.T) {
	output, err := unprivileged(t, "demo", "--once").CombinedOutput()
	require.NoError(t, err, "%s", output)
	assert.Contains(t, string(output), "GET / over HTTP/3: 200 OK")
	assert.Contains(t, string(output), "only evaluated in Go")
	assert.Regexp(t, `postcode=ZE10AA: Delivery on \d{4}-\d\d-\d\d .*hit`, string(output))
	assert.Regexp(t, `dropped 11\d{4} of 120000 flood packets, and 0 of \d+ from visitors`, string(output))
}

func TestAMissingPrivilegeIsExplained(t *testing.T) {
	network := testlab.RequireNetwork(t)
	serve := unprivileged(t, "serve", "--origin", "http://127.0.0.1:1", "--interface", testlab.Interface)
	var output []byte
	require.Error(t, network.Edge.Do(func() (err error) {
		output, err = serve.CombinedOutput()
		return err
	}))
	assert.Regexp(t, `attach to "lab0": .*root.*CAP_BPF`, string(output))
}
