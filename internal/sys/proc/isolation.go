package proc

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
)

// Isolation is what a process has of its own, and the caller has not.
type Isolation struct {
	// Users and PIDs are namespaces.
	Users, PIDs bool
	// Filter is one of its system calls.
	Filter bool
}

// IsolationOf takes a process of a rank. A PID namespace that has begun above that rank is not the process's own.
func IsolationOf(pid, rank int) Isolation {
	filters := regexp.MustCompile(`(?m)^Seccomp.*$`)
	ours := filters.FindAllString(string(Status(os.Getpid())), -1)
	theirs := filters.FindAllString(string(Status(pid)), -1)
	return Isolation{Users: hasOwn(pid, "user"), PIDs: hasOwnPIDs(pid, rank), Filter: !slices.Equal(ours, theirs)}
}

// hasOwn is false for a process that may not be examined.
func hasOwn(pid int, namespace string) bool {
	theirs, err := os.Readlink(fmt.Sprintf("/proc/%d/ns/%s", pid, namespace))
	if err != nil {
		return false
	}
	ours, _ := os.Readlink("/proc/self/ns/" + namespace)
	return theirs != ours
}

// hasOwnPIDs reports whether a PID namespace begins between a process and one of its ancestors, inclusive.
func hasOwnPIDs(pid, ancestor int) bool {
	isFirst := regexp.MustCompile(`(?m)^NSpid:\s+\d+\s(.*\s)?1$`)
	for pid > 1 {
		if isFirst.Match(Status(pid)) {
			return true
		}
		if pid == ancestor {
			return false
		}

		info, _ := Inspect(pid)
		pid = info.Parent
	}
	return false
}

// FindContained returns a process with mounts of its own that is wanted, or 0. It tries the highest pids first, which
// are most likely the newest.
func FindContained(isWanted func(pid int) bool) int {
	entries, _ := os.ReadDir("/proc")
	var pids []int
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err == nil {
			pids = append(pids, pid)
		}
	}

	slices.Sort(pids)
	for _, pid := range slices.Backward(pids) {
		if hasOwn(pid, "mnt") && isWanted(pid) {
			return pid
		}
	}
	return 0
}
