package alloc

import (
	"maps"
	"slices"

	"tutti/internal/job"
)

// SlurmFacts is what only Slurm says of an allocation. It is zero under other schedulers.
type SlurmFacts struct {
	// SlurmJob is the job's id under Slurm, and otherwise empty.
	SlurmJob string
	// Heterogeneous means that the allocation is the first component of such a job.
	Heterogeneous bool
	// Here is the name of the Slurm node on which this process runs, or "".
	Here string
	// CPUsPerTask, CPUsPerGPU and ThreadsPerCore are what the user asked Slurm for, or 0.
	CPUsPerTask, CPUsPerGPU, ThreadsPerCore int
	// CPUs is how many of what Slurm calls CPUs the job has on each node.
	CPUs map[string]int
	// Resources is what the job asked for besides CPUs and memory.
	Resources Resources
	// Memory is the job's --mem-bind.
	Memory job.Memory
	// HostNames holds those of the nodes whose host names are not their names in Slurm, if Slurm was asked.
	HostNames map[string]string
	// Lost lists the nodes that the environment names, and that the job no longer has.
	Lost []string

	srunVersion string
	// unknownMemory says why the job's --mem-bind cannot be followed.
	unknownMemory error

	// unanswered holds a warning for each question to the controller that failed. inheritsGPUs means that only a step
	// can then tell what the job asked for, and gpuDoubt is the failure of a launch that has no step to tell it.
	unanswered   []string
	inheritsGPUs bool
	gpuDoubt     *job.Failure
}

// checkBindings refuses a launch that would follow a binding of the job's which tutti cannot read.
func (f SlurmFacts) checkBindings(policy job.Policy) error {
	if f.Resources.Unknown != "" && !policy.ChoosesGPUs() {
		return job.Errorf("%s", f.Resources.Unknown).Advise("choose with --gpus-per-rank or --gpu-bind none")
	}
	if f.unknownMemory != nil && !policy.ChoosesMemory() {
		return job.Errorf("SLURM_MEM_BIND: %v", f.unknownMemory).Advise("correct it, or choose with --membind")
	}
	return nil
}

// StepJob returns what the step of the agents must know of the job.
func (f SlurmFacts) StepJob() job.SlurmJob {
	return job.SlurmJob{
		ID: f.SlurmJob, Heterogeneous: f.Heterogeneous, GPUs: f.Resources.HasGPUs, OtherResources: f.Resources.Others,
		InheritsGPUs: f.inheritsGPUs, CPUsPerNode: f.cpusPerNode(), SrunVersion: f.srunVersion,
	}
}

func (f SlurmFacts) cpusPerNode() int {
	counts := slices.Compact(slices.Sorted(maps.Values(f.CPUs)))
	if len(counts) != 1 {
		return 0
	}
	return counts[0]
}

// hostName gives the name by which all but Slurm know a node.
func (f SlurmFacts) hostName(node job.Host) job.Host {
	if name, differs := f.HostNames[node.Name]; differs {
		node.Name = name
	}
	return node
}
