// Package pbs reads the allocations of PBS, starts agents as tasks of the job, and says why a job was ended.
package pbs

import (
	"context"
	"path/filepath"
	"slices"
	"strconv"

	"tutti/internal/job"
	"tutti/internal/sched"
	"tutti/internal/start"
	"tutti/internal/start/dial"
	"tutti/internal/sys/proc"
)

// mom is the daemon that starts a node's tasks. It sends a job's signals to every process of the first node.
const mom = "pbs_mom"

// Scheduler is OpenPBS, PBS Pro or Torque.
type Scheduler struct{ sched.Basic }

// Profile describes PBS.
func (Scheduler) Profile() sched.Profile {
	return sched.Profile{
		Name: "PBS", JobVariable: "PBS_JOBID", Marker: "PBS_NODEFILE", Signaller: mom,
		Variables:    []string{"PBS_*"},
		ArrayIndexes: []string{"PBS_ARRAY_INDEX", "PBS_ARRAYID"},
		NodeRules: start.NodeRules{
			PerNode:    []string{"PBS_NODENUM", "PBS_TASKNUM", "PBS_VNODENUM", "PBS_MOMPORT"},
			Services:   []string{"pbs"},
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

// Method starts agents as tasks, unless the user has named another remote shell than PBS's own. Any method is told why
// the job ends.
func (Scheduler) Method(cluster *sched.Cluster, usual start.Method, config start.Config) start.Method {
	m := method{Method: usual, config: config}
	if cluster.Allocation == nil || cluster.Allocation.Scheduler != (Scheduler{}) || cluster.Method != job.SSH {
		return m
	}

	remote := config.Remote
	if !remote.Named || slices.Contains([]string{tmrsh, pbsdsh}, filepath.Base(remote.SSH[0])) {
		m.starter, m.callBack = findStarter(config.Env), dial.NewCallBack(config)
	}
	return m
}
