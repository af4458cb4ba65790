//go:build linux

package faulttest

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// process is a place in the tree, and the child that runs there now.
type process struct {
	t    *testing.T
	name string
	opts childOptions
	// address is nil while it is down. Each start makes a new pointer.
	address atomic.Pointer[string]
	cmd     *exec.Cmd
}

// start reports false if the store refused its files as corrupt.
func (p *process) start() bool {
	encoded, err := json.Marshal(p.opts)
	require.NoError(p.t, err)
	cmd := exec.Command(os.Args[0])
	cmd.Env, cmd.Stderr = append(os.Environ(), childVariable+"="+string(encoded), "GORACE=halt_on_error=1"), p.t.Output()
	_, err = cmd.StdinPipe()
	require.NoError(p.t, err)
	output, err := cmd.StdoutPipe()
	require.NoError(p.t, err)
	require.NoError(p.t, cmd.Start())
	line, err := bufio.NewReader(output).ReadString('\n')
	if err != nil {
		_ = cmd.Wait()
		require.Equal(p.t, exitCorrupt, cmd.ProcessState.ExitCode(), "%s did not start", p.name)
		return false
	}
	p.cmd = cmd
	p.address.Store(new(strings.TrimSpace(line)))
	return true
}

func (p *process) kill() {
	if p.address.Swap(nil) == nil {
		return
	}
	_ = p.cmd.Process.Kill()
	if _ = p.cmd.Wait(); p.cmd.ProcessState.Exited() {
		p.t.Errorf("%s had died by itself: %v", p.name, p.cmd.ProcessState)
	}
}

var client = &http.Client{Timeout: 20 * time.Second, Transport: &http.Transport{MaxIdleConnsPerHost: 8}}

func call[Out, In any](address *string, path string, in In) (out Out, err error) {
	if address == nil {
		return out, errors.New("it is down")
	}
	body, err := json.Marshal(in)
	if err != nil {
		return out, err
	}
	response, err := client.Post("http://"+*address+path, "application/json", bytes.NewReader(body))
	if err != nil {
		return out, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		reason, _ := io.ReadAll(response.Body)
		return out, fmt.Errorf("%s", reason)
	}
	return out, json.NewDecoder(response.Body).Decode(&out)
}
