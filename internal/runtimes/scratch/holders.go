package scratch

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"tutti/internal/job"
	"tutti/internal/runtimes/mpilib"
	"tutti/internal/sys/proc"
)

// heldBelow returns those of some segments that some processes, or their descendants, have open or mapped, or are
// named in.
func heldBelow(roots []int, segments []segment) map[fileID]bool {
	wanted, held := map[fileID]bool{}, map[fileID]bool{}
	for _, s := range segments {
		wanted[s.id] = true
	}

	visited := map[int]bool{}
	for queue := slices.Clone(roots); len(queue) > 0 && len(held) < len(wanted); queue = queue[1:] {
		pid := queue[0]
		if visited[pid] {
			continue
		}
		visited[pid] = true

		// A library maps its file before it closes it, so in this order it cannot be missed.
		for _, id := range slices.Concat(openedBy(pid), mappedBy(pid)) {
			if wanted[id] {
				held[id] = true
			}
		}
		for _, s := range segments {
			if mpilib.NamesItsMaker(s.name, pid) {
				held[s.id] = true
			}
		}
		queue = append(queue, proc.Children(pid)...)
	}
	return held
}

// openedBy asks only about files that look like shared memory, since the server of another may not answer.
func openedBy(pid int) (ids []fileID) {
	dir := fmt.Sprintf("/proc/%d/fd/", pid)
	for _, descriptor := range names(dir) {
		target, _ := os.Readlink(dir + descriptor)
		if !strings.Contains(target, "/shm/") {
			continue
		}

		var stat unix.Stat_t
		err := unix.Stat(dir+descriptor, &stat)
		if err == nil {
			ids = append(ids, fileID{stat.Dev, stat.Ino})
		}
	}
	return ids
}

func mappedBy(pid int) (ids []fileID) {
	for _, m := range proc.ReadMaps(pid) {
		if strings.Contains(m.Path, "/shm/") {
			ids = append(ids, fileID{unix.Mkdev(m.File.Major, m.File.Minor), m.File.Inode})
		}
	}
	return ids
}

// startedWith lists the processes that have one of some variables, with its value.
func startedWith(variables job.Env) (pids []int) {
	if len(variables) == 0 {
		return nil
	}

	for _, name := range names("/proc") {
		pid, err := strconv.Atoi(name)
		if err != nil {
			continue
		}
		env, _ := proc.Environ(pid)
		if slices.ContainsFunc(env, func(entry string) bool { return slices.Contains(variables, entry) }) {
			pids = append(pids, pid)
		}
	}
	return pids
}

// programsBelow lists the living processes that could have joined a job, among some and their descendants.
func programsBelow(roots ...int) map[int]bool {
	programs, visited := map[int]bool{}, map[int]bool{}
	for queue := slices.Clone(roots); len(queue) > 0; queue = queue[1:] {
		pid := queue[0]
		if visited[pid] {
			continue
		}
		visited[pid] = true

		if mayJoin(pid) && !isEnding(pid) {
			programs[pid] = true
		}
		queue = append(queue, proc.Children(pid)...)
	}
	return programs
}

func mayJoin(pid int) bool {
	maps := proc.ReadMaps(pid)
	return maps.Mentions("/libmpi") || maps.Mentions("/libpmi") || mpilib.StaticIn(pid).Library != mpilib.Unknown
}

// programsBeside counts the launch's programs that are below no rank, as orphans and some containers are.
func programsBeside(ranks []int, variables job.Env) int {
	beside := programsBelow(slices.Concat(proc.Children(os.Getpid()), startedWith(variables))...)
	for pid := range programsBelow(ranks...) {
		delete(beside, pid)
	}
	return len(beside)
}
