// Package schedulers lists the batch systems that tutti knows. No other package of the commands names one.
package schedulers

import (
	"tutti/internal/sched"
	"tutti/internal/sched/flux"
	"tutti/internal/sched/lsf"
	"tutti/internal/sched/pbs"
	"tutti/internal/sched/sge"
	"tutti/internal/sched/slurm"
)

// All returns them in the order in which they are tried.
//
// Flux comes before those in whose jobs it may run, since it leaves their variables in place. It hides Slurm's.
func All() sched.List {
	return sched.List{slurm.Scheduler{}, flux.Scheduler{}, pbs.Scheduler{}, lsf.Scheduler{}, sge.Scheduler{}}
}
