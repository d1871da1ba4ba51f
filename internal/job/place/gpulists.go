package place

import (
	"slices"
	"strconv"

	"tutti/internal/job"
)

// followGPULists gives each rank of a node the GPUs that the user listed for its local rank.
func (r gpuRules) followGPULists(t *target, s *seating) error {
	positions := map[string]int{}
	for i, gpu := range t.machine.GPUs {
		positions[strconv.Itoa(numberOf(gpu, i))] = i
		positions[gpu.Name] = i
	}

	for i := range s.spots {
		var gpus []int
		for _, name := range r.GPULists[(len(t.Running)+i)%len(r.GPULists)] {
			position, found := positions[name]
			if !found {
				return job.Errorf("--gpu-bind: there is no GPU %s among the job's %d", name, len(t.machine.GPUs)).
					Advise("correct the list, or use --gpus-per-rank")
			}
			gpus = append(gpus, position)
		}
		s.spots[i].gpus = slices.Compact(slices.Sorted(slices.Values(gpus)))
	}
	return nil
}
