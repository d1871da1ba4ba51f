package place

import (
	"fmt"
	"slices"
	"strconv"

	"tutti/internal/job"
	"tutti/internal/job/hostlist"
	"tutti/internal/job/topo"
	"tutti/internal/job/wording"
)

// choosePools says which of each node's GPUs its ranks may see: the first ones, as in a step of the scheduler's.
func (r gpuRules) choosePools(nodes []*target) {
	pool := r.JobGPUs.Pool
	used := slices.DeleteFunc(slices.Clone(nodes), func(t *target) bool { return t.taken+len(t.Running) == 0 })
	left := pool.Total
	for i, t := range used {
		size := len(t.machine.GPUs)
		switch {
		case pool.PerNode > 0:
			size = pool.PerNode
		case pool.PerRank > 0:
			size = pool.PerRank * (t.taken + len(t.Running))
		case pool.Total > 0:
			later := len(used) - i - 1
			size = max(left-later, 1)
		}
		t.pool = r.first(t, size)
		left -= len(t.pool)
	}
}

// followGPUBinding gives a local rank its part of a pool. The kind is not GPUsPerTask.
func (t *target) followGPUBinding(binding job.GPUBinding, pool []int, local int, cpus topo.Set) []int {
	gpus := t.machine.GPUs
	switch binding.Kind {
	case job.TasksPerGPU:
		return []int{pool[local/binding.Count%len(pool)]}
	case job.ListedGPUs:
		list := binding.Lists[local%len(binding.Lists)]
		return gpusThat(pool, pool[:1], func(i int) bool { return list.Has(numberOf(gpus[i], i)) })
	case job.NearestGPUs:
		return gpusThat(pool, pool, func(i int) bool { return gpus[i].Near.Overlaps(cpus) })
	}
	return pool
}

func gpusThat(pool, otherwise []int, match func(position int) bool) []int {
	var found []int
	for _, position := range pool {
		if match(position) {
			found = append(found, position)
		}
	}
	if found == nil {
		return otherwise
	}
	return found
}

// numberOf gives the number by which Slurm's lists know a GPU: that of the node, or of the job where a cgroup hides
// the others. The visible-devices variables count in the same way.
func numberOf(gpu topo.Device, position int) int {
	number, err := strconv.Atoi(gpu.Name)
	if err != nil {
		return position
	}
	return number
}

// unboundGPUs warns of the nodes on which the job's binding has nothing to work on.
func unboundGPUs(binding job.GPUBinding, nodes []*target) []string {
	var hosts []string
	for _, t := range nodes {
		if t.taken > 0 && len(t.pool) == 0 {
			hosts = append(hosts, t.Name)
		}
	}
	if binding.Kind == 0 || hosts == nil {
		return nil
	}
	const form = "the job binds GPUs, but tutti finds none on %.100s (--gpu-bind none hides this)"
	return []string{fmt.Sprintf(form, hostlist.Fold(hosts))}
}

func describeGPUBinding(binding job.GPUBinding) string {
	switch binding.Kind {
	case job.GPUsPerTask:
		return wording.Count(binding.Count, "GPU") + " for each rank"
	case job.TasksPerGPU:
		return wording.Count(binding.Count, "rank") + " on each GPU"
	case job.NearestGPUs:
		return "each rank on its nearest GPUs"
	}
	return "each rank on the GPUs listed"
}
