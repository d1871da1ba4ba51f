// Package sender tells a scheduler's signals from all others. They come from its daemon above a process, which is
// known by its name.
package sender

import (
	"cmp"
	"os"
	"slices"
	"strings"
	"syscall"

	"tutti/internal/job"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/sigaction"
)

// Ending describes, in the place of a name, a scheduler that has two daemons above a process and ends a job with other
// signals than SIGTERM. Tap reports those as SIGTERM, so that all schedulers' endings look alike.
func Ending(name, second string, endings ...syscall.Signal) string {
	words := []string{name, second}
	for _, signal := range endings {
		words = append(words, job.SignalName(signal))
	}
	return strings.Join(words, ",")
}

// Tap diverts the signals that the named ancestor sends to this process, for as long as that lives. It comes after any
// signal.Notify. Without a name it diverts none, and gives nil.
func Tap(name string) (<-chan sigaction.Arrival, error) {
	if name == "" {
		return nil, nil
	}
	first, rest, _ := strings.Cut(name, ",")
	second, endings, _ := strings.Cut(rest, ",")

	find := func(name string) int { return Find(name, os.Getppid(), proc.Inspect) }
	tap, err := sigaction.NewTap(find(first), find(cmp.Or(second, first)))
	if err != nil {
		return nil, err
	}
	if endings == "" {
		return tap.Signals, nil
	}
	return asSIGTERM(strings.Split(endings, ","), tap.Signals), nil
}

func asSIGTERM(endings []string, tapped <-chan sigaction.Arrival) <-chan sigaction.Arrival {
	renamed := make(chan sigaction.Arrival)
	go func() {
		defer close(renamed)
		for arrival := range tapped {
			if slices.Contains(endings, job.SignalName(arrival.Signal)) {
				arrival.Signal = syscall.SIGTERM
			}
			renamed <- arrival
		}
	}()
	return renamed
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
