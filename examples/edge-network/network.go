package main

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/foreshore-go/foreshore/internal/testlab"
)

const serversEach = 3

// A network is two data centres that announce the same addresses, and the origin, which is in Porto.
type network struct {
	dir, binary, pins string
	porto, lisbon     *dataCentre
	origin            *origin
	visitors          int
	flows             flowBook
	// trusted holds the site's certificate, and visitors accept no other.
	trusted *x509.CertPool
	closers []func()
}

type dataCentre struct {
	*testlab.DataCentre
	name  string
	bird  *testlab.BIRD
	etcd  *testlab.RouterEtcd
	nodes []*node
}

func checkMachine() error {
	if runtime.GOOS != "linux" || os.Geteuid() != 0 {
		return errors.New("network namespaces and XDP need Linux and root")
	}
	for _, program := range []string{"bird", "birdc", "etcd"} {
		if _, err := testlab.FindProgram(program); err != nil {
			return fmt.Errorf("%w: Debian's packages are bird2 and etcd-server", err)
		}
	}
	return nil
}

// build starts all but the nodes. Call close even if it fails.
func (n *network) build(ctx context.Context, binary string) error {
	if err := n.findBinary(ctx, binary); err != nil {
		return err
	}
	pins, unmount, err := testlab.MountBPFFS()
	if err != nil {
		return err
	}
	n.pins, n.closers = pins, append(n.closers, unmount)
	first, second, err := testlab.NewDataCentrePair(testlab.DataCentreOptions{Servers: serversEach, ClientAddresses: 64})
	if err != nil {
		return err
	}
	n.closers = append(n.closers, first.Close, second.Close)
	n.porto, n.lisbon = &dataCentre{DataCentre: first, name: "porto"}, &dataCentre{DataCentre: second, name: "lisbon"}
	if err := errors.Join(n.equip(n.porto), n.equip(n.lisbon)); err != nil {
		return err
	}
	if n.origin, err = startOrigin(n.porto.Router); err != nil {
		return err
	}
	n.closers = append(n.closers, n.origin.close)
	return n.writeFiles()
}

func (n *network) findBinary(ctx context.Context, given string) (err error) {
	if given != "" {
		if given, err = exec.LookPath(given); err == nil {
			n.binary, err = filepath.Abs(given)
		}
		return err
	}
	n.binary = n.path("edge-node")
	output, err := exec.CommandContext(ctx, "go", "build", "-o", n.binary, "github.com/foreshore-go/foreshore/cmd/edge-node").CombinedOutput()
	if err != nil {
		return fmt.Errorf("build edge-node, which needs Go and the checkout, or else -edge-node FILE: %w\n%s", err, output)
	}
	return nil
}

func (n *network) equip(dc *dataCentre) (err error) {
	for i, server := range dc.Servers() {
		added := &node{Server: server, name: fmt.Sprint(dc.name, "-", i+1), dc: dc, network: n}
		dc.nodes, n.closers = append(dc.nodes, added), append(n.closers, added.kill)
	}
	dir := n.path(dc.name)
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	if dc.bird, err = dc.StartBIRD(dir, testlab.BIRDOptions{}); err == nil {
		dc.etcd, err = dc.StartEtcd(dir, testlab.EtcdOptions{MutualTLS: true})
	}
	return err
}

func (n *network) close() {
	for _, closePart := range slices.Backward(n.closers) {
		closePart()
	}
}

func (n *network) path(name string) string { return filepath.Join(n.dir, name) }

func (n *network) all() []*node { return slices.Concat(n.porto.nodes, n.lisbon.nodes) }

func (n *network) running() []*node { return slices.Concat(n.porto.running(), n.lisbon.running()) }

func (dc *dataCentre) running() []*node {
	return slices.DeleteFunc(slices.Clone(dc.nodes), func(each *node) bool { return !each.isRunning() })
}

// root holds the configuration. Only its file has sites.
func (n *network) root() *node { return n.porto.nodes[0] }

// canary is the first to get a change.
func (n *network) canary() *node { return n.porto.nodes[1] }

func (n *network) newcomer() *node { return n.lisbon.nodes[2] }

// without returns a copy of nodes that lacks one.
func without(nodes []*node, one *node) []*node {
	return slices.DeleteFunc(slices.Clone(nodes), func(each *node) bool { return each == one })
}
