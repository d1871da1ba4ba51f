// Package boot starts agents, locally, by ssh or by srun, and gives their parents a connection to each.
// It also reads the schedulers' allocations.
package boot

import (
	"fmt"
	"os"
	"syscall"
	"time"

	"tutti/internal/job"
	"tutti/internal/proc"
	"tutti/internal/scratch"
	"tutti/internal/tree"
)

// exitWait is the time that an agent, ssh or srun gets to exit once the link has closed.
const exitWait = 6 * time.Second

// Self returns the path under which this program can be run again.
func Self() string {
	if path, err := os.Executable(); err == nil {
		if _, err := os.Stat(path); err == nil {
			return path
		}
	}
	return "/proc/self/exe"
}

// Local starts an agent as a child, and makes this process its keeper. The link is its stdout, which leaves
// stdin for rank 0. It has its own process group, so that the terminal's signals reach it only through the launcher.
func Local(table *proc.Table, keepDaemons bool) (tree.Child, error) {
	started := time.Now()
	link, err := proc.SocketPair()
	if err != nil {
		return tree.Child{}, err
	}
	agent, err := table.Start(proc.Command{
		Path: Self(), Argv: []string{"tutti", RoleAgent, LinkStdout}, Env: os.Environ(),
		Files: []uintptr{0, link.Theirs, 2}, Helper: true,
	})
	if err != nil {
		link.Discard()
		return tree.Child{}, fmt.Errorf("start the agent: %w", err)
	}
	link.Handed()
	return tree.Child{Conn: link.Ours, End: func(bool) string {
		status := agent.WaitOrKill(exitWait)
		if status != 0 {
			CleanUpAfter(table, started, keepDaemons)
		}
		return "tutti's agent " + Fate(status)
	}}, nil
}

// CleanUpAfter does what an agent that died could not.
func CleanUpAfter(table *proc.Table, started time.Time, keepDaemons bool) {
	table.Sweep(keepDaemons)
	scratch.System().Sweep()
	scratch.System().RemoveSegments(started)
}

// Fate says how a process ended, as the end of a sentence about it.
func Fate(status syscall.WaitStatus) string {
	if status.Signaled() {
		return "was killed by " + job.SignalName(status.Signal())
	}
	return fmt.Sprintf("exited with status %d", status.ExitStatus())
}
