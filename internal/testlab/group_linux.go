package testlab

import (
	"os/exec"
	"syscall"
)

// StartGroup starts a command inside the host, in a process group of its own. kill sends SIGKILL to it
// and to all that it has started. Call it once.
func (h *Host) StartGroup(cmd *exec.Cmd) (kill func(), err error) {
	cmd.SysProcAttr = dieWithParent()
	cmd.SysProcAttr.Setpgid = true
	if err := h.Start(cmd); err != nil {
		return nil, err
	}
	return func() {
		// Until it is waited for, its ID cannot pass to another process.
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		_ = cmd.Wait()
	}, nil
}
