// Package schedulers lists the batch systems that tutti knows. No other package of the commands names one.
package schedulers

import "tutti/internal/sched/alloc"

// All returns them in the order in which they are tried.
//
// Flux comes before those in whose jobs it may run, since it leaves their variables in place. It hides Slurm's.
func All() alloc.List {
	return alloc.List{alloc.Slurm{}, alloc.Flux{}, alloc.PBS{}, alloc.LSF{}, alloc.GridEngine{}}
}
