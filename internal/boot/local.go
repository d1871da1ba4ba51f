// Package boot starts agents and gives their parents a connection to each.
package boot

import (
	"fmt"
	"io"
	"os"
	"syscall"

	"tutti/internal/job"
	"tutti/internal/proc"
)

// The first arguments with which tutti runs itself in another role.
const (
	RoleAgent   = "--internal-agent"
	RoleWitness = "--internal-witness"
)

// Agent is a started agent, as its parent sees it.
type Agent struct {
	Conn    io.ReadWriteCloser
	Process *proc.Process
}

// Self returns the path under which this program can be run again.
func Self() string {
	if path, err := os.Executable(); err == nil {
		if _, err := os.Stat(path); err == nil {
			return path
		}
	}
	return "/proc/self/exe"
}

// Local starts an agent as a child. The link is its stdout, which leaves stdin for rank 0. It has its own
// process group, so that the terminal's signals reach it only through the launcher.
func Local(table *proc.Table) (*Agent, error) {
	link, err := proc.SocketPair()
	if err != nil {
		return nil, err
	}
	process, err := table.Start(proc.Command{
		Path: Self(), Argv: []string{"tutti", RoleAgent}, Env: os.Environ(),
		Files: []uintptr{0, link.Theirs, 2}, Helper: true,
	})
	if err != nil {
		link.Discard()
		return nil, fmt.Errorf("start the agent: %w", err)
	}
	link.Handed()
	return &Agent{Conn: link.Ours, Process: process}, nil
}

// Fate says how a process ended, as the end of a sentence about it.
func Fate(status syscall.WaitStatus) string {
	if status.Signaled() {
		return "was killed by " + job.SignalName(status.Signal())
	}
	return fmt.Sprintf("exited with status %d", status.ExitStatus())
}
