package place

import "tutti/internal/job"

// ranksOn gives a node's count of ranks, or 0 if the policy has none for each node.
func (r rules) ranksOn(m *machine) int {
	switch {
	case r.PerDevice == 0, m.unknown:
		return r.PerNode
	case r.PerDevice != job.EachCPU && len(m.GPUs) > 0:
		return len(m.GPUs)
	}
	return len(m.CPUs)
}

func (r rules) checkDevices(offers []*offer) error {
	for _, o := range offers {
		if r.PerDevice == job.EachGPU && !o.machine.unknown && len(o.machine.GPUs) == 0 {
			return job.Errorf("--nproc-per-node: the job has no GPU on %s", o.Name).
				Advise("ask the scheduler for some, and check CUDA_VISIBLE_DEVICES; auto counts CPUs on such a node")
		}
	}
	return nil
}

func deviceName(devices job.Devices) string {
	return map[job.Devices]string{job.EachGPU: "GPU", job.EachCPU: "CPU", job.EachGPUOrCPU: "GPU, or else CPU"}[devices]
}
