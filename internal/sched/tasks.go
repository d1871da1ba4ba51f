package sched

import (
	"context"
	"os"
	"slices"
	"syscall"
	"time"

	"tutti/internal/job"
	"tutti/internal/start"
	"tutti/internal/start/mtls"
	"tutti/internal/sys/proc"
)

// TaskStarter is a Scheduler that can start tutti once for each rank. Such tasks together are a step.
type TaskStarter interface {
	Scheduler
	// TaskProfile is what holds of all its steps.
	TaskProfile() TaskProfile
	// Task returns this process as env describes it. That is nil outside a step, and for a command that was typed into
	// a task's shell. It asks nobody.
	Task(env job.Env) Task
}

// TaskProfile has a scheduler's names for what concerns its tasks.
type TaskProfile struct {
	// Command is the one with which users start tasks.
	Command string
	// Daemon is the name of the process above a node's tasks, of which each step has its own. It sends their signals.
	Daemon string
	// OneCommand means that all tasks of a step are started with the same words.
	OneCommand bool
	// MemoryFlags are those of Command that ask for memory and whole nodes, and OutputFlags those that label lines
	// and write them to files.
	MemoryFlags, OutputFlags string
}

// Task is this process as one task of a step: how it knows its place, and how it meets the others.
type Task interface {
	Place() TaskPlace
	// LocalTasks returns the numbers of the tasks on this node, in order. There is at least one.
	LocalTasks(ctx context.Context, config start.Config) ([]int, error)

	// CheckMeeting refuses a step of several nodes whose tasks have no way to meet.
	CheckMeeting() error
	// Meet is called by every task of a step of several nodes, and waits for about the node timeout at most. The first
	// task of each node brings its agent's addresses, and only it learns anything.
	Meet(ctx context.Context, config start.Config, addresses []string) (Meeting, error)
	// Part is called by every task that has met, once its node is done with a job that has succeeded. It returns when
	// the task may exit without harm to the other nodes.
	Part(ctx context.Context)

	// Method is that of task 0, as the launcher of agents that were admitted with a secret.
	Method(config start.Config, secret *mtls.Secret) start.Method
	// IsLastWarning reports whether a signal from the daemon takes the place of SIGTERM, as notice of the job's end.
	IsLastWarning(ctx context.Context, config start.Config, signal syscall.Signal) bool
	// Cancel sends SIGTERM to all tasks.
	Cancel(ctx context.Context, config start.Config)
}

// TaskPlace is a task's place in its step.
type TaskPlace struct {
	// Step tells the step from all others on this node.
	Step string
	// Number counts through the step, and Local through the node.
	Number, Local int
	Tasks, Nodes  int
	Host          string
	// CPUs is the number that each task has asked for, or 0 if that is not known.
	CPUs int
	// GPUs is the number that the tasks of this node have together, or 0 if that is not known.
	GPUs int
}

// JoinLimit lets one task speak first of a missing one, and cancel the rest. Task 1 always notices if that is task 0.
func (p TaskPlace) JoinLimit(limit time.Duration) time.Duration {
	if p.Number > 1 {
		return limit + time.Second
	}
	return limit
}

// Meeting is what the first tasks of the nodes have told each other.
type Meeting struct {
	// Secret is the one that task 0 has drawn.
	Secret *mtls.Secret
	// Routes are complete only in task 0.
	Routes []start.Route
}

// TaskStarter returns the scheduler that has started this process as a task, or nil.
//
// One scheduler may run inside another's task, or be called from one, and then passes that one's variables on. So
// the nearest daemon above this process decides. Where none can be seen, as in a container, the variables do.
func (l List) TaskStarter(env job.Env) TaskStarter {
	var claimants []TaskStarter
	var daemons []string
	for _, scheduler := range l {
		starter, startsTasks := scheduler.(TaskStarter)
		if !startsTasks {
			continue
		}
		daemons = append(daemons, starter.TaskProfile().Daemon)
		if starter.Task(env) != nil {
			claimants = append(claimants, starter)
		}
	}
	if len(claimants) == 0 {
		return nil
	}

	nearest, seen := proc.Nearest(os.Getppid(), daemons...)
	fits := func(s TaskStarter) bool { return !seen || s.TaskProfile().Daemon == nearest.Name }
	i := slices.IndexFunc(claimants, fits)
	if i < 0 {
		return nil
	}
	return claimants[i]
}

// AwaitPMI runs a dialogue with a scheduler's PMI. If ctx ends first, it returns the cause.
func AwaitPMI(ctx context.Context, dialogue func() error) error {
	done := make(chan error, 1)
	go func() { done <- dialogue() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
	}

	select {
	case <-done: // It has said goodbye, without which a scheduler may kill the step.
	case <-time.After(time.Second): // A PMI call cannot be interrupted, so this one ends with the process.
	}
	return context.Cause(ctx)
}
