package sched

import (
	"slices"

	"tutti/internal/job"
	"tutti/internal/job/place"
)

// divideTasks lets ranks divide the task of a job that has one on each node. Trainings ask for that, since torchrun
// starts the ranks. It does so only for a framework, or for ranks that each take GPUs.
func (c *Cluster) divideTasks(command job.Command) {
	a, policy := c.Allocation, command.Spec.Policy
	hasSeveral := func(host job.Host) bool { return host.Slots != 1 }
	isMeant := command.Settings.Framework != "" || policy.GPUsPerRank > 0
	if a == nil || !a.Divisible || !isMeant || slices.ContainsFunc(a.Hosts, hasSeveral) {
		return
	}

	each := c.ranksOnEachNode(command.Spec)
	byGPUs := each == 0 && policy.GPUsPerRank > 0
	if each < 2 && !byGPUs && policy.PerDevice == 0 {
		return
	}

	c.divided = max(each, 1)
	for i := range c.Nodes {
		c.Nodes[i].Slots, c.Nodes[i].SlotsByGPUs = c.divided, byGPUs
	}
}

// ranksOnEachNode spreads a job evenly. It gives 0 if a program has no count, or each node has its own.
func (c *Cluster) ranksOnEachNode(spec job.Spec) int {
	if spec.Policy.PerDevice != 0 {
		return 0
	}
	if spec.Policy.PerNode > 0 {
		return spec.Policy.PerNode
	}
	if spec.Policy.Map.Kind == job.ByNode && spec.Policy.Map.Per > 0 {
		return spec.Policy.Map.Per
	}

	ranks := 0
	for _, app := range spec.Apps {
		if app.Count == 0 {
			return 0
		}
		ranks += app.Count
	}
	nodes := len(slices.DeleteFunc(slices.Clone(c.Nodes), func(node place.Node) bool { return node.Spare }))
	return (ranks + nodes - 1) / nodes
}

// taskShare is each rank's part of the CPUs that the job has asked for a task.
func (c *Cluster) taskShare() job.Share {
	share := c.Allocation.Share
	if c.divided > 0 && share.Size > 0 {
		share.Size = max(share.Size/c.divided, 1)
	}
	return share
}

// dividedGPUs gives the ranks of a divided task all that task's GPUs.
func dividedGPUs(binding job.GPUBinding) job.GPUBinding {
	if own := binding.OwnGPUs(); own > 0 {
		return job.GPUBinding{Pool: job.GPUPool{PerNode: own}}
	}
	return binding
}
