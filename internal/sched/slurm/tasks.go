package slurm

import (
	"tutti/internal/sched/slurm/stepd"
	"tutti/internal/start"
)

// TaskDialer is the Dialer of a step whose tasks are the ranks.
type TaskDialer struct{ Dialer }

// Traits say so.
func (t TaskDialer) Traits() start.Traits {
	traits := t.Dialer.Traits()
	traits.Tasks, traits.Step, traits.TaskCommand = true, StepNames(), "srun"
	return traits
}

// StepNames returns those of srun's tasks.
func StepNames() start.StepNames {
	return start.StepNames{
		ID: []string{"SLURM_JOB_ID", "SLURM_STEP_ID"}, LocalTasks: "SLURM_GTIDS", Daemon: stepd.Name,
	}
}
