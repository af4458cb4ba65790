package bpf

import (
	"fmt"
	"os"
	"path"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"

	"github.com/foreshore-go/foreshore/internal/bpfsys"
)

// Files returns new descriptors of the chain, by name, for another process's [Options.Inherit].
// The chain stays on the interface while they are open. The caller closes them.
func (c *Chain) Files() (map[string]*os.File, error) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if c.objects == nil {
		return nil, ErrClosed
	}
	fds := map[string]int{linkPin: c.link.(interface{ FD() int }).FD()}
	for name, m := range c.objects.Maps {
		fds[name] = m.FD()
	}
	files := map[string]*os.File{}
	for name, fd := range fds {
		file, err := bpfsys.FileOf(fd, name)
		if err != nil {
			for _, file := range files {
				_ = file.Close() // the first error is the one to report
			}
			return nil, fmt.Errorf("bpf: copy the descriptor of %s: %w", name, err)
		}
		files[path.Join(pinFormat, name)] = file
	}
	return files, nil
}

// inheritance is a running chain's descriptors, named as its pins would be.
type inheritance map[string]*os.File

func (files inheritance) file(name string) (*os.File, error) {
	if file := files[path.Join(pinFormat, name)]; file != nil {
		return file, nil
	}
	return nil, fmt.Errorf("the inherited chain has no %s in format %s, which this release reads", name, pinFormat)
}

// loadLink returns nil if the chain's interface was deleted.
func (files inheritance) loadLink(ifindex int) (link.Link, error) {
	file, err := files.file(linkPin)
	if err != nil {
		return nil, err
	}
	l, err := bpfsys.LinkOf(file)
	if err != nil {
		return nil, fmt.Errorf("open the inherited chain: %w", err)
	}
	linked, isHere, err := bpfsys.LinkedInterface(l)
	if err == nil && linked == ifindex && isHere {
		return l, nil
	}
	_ = l.Close() // the file stays open
	if err == nil && linked != 0 {
		err = fmt.Errorf("the inherited chain is on another interface (index %d)", linked)
	}
	return nil, err
}

func (files inheritance) loadMap(name string) (*ebpf.Map, error) {
	file, err := files.file(name)
	if err != nil {
		return nil, err
	}
	return bpfsys.MapOf(file)
}
