package main

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	shellwords "mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/interp"
	"mvdan.cc/sh/v3/syntax"

	"github.com/foreshore-go/foreshore/cmd/edge-node/internal/control"
	"github.com/foreshore-go/foreshore/internal/testlab"
	"github.com/foreshore-go/foreshore/internal/testlab/manual"
)

// TestTheManualsCommandsRun types each block that uses a node into a shell, in a home directory of its own.
func TestTheManualsCommandsRun(t *testing.T) {
	if testing.Short() {
		t.Skip("it starts a node for each block")
	}
	m := manual.Read(t)
	for _, page := range m.Pages {
		for _, block := range page.Blocks {
			file := script(t, block)
			if file == nil || block.NotRun != "" || !slices.ContainsFunc(callsIn(t, file), usesANode) {
				continue
			}
			t.Run(filepath.Base(block.Place.String()), func(t *testing.T) {
				newTerminal(t, namedFiles(t, m)).run(file)
			})
		}
	}
}

func usesANode(words []string) bool {
	_, isNode := nodeArguments(words)
	return isNode || words[0] == "curl" || words[0] == "sudo"
}

// terminal runs commands as they are written, but for the ports: those of the manual stand for free ones on loopback.
type terminal struct {
	t      *testing.T
	dir    string
	env    []string
	origin string
	// node is nil until one is serving.
	node *control.Listeners
}

func newTerminal(t *testing.T, dir string) *terminal {
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "hello\n") }))
	t.Cleanup(origin.Close)
	term := &terminal{t: t, dir: dir, origin: origin.URL, env: []string{"HOME=" + dir, "TMPDIR=" + dir, "PATH=" + os.Getenv("PATH")}}
	term.configure("waf: {crs: {mode: log}}")
	return term
}

func (term *terminal) configure(firewall string) {
	text := strings.Replace(wholeFile(firewall+"\n"), "http://127.0.0.1:3000", term.origin, 1)
	save(term.t, filepath.Join(term.dir, "edge.yaml"), []byte(text))
}

func (term *terminal) run(file *syntax.File) {
	runner, err := interp.New(
		interp.Dir(term.dir), interp.Env(shellwords.ListEnviron(term.env...)), interp.Params("-e", "-o", "pipefail"),
		interp.StdIO(nil, term.t.Output(), term.t.Output()),
		interp.ExecHandlers(func(next interp.ExecHandlerFunc) interp.ExecHandlerFunc {
			return func(ctx context.Context, words []string) error { return term.exec(ctx, words, next) }
		}),
	)
	require.NoError(term.t, err)
	ctx, cancel := context.WithTimeout(term.t.Context(), 3*time.Minute)
	defer cancel()
	if !slices.ContainsFunc(callsIn(term.t, file), needsNoNode) {
		term.serve([]string{"serve", "--config", "edge.yaml"})
		term.configure("waf: {crs: {mode: block}}") // something to apply
	}
	require.NoError(term.t, runner.Run(ctx, file))
}

func needsNoNode(words []string) bool {
	args, isNode := nodeArguments(words)
	return isNode && len(args) > 0 && slices.Contains([]string{"serve", "demo", "replay", "version", "completion"}, args[0])
}

// exec lets through only what stays within the test.
func (term *terminal) exec(ctx context.Context, words []string, next interp.ExecHandlerFunc) error {
	args, isNode := nodeArguments(words)
	switch {
	case isNode && args[0] == "serve":
		term.serve(args)
		return nil
	case isNode && args[0] == "demo":
		return term.beginDemo(ctx, args)
	case isNode:
		if args[0] == "replay" {
			term.saveCaptures()
		}
		return next(ctx, append([]string{"edge-node"}, args...))
	case words[0] == "curl" && term.node != nil:
		for i, word := range args {
			for written, bound := range map[string]string{
				"http://127.0.0.1:8080/": "http://" + term.node.HTTP, "https://127.0.0.1:8443/": "https://" + term.node.HTTPS,
				"http://127.0.0.1:9090/": "http://" + term.node.Admin,
			} {
				if path, ok := strings.CutPrefix(word, written); ok && i == len(args)-1 {
					curl := []string{testlab.Program(term.t, "curl"), "--fail", "--silent", "--show-error"}
					return next(ctx, slices.Concat(curl, args[:i], []string{bound + "/" + path}))
				}
			}
		}
	case words[0] == "cat":
		return next(ctx, words)
	case slices.Equal(words, []string{"go", "test", "./..."}):
		return nil // which this is part of
	}
	return fmt.Errorf("%q cannot run in a test: put <!-- not run: REASON --> above the block", words)
}

func (term *terminal) command(ctx context.Context, args []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "edge-node", args...)
	cmd.Dir, cmd.Env = term.dir, term.env
	return cmd
}

// serve leaves the node running, as in another window.
func (term *terminal) serve(args []string) {
	t := term.t
	require.False(t, slices.Contains(args, "--interface") || slices.Contains(args, "--dns"), "put <!-- not run: REASON --> above the block")
	args = append(slices.Clone(args), "--http", "127.0.0.1:0", "--https", "127.0.0.1:0", "--admin", "127.0.0.1:0")
	if i := slices.Index(args, "--origin"); i >= 0 {
		args[i+1] = term.origin
	}
	log, err := os.Create(filepath.Join(term.dir, "log"))
	require.NoError(t, err)
	defer log.Close()
	cmd := term.command(t.Context(), args)
	cmd.Stderr = log
	inOwnGroup(t, cmd, (*exec.Cmd).Start)
	for deadline := time.Now().Add(time.Minute); term.node == nil; time.Sleep(10 * time.Millisecond) {
		messages, err := os.ReadFile(log.Name())
		require.NoError(t, err)
		require.True(t, time.Now().Before(deadline) && !bytes.HasPrefix(messages, []byte("edge-node:")), "the node did not start:\n%s", messages)
		if bytes.Contains(messages, []byte("msg=serving")) {
			status, err := control.FetchStatus(t.Context(), filepath.Join(term.dir, ".local", "state", "edge-node"))
			require.NoError(t, err)
			term.node = &status.Listeners
		}
	}
}

// beginDemo presses Ctrl-C once the shop has answered. Other tests watch the whole tour.
func (term *terminal) beginDemo(ctx context.Context, args []string) error {
	cmd := term.command(ctx, args)
	cmd.Stderr = term.t.Output()
	output, err := cmd.StdoutPipe()
	require.NoError(term.t, err)
	require.NoError(term.t, cmd.Start())
	answered := false
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if !answered && strings.Contains(lines.Text(), "200 OK") {
			answered = cmd.Process.Signal(os.Interrupt) == nil
		}
	}
	err = cmd.Wait()
	require.True(term.t, answered, "the demo's shop did not answer")
	return err
}

func (term *terminal) saveCaptures() {
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	_, err := zipper.Write(capture(term.t, 4))
	require.NoError(term.t, err)
	require.NoError(term.t, zipper.Close())
	save(term.t, filepath.Join(term.dir, "flood.pcap.gz"), zipped.Bytes())
	save(term.t, filepath.Join(term.dir, "quiet-day.pcap"), capture(term.t, 0))
}
