package confine

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// Command returns this very program, even if its file has since been replaced.
func Command(namespaces bool) (*exec.Cmd, error) {
	cmd := exec.Command("/proc/self/exe")
	// A group of its own, so that a terminal's interrupt lets the parent drain.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if namespaces {
		attr := cmd.SysProcAttr
		attr.Cloneflags = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWNET | unix.CLONE_NEWPID | unix.CLONE_NEWIPC | unix.CLONE_NEWUTS
		attr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		attr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	return cmd, nil
}

// Enter confines this process for good, and returns what it could not do. With namespaces, the
// process must have been started by Command(true).
func Enter(namespaces bool) (missing []string) {
	// When memory runs out, a sandbox should die before the proxy. Heaps hold secrets, so no core.
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("900"), 0)
	_ = unix.Setrlimit(unix.RLIMIT_CORE, &unix.Rlimit{})
	if err := closeInherited(); err != nil {
		missing = append(missing, "closing inherited files: "+err.Error())
	}
	if namespaces {
		if err := emptyRoot(); err != nil {
			missing = append(missing, "an empty root: "+err.Error())
		}
	}
	if err := filterCalls(); err != nil {
		missing = append(missing, "seccomp: "+err.Error())
	}
	return missing
}

// closeInherited closes what the program's own parent left open, such as a service manager's
// sockets. Whatever Go opens is marked to close on exec.
func closeInherited() error {
	entries, err := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); fd > 2 && err == nil && flags&unix.FD_CLOEXEC == 0 {
			_ = unix.Close(fd) // it is gone even after an error
		}
	}
	return err
}

func emptyRoot() error {
	if os.Getpid() != 1 { // a stray variable must not change the mounts of the machine
		return errors.New("the process is not in namespaces of its own")
	}
	const place = "/proc" // any directory that is sure to exist
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("making mounts private: %w", err)
	}
	if err := unix.Mount("tmpfs", place, "tmpfs", unix.MS_RDONLY|unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, "size=4k"); err != nil {
		return fmt.Errorf("mounting: %w", err)
	}
	if err := unix.Chdir(place); err != nil {
		return err
	}
	if unix.PivotRoot(".", ".") != nil { // refused where the root is the initial RAM disk
		return unix.Chroot(".")
	}
	return unix.Unmount(".", unix.MNT_DETACH)
}
