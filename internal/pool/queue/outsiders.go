package queue

import (
	"slices"

	"tutti/internal/job/leasing"
	"tutti/internal/job/topo"
)

// WantsGPUs reports whether a job that could start next asks for GPUs, and has not agreed to share them.
func (s *Scheduler) WantsGPUs() bool {
	return slices.ContainsFunc(s.queue[:min(len(s.queue), Window)], func(w *waiter) bool {
		return !w.demand.Shrinks && slices.ContainsFunc(w.needs, func(n need) bool { return n.GPUs > 0 })
	})
}

// AsksForGPUs reports whether a demand does so, by itself or through the defaults.
func (s *Scheduler) AsksForGPUs(demand leasing.Demand) bool {
	return slices.ContainsFunc(s.withDefaults(demand).Needs, func(n leasing.Need) bool { return n.GPUs > 0 })
}

// Without keeps the leases that are made during a call off the GPUs that launches outside the pool hold. It returns
// how many of those the pool could have leased.
func (s *Scheduler) Without(isHeld func(node int, gpu topo.Device) bool, lease func()) (held int) {
	var parts []leasing.Part
	for i, n := range s.now.nodes {
		part := leasing.Part{Node: i}
		for position, gpu := range n.gpus {
			if !n.lost && !n.gpuTaken[position] && isHeld(i, gpu) {
				s.now.takeGPU(i, position)
				part.GPUs.Add(gpu.Index)
				held++
			}
		}
		if part.GPUs.Len() > 0 {
			parts = append(parts, part)
		}
	}

	lease()
	s.now.giveBack([][]leasing.Part{parts})
	return held
}

// LeasedGPUs lists, by node, those of the jobs that asked for some. A job that takes whole nodes may use none.
func (s *Scheduler) LeasedGPUs() map[int][]topo.Device {
	leased := map[int][]topo.Device{}
	for id := range s.withGPUs {
		for _, part := range slices.Concat(s.leases[id].Parts...) {
			for _, gpu := range s.now.nodes[part.Node].gpus {
				if part.GPUs.Has(gpu.Index) {
					leased[part.Node] = append(leased[part.Node], gpu)
				}
			}
		}
	}
	return leased
}
