//go:build !linux

package testlab

import (
	"net/netip"
	"syscall"
)

func (*namespace) create() error           { return errNotLinux }
func (*DataCentre) create() error          { return errNotLinux }
func (*Server) create(subnet, int) error   { return errNotLinux }
func (*DataCentre) link(*DataCentre) error { return errNotLinux }
func dieWithParent() *syscall.SysProcAttr  { return nil }

// Cut fails.
func (*Server) Cut() error { return errNotLinux }

// Restore fails.
func (*Server) Restore() error { return errNotLinux }

// RouteVIPs fails.
func (*DataCentre) RouteVIPs(netip.Prefix, ...*Server) error { return errNotLinux }

// NextHops fails.
func (*DataCentre) NextHops(netip.Prefix) ([]netip.Addr, error) { return nil, errNotLinux }

// Rehash fails.
func (*DataCentre) Rehash() error { return errNotLinux }

// SetClientMTU fails.
func (*DataCentre) SetClientMTU(int) error { return errNotLinux }
