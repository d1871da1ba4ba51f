// Package pbs reads the allocations of PBS.
package pbs

import (
	"context"
	"slices"
	"strconv"

	"tutti/internal/job"
	"tutti/internal/sched"
	"tutti/internal/start"
	"tutti/internal/sys/proc"
)

// Scheduler is OpenPBS, PBS Pro or Torque.
type Scheduler struct{ sched.Basic }

// Profile describes PBS.
func (Scheduler) Profile() sched.Profile {
	return sched.Profile{
		Name: "PBS", JobVariable: "PBS_JOBID", Marker: "PBS_NODEFILE",
		Variables:    []string{"PBS_*"},
		ArrayIndexes: []string{"PBS_ARRAY_INDEX", "PBS_ARRAYID"},
		NodeRules: start.NodeRules{
			PerNode:    []string{"PBS_NODENUM", "PBS_TASKNUM", "PBS_VNODENUM", "PBS_MOMPORT"},
			Submitters: []string{"qsub"},
		},
	}
}

// Detect looks for the file of nodes.
func (Scheduler) Detect(env job.Env) bool { return env.Get("PBS_NODEFILE") != "" }

// Find reads that file.
func (s Scheduler) Find(_ context.Context, command job.Command, _ proc.Starter) (*sched.Allocation, error) {
	env := command.Spec.Env
	a := &sched.Allocation{Scheduler: s}
	err := a.ReadFile(env.Get("PBS_NODEFILE"))
	if err != nil {
		return nil, sched.Unreadable(s, err)
	}

	a.NodesOnly = !slices.ContainsFunc(a.Hosts, func(host job.Host) bool { return host.Slots != 1 })
	a.SlotSize, _ = strconv.Atoi(env.Get("NCPUS"))
	return a, nil
}
