// Package stepd tells Slurm's signals from all others. They come from the slurmstepd above a process.
package stepd

import (
	"os"
	"strings"

	"tutti/internal/sys/proc"
	"tutti/internal/sys/sigaction"
)

// Tap diverts Slurm's signals to this process. It comes after any signal.Notify.
func Tap() (*sigaction.Tap, error) { return sigaction.NewTap(find(os.Getppid(), proc.Inspect)) }

// find returns the pid of the nearest slurmstepd, as the kernel names the sender of its signals.
//
// Where /proc hides other users' processes, the first hidden ancestor is taken for it. In a container with pids of its
// own, every sender outside has the pid 0.
func find(pid int, inspect func(int) (proc.Info, bool)) int {
	const maxDepth = 1000 // a reused pid can make a loop
	for depth := 0; pid != 0 && depth < maxDepth; depth++ {
		info, visible := inspect(pid)
		if !visible || strings.HasPrefix(info.Name, "slurmstepd") {
			return pid
		}
		pid = info.Parent
	}
	return 0
}
