package schedulers

import (
	"context"

	"tutti/internal/command/task"
	"tutti/internal/job"
)

// A scheduler may also start tutti once for each rank. That role needs the agent's side of tutti, which lies above
// package sched, so it is chosen here and not through the interface.

// TaskOptions are a task's ties to its process.
type TaskOptions = task.Options

// IsTask reports whether a scheduler has started this process as one rank of a job.
func IsTask(command job.Command) bool { return task.Is(command) }

// IsFirstTask reports whether env is that of the task which starts its node's agent.
func IsFirstTask(env job.Env) bool { return task.IsFirst(env) }

// RunTask plays a task's part, and returns its exit status.
func RunTask(ctx context.Context, command job.Command, options TaskOptions) int {
	return task.Run(ctx, command, options)
}

// CheckPoolIsAlone refuses a pool of which a scheduler has started several copies.
func CheckPoolIsAlone(command job.Command) error {
	if !task.HasSiblings(command) {
		return nil
	}
	return job.Errorf("srun started several copies of the pool, and each would run all the jobs").
		Advise("run tutti pool without srun")
}
