package proc

import (
	"fmt"
	"os"
	"slices"
	"strconv"

	"tutti/internal/job/topo"
)

// Rebind moves the threads of this process and of its descendants that are bound to just some CPUs.
func Rebind(from, to topo.Set) {
	// A thread that is started during a round may have the old mask, and is found in the next.
	const maxRounds = 8
	for range maxRounds {
		moved := 0
		for _, info := range withDescendants([]Info{{PID: os.Getpid()}}) {
			moved += rebind(info.PID, from, to)
		}
		if moved == 0 {
			return
		}
	}
}

func rebind(pid int, from, to topo.Set) (moved int) {
	threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
	for _, thread := range threads {
		tid, _ := strconv.Atoi(thread.Name())
		mask, err := Affinity(tid)
		if err != nil || !slices.Equal(mask, from) {
			continue
		}

		err = SetAffinity(tid, to)
		if err == nil {
			moved++
		}
	}
	return moved
}
