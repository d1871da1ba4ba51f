// Package shell starts agents, locally, by ssh or by srun, and gives their parents a connection to each.
package shell

import (
	"errors"
	"os"
	"syscall"
	"time"

	"tutti/internal/crash"
	"tutti/internal/job"
	"tutti/internal/proc"
	"tutti/internal/role"
	"tutti/internal/scratch"
	"tutti/internal/tree"
)

// exitWait is the time that an agent, ssh or srun gets to exit once the link has closed.
const exitWait = 6 * time.Second

// Local starts an agent as a child, and makes this process its keeper. The link is its stdout, which leaves
// stdin for rank 0. It has its own process group, so that the terminal's signals reach it only through the launcher.
func Local(table *proc.Table, keepDaemons bool) (tree.Child, error) {
	started := time.Now()
	stderr, err := crash.NewCapture()
	if err != nil {
		return tree.Child{}, StartFailure(err)
	}
	link, err := proc.SocketPair()
	if err != nil {
		stderr.Close()
		return tree.Child{}, StartFailure(err)
	}
	agent, err := table.Start(proc.Command{
		Path: role.Self(), Argv: []string{"tutti", role.Agent, role.LinkStdout}, Env: os.Environ(),
		Files: []uintptr{0, link.Theirs, stderr.Fd()}, Helper: true,
	})
	if err != nil {
		stderr.Close()
		link.Discard()
		return tree.Child{}, StartFailure(err)
	}
	link.Handed()

	end := func(bool) string {
		defer stderr.Close()
		status := agent.WaitOrKill(exitWait)
		if status != 0 {
			CleanUpAfter(table, started, keepDaemons)
		}
		return "tutti's agent " + stderr.Settle(status, scratch.System().Temp, os.Stderr)
	}
	return tree.Child{Conn: link.Ours, End: end}, nil
}

// StartFailure explains why an agent's process could not be made.
func StartFailure(err error) error {
	failure := job.Errorf("start the agent: %v", err)
	if limits := crash.TightLimits(); limits != "" {
		failure.Message += ", perhaps because " + limits
	}
	if errors.Is(err, syscall.EMFILE) {
		failure.Advice = "raise ulimit -n"
	}
	return failure
}

// CleanUpAfter does what an agent that died could not.
func CleanUpAfter(table *proc.Table, started time.Time, keepDaemons bool) {
	table.Sweep(keepDaemons)
	scratch.System().Sweep()
	scratch.System().RemoveSegments(started)
}
