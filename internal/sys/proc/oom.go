package proc

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
)

// OOMWatch tells whether the kernel has killed a process for want of memory. It goes by a count: that of this
// process's cgroup if it keeps one, and otherwise the machine's.
type OOMWatch struct {
	file string
	// shared means that other jobs add to the count.
	shared bool

	mu sync.Mutex
	// known is the kills that came before the watch, or have been claimed.
	known int
}

// WatchOOM begins a watch. root is "" except in tests.
func WatchOOM(root string) *OOMWatch {
	for _, dir := range cgroupDirs(root, "memory") {
		if strings.HasPrefix(path.Base(dir), "task_") { // Slurm gives each task of a step its own
			continue
		}
		for _, file := range []string{dir + "/memory.events", dir + "/memory.oom_control"} {
			kills, counted := oomKills(file)
			if counted {
				return &OOMWatch{file: file, known: kills, shared: hasOtherJobs(dir)}
			}
		}
	}
	kills, _ := oomKills(root + "/proc/vmstat")
	return &OOMWatch{file: root + "/proc/vmstat", known: kills, shared: true}
}

// Claim puts one new kill down to a rank that has died of SIGKILL. sure is false if it may have been another job's.
func (w *OOMWatch) Claim() (killed, sure bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	kills, _ := oomKills(w.file)
	if kills <= w.known {
		return false, false
	}
	w.known++
	return true, !w.shared && !hasOtherJobs(path.Dir(w.file))
}

func oomKills(file string) (kills int, counted bool) {
	text, _ := os.ReadFile(file)
	_, rest, counted := strings.Cut(string(text), "\noom_kill ")
	count, _, _ := strings.Cut(rest, "\n")
	kills, _ = strconv.Atoi(count)
	return kills, counted
}

// hasOtherJobs reports whether a cgroup has a process that is neither above nor below this one.
func hasOtherJobs(dir string) bool {
	if strings.Contains(dir, "/step_") && !strings.Contains(dir, "/step_batch") &&
		!strings.Contains(dir, "/step_extern") {
		return false // a Slurm step holds one launch
	}
	self, other := os.Getpid(), false
	_ = filepath.WalkDir(dir, func(folder string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return nil // a cgroup that has just gone has no process
		}
		members, _ := os.ReadFile(folder + "/cgroup.procs")
		for word := range strings.FieldsSeq(string(members)) {
			pid, _ := strconv.Atoi(word)
			if _, alive := Inspect(pid); alive && !isAbove(pid, self) && !isAbove(self, pid) {
				other = true
				return fs.SkipAll
			}
		}
		return nil
	})
	return other
}

// isAbove reports whether a process is another or one of its ancestors.
func isAbove(upper, lower int) bool {
	for lower != upper && lower > 0 {
		info, _ := Inspect(lower)
		lower = info.Parent
	}
	return lower == upper
}
