package alloc

import (
	"fmt"
	"slices"

	"tutti/internal/job"
	"tutti/internal/job/hostlist"
	"tutti/internal/job/wording"
)

// Adapt adds what an allocation says of placement.
func (c *Cluster) Adapt(policy job.Policy) job.Policy {
	a := c.Allocation
	if a == nil {
		return policy
	}

	policy.Single = false
	if policy.Share.Size == 0 {
		policy.Share = shareOf(a)
	}
	if !policy.Threads {
		policy.ThreadsPerCore = a.ThreadsPerCore
	}
	return policy.With(c.Defaults())
}

// Defaults gives what the allocation has asked for its tasks' GPUs and memory.
func (c *Cluster) Defaults() job.Defaults {
	if c.Allocation == nil {
		return job.Defaults{}
	}
	return job.Defaults{GPUs: c.Allocation.Resources.GPUs, Memory: c.Allocation.Memory}
}

// shareOf gives the CPUs that a Slurm job asked for each task, directly or by way of its GPUs.
func shareOf(a *Allocation) job.Share {
	if a.CPUsPerTask > 0 {
		return job.Share{Size: a.CPUsPerTask, Threads: true, Wish: true, Source: "SLURM_CPUS_PER_TASK"}
	}

	tasks := len(a.Order)
	if a.Order == nil {
		for _, host := range a.Hosts {
			tasks += host.Slots
		}
	}
	pool := a.Resources.GPUs.Pool
	gpus := pool.Total + pool.PerNode*len(a.Hosts) + pool.PerRank*tasks
	size := a.CPUsPerGPU * gpus / max(tasks, 1)
	if size < 2 {
		return job.Share{}
	}
	return job.Share{Size: size, Threads: true, Wish: true, Floor: true, Source: "SLURM_CPUS_PER_GPU"}
}

// Order gives the index in Nodes of each rank's node, if the scheduler has an order and the user has named no hosts.
func (c *Cluster) Order(command job.Command) []int {
	// With no host named, the nodes are the allocation's in its order, unless names of this machine were merged.
	if c.Allocation == nil || len(command.Hosts) > 0 || len(c.Nodes) != len(c.Allocation.Hosts) {
		return nil
	}
	return c.Allocation.Order
}

// Shortfalls warns of the nodes that a Slurm job has lost, and of questions to Slurm that failed.
func (c *Cluster) Shortfalls() []string {
	a := c.Allocation
	if a == nil {
		return nil
	}

	warnings := slices.Clone(a.unanswered)
	if len(a.Lost) > 0 {
		const form = "Slurm job %s no longer has %.200s; going on with the other %s"
		warnings = append(warnings, fmt.Sprintf(form, a.SlurmJob, hostlist.Fold(a.Lost), wording.Count(len(a.Hosts), "node")))
	}
	return warnings
}

// ExplainSlots says where a Slurm job's slots come from, if a plan has failed for lack of them.
func (c *Cluster) ExplainSlots(command job.Command, err error) error {
	failure, a := job.AsFailure(err), c.Allocation
	if failure == nil || failure.Cause != job.CauseNoSlots || a == nil || a.SlurmJob == "" || len(command.Hosts) > 0 {
		return err
	}
	if a.CPUsPerTask > 1 {
		const form = "the slots are Slurm's --ntasks, and each task was granted %d CPUs; ask Slurm for more tasks, " +
			"or add --oversubscribe"
		return failure.Advise(form, a.CPUsPerTask)
	}
	return failure.Advise("the slots are Slurm's --ntasks; ask for fewer ranks or more tasks, or add --oversubscribe")
}
