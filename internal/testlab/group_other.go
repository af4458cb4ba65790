//go:build !linux

package testlab

import "os/exec"

// StartGroup fails.
func (*Host) StartGroup(*exec.Cmd) (kill func(), err error) { return nil, errNotLinux }
