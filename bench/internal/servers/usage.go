package servers

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// Fields of /proc/PID/stat, counted from the one after the name.
const parentField, userField, systemField, residentField = 1, 11, 12, 21

// cpuTime returns the user and system time of a process and of its running descendants.
func cpuTime(pid int) (time.Duration, error) {
	const tick = 10 * time.Millisecond // fixed by Linux's ABI
	ticks, err := sumOverFamily(pid, userField, systemField)
	return time.Duration(ticks) * tick, err
}

// Resident returns the bytes of memory that the server and its descendants hold.
func (s *Server) Resident() (int, error) {
	pages, err := sumOverFamily(s.PID, residentField)
	return pages * os.Getpagesize(), err
}

func sumOverFamily(pid int, summed ...int) (int, error) {
	files, _ := filepath.Glob("/proc/[0-9]*/stat")
	if len(files) == 0 {
		return 0, fmt.Errorf("reading what process %d uses needs Linux's /proc", pid)
	}
	parents, amounts := map[string]string{}, map[string]int{}
	for _, file := range files {
		data, _ := os.ReadFile(file) // another process may just have ended
		stat := string(data)
		fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
		if len(fields) <= residentField {
			continue
		}
		id, _, _ := strings.Cut(stat, " ")
		parents[id] = fields[parentField]
		for _, field := range summed {
			amount, err := strconv.Atoi(fields[field])
			if err != nil {
				return 0, err
			}
			amounts[id] += amount
		}
	}
	total := 0
	for id, amount := range amounts {
		for ; id != ""; id = parents[id] {
			if id == strconv.Itoa(pid) {
				total += amount
			}
		}
	}
	return total, nil
}
