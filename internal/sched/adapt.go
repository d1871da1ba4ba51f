package sched

import (
	"slices"

	"tutti/internal/job"
	"tutti/internal/job/place"
)

// Adapt adds what an allocation says of placement.
func (c *Cluster) Adapt(policy job.Policy) job.Policy {
	a := c.Allocation
	if a == nil {
		return policy
	}

	policy.Single = false
	if policy.Share.Size == 0 {
		policy.Share = c.taskShare()
	}
	if !policy.Threads {
		policy.ThreadsPerCore = a.ThreadsPerCore
	}

	defaults := c.Defaults()
	if c.divided > 0 {
		defaults.GPUs = dividedGPUs(defaults.GPUs)
	}
	return policy.With(defaults)
}

// Defaults gives what the allocation has asked for its tasks' GPUs and memory.
func (c *Cluster) Defaults() job.Defaults {
	if c.Allocation == nil {
		return job.Defaults{}
	}
	return c.Allocation.Defaults
}

// Order gives the index in Nodes of each rank's node, if the scheduler has an order and the user has named no hosts.
func (c *Cluster) Order(command job.Command) []int {
	// With no host named, the nodes are the allocation's in its order, unless names of this machine were merged.
	if c.Allocation == nil || len(command.Hosts) > 0 || len(c.Nodes) != len(c.Allocation.Hosts) || c.divided > 0 {
		return nil
	}
	return c.Allocation.Order
}

// Shortfalls warns of the nodes that the job has lost, and of questions to the scheduler that failed.
func (c *Cluster) Shortfalls() []string {
	if c.Allocation == nil {
		return nil
	}
	return c.Allocation.Warnings
}

// ExplainSlots says where an allocation's slots come from, if a plan has failed for lack of them.
func (c *Cluster) ExplainSlots(command job.Command, err error) error {
	failure, a := job.AsFailure(err), c.Allocation
	lacksSlots := failure != nil && failure.Cause == job.CauseNoSlots && !place.LacksMemory(err)
	if !lacksSlots || a == nil || a.SlotsAdvice == "" || len(command.Hosts) > 0 {
		return err
	}
	return failure.Advise("%s", a.SlotsAdvice)
}

// CheckGPUs refuses a plan on nodes with GPUs if nobody can say which the job has asked for.
// nodes have their topologies.
func (c *Cluster) CheckGPUs(plan *job.Plan, nodes []place.Node) error {
	if c.Allocation == nil || c.Allocation.GPUDoubt == nil || c.ByScheduler() {
		return nil
	}
	if slices.ContainsFunc(plan.Used(), func(node int) bool { return len(nodes[node].Topology.GPUs) > 0 }) {
		return c.Allocation.GPUDoubt
	}
	return nil
}
