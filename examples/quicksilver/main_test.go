package main

import (
	"bufio"
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEveryCommand(t *testing.T) {
	t.Setenv("QUICKSILVER_TOKEN", "a token that is long enough")
	dir, err := os.MkdirTemp("", "qs") //nolint:usetesting // a socket's path must be short
	require.NoError(t, err)
	defer os.RemoveAll(dir)
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	firstLine := func(args ...string) string {
		r, w := io.Pipe()
		defer r.Close()
		running.Go(func() { w.CloseWithError(run(ctx, args, nil, w)) })
		line, err := bufio.NewReader(r).ReadString('\n')
		require.NoError(t, err)
		return strings.TrimSpace(line)
	}
	output := func(in string, args ...string) string {
		var out strings.Builder
		if err := run(ctx, args, strings.NewReader(in), &out); err != nil {
			return "error: " + err.Error()
		}
		return out.String()
	}

	root, replica := filepath.Join(dir, "root"), filepath.Join(dir, "copy")
	firstLine("serve", replica, "127.0.0.1:0", firstLine("serve", root, "127.0.0.1:0"))
	pos := strings.TrimSpace(output("", "put", root, "greeting", "hello"))
	assert.Equal(t, pos+` put "greeting" "hello"`, firstLine("watch", root, "greet", "1:0"))
	require.Eventually(t, func() bool { return output("", "get", replica, "greeting") == "hello\n" }, 10*time.Second, time.Millisecond)
	assert.Equal(t, "error: quicksilver: the key does not exist", output("", "get", replica, "other"))
	assert.Equal(t, "error: quicksilver: only the root takes writes", output("", "put", replica, "greeting", "hi"))

	backup := output("", "backup", replica)
	assert.Regexp(t, `^\d{13}:2:`, output("", "promote", replica))
	assert.Regexp(t, `:3:`, output("", "put", replica, "greeting", "hi"))
	assert.Regexp(t, `^\d{13}:2:`, output(backup, "restore", replica))
	assert.Equal(t, "hello\n", output("", "get", replica, "greeting"))
}
