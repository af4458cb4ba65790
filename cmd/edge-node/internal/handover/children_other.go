//go:build !linux

package handover

import (
	"os"
	"os/exec"
	"strconv"
	"strings"
)

// children returns the IDs of this process's children.
func children() (pids []int) {
	listing, _ := exec.Command("pgrep", "-P", strconv.Itoa(os.Getpid())).Output() // it fails if there are none
	for field := range strings.FieldsSeq(string(listing)) {
		if pid, err := strconv.Atoi(field); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}
