//go:build !linux

package testlab

import (
	"errors"
	"fmt"
)

var errNotLinux = fmt.Errorf("%w: this is not Linux", errors.ErrUnsupported)

type namespace struct{}

func (*namespace) do(func() error) error { return errNotLinux }
func (*namespace) close()                {}
func (*Network) create() error           { return errNotLinux }

// Unplug fails.
func (*Network) Unplug() error { return errNotLinux }

// Wire puts raw frames on a host's end of the link, on Linux.
type Wire struct{}

// OpenWire fails.
func (*Host) OpenWire() (*Wire, error) { return nil, errNotLinux }

// Send fails.
func (*Wire) Send([]byte) error { return errNotLinux }

// Close fails.
func (*Wire) Close() error { return errNotLinux }

// XDPProgramID fails.
func (*Host) XDPProgramID() (uint32, error) { return 0, errNotLinux }

// MountBPFFS fails.
func MountBPFFS() (dir string, remove func(), err error) { return "", nil, errNotLinux }

// TCProgramID fails.
func (*Host) TCProgramID() (uint32, error) { return 0, errNotLinux }

// SetMTU fails.
func (*Host) SetMTU(int) error { return errNotLinux }
