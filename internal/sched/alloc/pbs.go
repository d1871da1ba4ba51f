package alloc

import (
	"context"
	"slices"
	"strconv"

	"tutti/internal/job"
	"tutti/internal/start"
	"tutti/internal/sys/proc"
)

// PBS is OpenPBS, PBS Pro or Torque.
type PBS struct{ Basic }

// Profile describes PBS.
func (PBS) Profile() Profile {
	return Profile{
		Name: "PBS", JobVariable: "PBS_JOBID", Marker: "PBS_NODEFILE",
		Variables:    []string{"PBS_*"},
		ArrayIndexes: []string{"PBS_ARRAY_INDEX", "PBS_ARRAYID"},
		NodeRules:    start.NodeRules{PerNode: []string{"PBS_NODENUM", "PBS_TASKNUM", "PBS_VNODENUM", "PBS_MOMPORT"}},
	}
}

// Detect looks for the file of nodes.
func (PBS) Detect(env job.Env) bool { return env.Get("PBS_NODEFILE") != "" }

// Find reads that file.
func (s PBS) Find(_ context.Context, command job.Command, _ proc.Starter) (*Allocation, error) {
	env := command.Spec.Env
	a := &Allocation{Scheduler: s}
	err := a.ReadFile(env.Get("PBS_NODEFILE"))
	if err != nil {
		return nil, Unreadable(s, err)
	}

	a.NodesOnly = !slices.ContainsFunc(a.Hosts, func(host job.Host) bool { return host.Slots != 1 })
	a.SlotSize, _ = strconv.Atoi(env.Get("NCPUS"))
	return a, nil
}
