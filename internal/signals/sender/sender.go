// Package sender tells a scheduler's signals from all others. They come from its daemon above a process, which is
// known by its name.
package sender

import (
	"os"
	"strings"

	"tutti/internal/sys/proc"
	"tutti/internal/sys/sigaction"
)

// Tap diverts the signals that the named ancestor sends to this process, for as long as that lives. It comes after any
// signal.Notify. Without a name it diverts none, and gives nil.
func Tap(name string) (<-chan sigaction.Arrival, error) {
	if name == "" {
		return nil, nil
	}
	tap, err := sigaction.NewTap(Find(name, os.Getppid(), proc.Inspect))
	if err != nil {
		return nil, err
	}
	return tap.Signals, nil
}

// Find returns the pid of the nearest process of that name, from pid upwards, as the kernel names it when it sends a
// signal.
//
// Where /proc hides other users' processes, the first hidden ancestor is taken for it. In a container with pids of its
// own, every sender outside has the pid 0.
func Find(name string, pid int, inspect func(int) (proc.Info, bool)) int {
	const maxDepth = 1000 // A reused pid can make a loop.
	for depth := 0; pid != 0 && depth < maxDepth; depth++ {
		info, visible := inspect(pid)
		if !visible || strings.HasPrefix(info.Name, name) {
			return pid
		}
		pid = info.Parent
	}
	return 0
}
