package handover

import (
	"bytes"
	"os"
	"strconv"
)

// children returns the IDs of this process's children, but for those that lead a process group, as a Worker's sandbox does.
func children() (pids []int) {
	self := strconv.Itoa(os.Getpid())
	entries, _ := os.ReadDir("/proc") // without it, tableflip's own timeout ends a successor
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat") // it may have gone
		// The state, the parent and the group follow the name, which may hold anything.
		if fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:]); len(fields) > 2 && string(fields[1]) == self && string(fields[2]) != entry.Name() {
			pids = append(pids, pid)
		}
	}
	return pids
}
