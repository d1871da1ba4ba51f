package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// PBS knows a job's processes by their sessions. All the cluster's nodes have one space of pids.

func noteSession(id string, session int) {
	note(id, fmt.Sprint("sessions/", thisNode(), ".", session), "")
}

// sessionsOf takes a pattern for the nodes.
func sessionsOf(id, nodes string) (sessions []int) {
	paths, _ := filepath.Glob(pathOf(id, "sessions/"+nodes+".*"))
	for _, path := range paths {
		session, _ := strconv.Atoi(filepath.Ext(path)[1:])
		sessions = append(sessions, session)
	}
	return sessions
}

type process struct {
	pid, began int
	cpuTime    time.Duration
}

// members lists the living processes of some sessions, the youngest first.
func members(sessions []int) (found []process) {
	const session, userTime, systemTime, began = 3, 11, 12, 19
	const tick = 10 * time.Millisecond
	paths, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, path := range paths {
		text, _ := os.ReadFile(path)
		fields := strings.Fields(string(text[strings.LastIndexByte(string(text), ')')+1:]))
		number := func(field int) int {
			value, _ := strconv.Atoi(fields[field])
			return value
		}
		if len(fields) <= began || fields[0] == "Z" || !slices.Contains(sessions, number(session)) {
			continue
		}

		pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
		found = append(found, process{pid, number(began), time.Duration(number(userTime)+number(systemTime)) * tick})
	}
	slices.SortFunc(found, func(a, b process) int { return b.began - a.began })
	return found
}

// signalAll reaches children before their parents, as PBS does.
func signalAll(sessions []int, signal syscall.Signal) {
	for _, member := range members(sessions) {
		_ = syscall.Kill(member.pid, signal) // It may have ended meanwhile.
	}
}

func cpuTime(sessions []int) (total time.Duration) {
	for _, member := range members(sessions) {
		total += member.cpuTime
	}
	return total
}
