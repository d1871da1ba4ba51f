package ranks

import (
	"slices"

	"tutti/internal/hw/gpu"
	"tutti/internal/job"
	"tutti/internal/job/topo"
	"tutti/internal/runtimes/mpilib"
)

// particulars are what sets one rank apart from the others of its App.
type particulars struct {
	mpilib.Identity
	// pmi holds the variables with which it reaches PMI, and framework those of --framework.
	pmi, framework job.Env
	// pmix holds the variables with which it connects to libpmix.
	pmix       job.Env
	nic        string
	gpus       []topo.Device
	hydraNames bool
	palsNames  bool
}

// environment gives a rank's variables, from those that its App's ranks have in common.
func environment(common job.Env, p particulars) job.Env {
	own := append(p.Variables(), p.pmi...)
	if p.hydraNames {
		own = own.Without(mpilib.OfOpenMPI)
	}
	if p.palsNames {
		own = append(own, p.PALSVariables()...)
	}
	if common.Has("SLURM_JOB_ID") {
		own = append(own, p.SlurmVariables()...)
	}
	own = slices.Concat(own, p.framework, p.pmix.Without(common.Has))
	if p.nic != "" {
		common = mpilib.Add(common, job.Env{"FI_CXI_DEVICE_NAME=" + p.nic})
	}

	if len(p.gpus) > 0 {
		return gpu.Confine(common.With(own), p.gpus)
	}
	return common.With(own)
}
