package proc

import (
	"fmt"
	"os"
	"strconv"
	"strings"
)

// Threads lists those of a process in the order of their creation, which puts the main thread first.
func Threads(pid int) (threads []int) {
	dir, err := os.Open(fmt.Sprintf("/proc/%d/task", pid))
	if err != nil {
		return nil
	}
	defer dir.Close()

	names, _ := dir.Readdirnames(0)
	for _, name := range names {
		id, _ := strconv.Atoi(name)
		threads = append(threads, id)
	}
	return threads
}

// Status returns the text of a thread's status file, which is empty if the thread is gone.
func Status(thread int) []byte {
	status, _ := readSmall(fmt.Sprintf("/proc/%d/status", thread))
	return status
}

// Switches counts how often a thread has left its CPU, to sleep or because its turn was over.
type Switches struct{ Voluntary, Involuntary int }

// SwitchesOf gives zeros for a thread that is gone.
func SwitchesOf(thread int) (switches Switches) {
	_, counts, _ := strings.Cut(string(Status(thread)), "\nvoluntary_ctxt_switches:")
	_, _ = fmt.Sscanf(counts, "%d\nnonvoluntary_ctxt_switches: %d", &switches.Voluntary, &switches.Involuntary)
	return switches
}
