package tasks

import (
	"encoding/json"
	"fmt"

	"tutti/internal/job"
	"tutti/internal/sys/proc"
)

// stepVariable is the one in which a node's first task describes the step to its agent.
const stepVariable = "TUTTI_STEP"

// Step is a set of tasks that a scheduler has started together, as one of its processes on one node sees it.
type Step struct {
	// ID tells it from all others on the node.
	ID string
	// Daemon is the name of the process above the node's tasks, of which each step has its own.
	Daemon string
	// Tasks holds the numbers of those. Only the agent needs them.
	Tasks []int
}

// Variables are for the environment of the node's agent.
func (s Step) Variables() job.Env {
	text, _ := json.Marshal(s) // Strings and numbers cannot fail.
	return job.Env{stepVariable + "=" + string(text)}
}

// StepIn is the inverse of Variables.
func StepIn(env job.Env) (step Step, err error) {
	err = json.Unmarshal([]byte(env.Get(stepVariable)), &step)
	if err != nil {
		return Step{}, fmt.Errorf("cannot read %s: %w", stepVariable, err)
	}
	return step, nil
}

// daemonOf returns the step's daemon above a process, or 0.
func (s Step) daemonOf(pid int) int {
	daemon, _ := proc.Nearest(pid, s.Daemon)
	return daemon.PID
}
