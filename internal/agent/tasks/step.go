package tasks

import (
	"fmt"
	"strings"

	"tutti/internal/job"
	"tutti/internal/job/topo"
	"tutti/internal/start"
	"tutti/internal/sys/proc"
)

// Step is a set of tasks that a scheduler has started together, as one of its processes on one node sees it.
type Step struct {
	Names start.StepNames
	Env   job.Env
}

func (s Step) id() string {
	var parts []string
	for _, name := range s.Names.ID {
		parts = append(parts, s.Env.Get(name))
	}
	return strings.Join(parts, ".")
}

// localTasks returns the numbers of the tasks on this node.
func (s Step) localTasks() ([]int, error) {
	tasks, err := topo.ParseList(s.Env.Get(s.Names.LocalTasks))
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", s.Names.LocalTasks, err)
	}
	return tasks, nil
}

// daemonOf returns the step's daemon above a process, or 0.
func (s Step) daemonOf(pid int) int {
	for info, found := proc.Inspect(pid); found; info, found = proc.Inspect(info.Parent) {
		if info.Name == s.Names.Daemon {
			return info.PID
		}
	}
	return 0
}
