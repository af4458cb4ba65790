//go:build !linux

package bpfsys

import (
	"os"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"
)

// FileOf is unsupported.
func FileOf(int, string) (*os.File, error) { return nil, Supported() }

// LinkOf is unsupported.
func LinkOf(*os.File) (link.Link, error) { return nil, Supported() }

// MapOf is unsupported.
func MapOf(*os.File) (*ebpf.Map, error) { return nil, Supported() }
