package ranks

import (
	"tutti/internal/job"
	"tutti/internal/job/topo"
	"tutti/internal/sys/proc"
)

// memoryOf says from which NUMA domains a local rank, on some CPUs, gets its pages.
func memoryOf(memory job.Memory, local int, topology *topo.Topology, cpus topo.Set) proc.MemoryPolicy {
	if memory.Mode == 0 {
		return proc.MemoryPolicy{}
	}

	policy := proc.MemoryPolicy{
		Interleave: memory.Mode == job.MemoryInterleave, Prefer: memory.Mode == job.MemoryPrefer,
		Domains: memory.DomainsOf(local),
	}
	if len(policy.Domains) == 0 {
		for domain := range topology.Touched(topo.NUMA, cpus).All() {
			policy.Domains.Add(topology.Domains[domain])
		}
	}
	return policy
}
