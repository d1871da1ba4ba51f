package proc

import (
	"os"
	"path"
	"strconv"
	"strings"
)

// OOMKills counts the processes that the kernel has killed for want of memory: in this process's cgroup
// if that keeps a count, and otherwise on the machine.
func OOMKills() int {
	var files []string
	for _, dir := range cgroupDirs("", "memory") {
		if !strings.HasPrefix(path.Base(dir), "task_") { // Slurm gives each task of a step its own
			files = append(files, dir+"/memory.events", dir+"/memory.oom_control")
		}
	}
	for _, file := range append(files, "/proc/vmstat") {
		text, _ := os.ReadFile(file)
		if _, rest, found := strings.Cut(string(text), "\noom_kill "); found {
			count, _, _ := strings.Cut(rest, "\n")
			kills, _ := strconv.Atoi(count)
			return kills
		}
	}
	return 0
}
