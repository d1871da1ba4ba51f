package gpu

import (
	"strings"

	"tutti/internal/job"
	"tutti/internal/job/topo"
)

// slurmLists are the variables in which Slurm lists a task's GPUs. Unless it knows their vendor, it sets them all.
func slurmLists() []string {
	return []string{"CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "ZE_AFFINITY_MASK", "GPU_DEVICE_ORDINAL"}
}

func slurmList(env job.Env) string {
	for _, variable := range slurmLists() {
		if list, set := env.Lookup(variable); set {
			return list
		}
	}
	return ""
}

// Listed returns the GPUs that Slurm has given, for a node where hwloc sees none. They have a name and no vendor.
func Listed(env job.Env) []topo.Device {
	list := slurmList(env)
	if list == "" || !env.Has("SLURM_STEP_GPUS") && !env.Has("SLURM_JOB_GPUS") {
		return nil
	}

	var gpus []topo.Device
	for name := range strings.SplitSeq(list, ",") {
		gpus = append(gpus, topo.Device{Index: len(gpus), Name: name})
	}
	return gpus
}

// inVariable spells a list, which may be empty, as one variable needs it.
func inVariable(variable, list string) string {
	if variable == zeList && list == "" {
		return absentTile
	}
	return list
}

// narrowLists replaces the list that Listed read, in each variable that holds it.
func narrowLists(env job.Env, list string) job.Env {
	whole := slurmList(env)
	var narrowed job.Env
	for _, variable := range slurmLists() {
		if env.Get(variable) == whole {
			narrowed = append(narrowed, variable+"="+inVariable(variable, list))
		}
	}
	return env.With(narrowed)
}
