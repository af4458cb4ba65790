package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/foreshore-go/foreshore/internal/testlab"
)

// A node is a server, and the edge-node that runs on it.
type node struct {
	*testlab.Server
	name    string
	dc      *dataCentre
	network *network
	// end kills the process and its successors. It is nil while there is none.
	end func()
}

func (n *node) String() string { return n.name }

// start does not wait for the node to serve.
func (n *node) start() error {
	log, err := os.OpenFile(n.network.path(n.name+".log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(n.network.binary, "serve", "--config", n.name+".yaml")
	cmd.Dir, cmd.Stderr = n.network.dir, log
	n.end, err = n.StartGroup(cmd)
	return err
}

func (n *node) isRunning() bool { return n.end != nil }

// kill sends SIGKILL.
func (n *node) kill() {
	if n.isRunning() {
		n.end()
		n.end = nil
	}
}

// command runs one of edge-node's commands on this node, as its operator would.
func (n *node) command(ctx context.Context, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, n.network.binary, append(args, "--data-dir", n.name)...)
	cmd.Dir = n.network.dir
	output, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("edge-node %s on %v: %w\n%s", strings.Join(args, " "), n, err, output)
	}
	return string(output), err
}

func (n *node) dataFile(name string) string { return filepath.Join(n.network.dir, n.name, name) }
