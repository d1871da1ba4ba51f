package pool

import (
	"slices"
	"syscall"
	"time"

	"tutti/internal/sys/proc"
)

// stopLimit is how long clients get to stop their ranks, and then themselves.
const stopLimit = 2 * time.Second

// awaitStopped waits for the clients that have had the same Ctrl-Z, since their word to the ranks goes through the
// pool. It polls, because they are not its children.
func awaitStopped(clients []int) {
	for end := time.Now().Add(stopLimit); len(clients) > 0 && time.Now().Before(end); time.Sleep(5 * time.Millisecond) {
		clients = slices.DeleteFunc(clients, func(pid int) bool { return !isStopping(pid) })
	}
}

func isStopping(pid int) bool {
	info, alive := proc.Inspect(pid)
	group, _ := syscall.Getpgid(pid)
	return alive && !info.Stopped && pid != syscall.Getpid() && group == syscall.Getpgrp()
}
