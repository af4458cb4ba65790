package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/foreshore-go/foreshore/internal/testlab"
)

// TestCompletionInBash types each line into an interactive bash, presses Tab, and reads what the line has become.
func TestCompletionInBash(t *testing.T) {
	const library = "/usr/share/bash-completion/bash_completion"
	if _, err := os.Stat(library); err != nil {
		testlab.Skip(t, "bash-completion is not installed")
	}
	dir := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(dir, "state"), 0o700))
	for _, name := range []string{"edge.yaml", "edge.log", "flood.pcap", "status.txt"} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
	}
	lines := []struct{ typed, want string }{
		{"vers", "version"},
		{"rollout pa", "rollout pause"},
		{"completion fi", "completion fish"},
		{"check ed", "check edge.yaml"},
		{"check edge.yaml ed", "check edge.yaml ed"},
		{"check edge.yaml --request statu", "check edge.yaml --request status.txt"},
		{"serve --conf\ted", "serve --config edge.yaml"},
		{"serve --interface l", "serve --interface lo"},
		{"serve --origin fl", "serve --origin fl"},
		{"status --data-dir st", "status --data-dir state/"},
		{"status fl", "status fl"},
		{"replay fl", "replay flood.pcap"},
		{"store restore fl", "store restore flood.pcap"},
		{"switch ca\tof", "switch cache off"},
		{"switch rule of", "switch rule of"},
		{"switch rule 942100 r", "switch rule 942100 reset"},
		{"switch ratelimit off r", "switch ratelimit off r"},
	}
	keys := "source " + library + "; source <(edge-node completion bash)\n"
	var want strings.Builder
	for _, line := range lines {
		keys += "edge-node " + line.typed + "\t\x01echo \n" // Ctrl-A goes to the start of the line
		want.WriteString("edge-node " + line.want + "\n")
	}
	bash := exec.CommandContext(t.Context(), testlab.Program(t, "bash"), "--norc", "-i")
	bash.Dir, bash.Stdin = dir, strings.NewReader(keys)
	bash.Env = append(os.Environ(), "HOME="+t.TempDir(), "HISTFILE=", "INPUTRC=/dev/null", "TERM=dumb")
	bash.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // or it would take over the terminal
	got, err := bash.Output()
	require.NoError(t, err)
	assert.Equal(t, want.String(), string(got))
}
