// Package schedulers lists the batch systems that tutti knows. No other package of the commands names one.
package schedulers

import (
	"fmt"
	"os"

	"tutti/internal/command/terminal"
	"tutti/internal/job"
	"tutti/internal/launcher/verdict"
	"tutti/internal/sched"
	"tutti/internal/sched/flux"
	"tutti/internal/sched/kubernetes"
	"tutti/internal/sched/lsf"
	"tutti/internal/sched/pbs"
	"tutti/internal/sched/rendezvous"
	"tutti/internal/sched/sge"
	"tutti/internal/sched/slurm"
	"tutti/internal/sys/reexec"
)

// All returns them in the order in which they are tried. A rendezvous may be asked for in the job of any other.
func All() sched.List { return append(sched.List{Rendezvous()}, batch()...) }

// Rendezvous returns the one that waits for nodes on which something else starts tutti.
func Rendezvous() rendezvous.Scheduler {
	return rendezvous.Scheduler{
		Batch: batch(), Build: func() string { return reexec.Self().ID() },
		Say: func(line string) { fmt.Fprint(os.Stderr, verdict.Format(terminal.Width(), line)) },
	}
}

// PlugIn returns what is known of the one for which tutti has a plug-in, to a process with some environment.
func PlugIn(env job.Env) slurm.PlugIn { return slurm.PlugIn{Env: env} }

// batch has Flux before those in whose jobs it may run, since it leaves their variables in place. It hides Slurm's.
// Kubernetes comes last, since any of the others may run in its pods.
func batch() sched.List {
	return sched.List{
		slurm.Scheduler{}, flux.Scheduler{}, pbs.Scheduler{}, lsf.Scheduler{}, sge.Scheduler{}, kubernetes.Scheduler{},
	}
}
