package slurm

import (
	"strings"

	"tutti/internal/job"
)

// srunEnv gives all that srun gets of the user's environment. Flags alone cannot undo what SLURM_* and SRUN_* variables
// ask of a step. Ranks get the user's environment by another way.
func srunEnv(e job.Env) job.Env {
	return e.Only(job.Names(
		"PATH", "LD_LIBRARY_PATH", "HOME", "USER", "LOGNAME", "TMPDIR", "XDG_CACHE_HOME", "KRB5CCNAME",
		"SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_JWT", "SLURM_SACK_SOCKET", "SLURM_WORKING_CLUSTER",
		// Without this, srun would ask the controller where to find the job's own manager of steps.
		"SLURM_STEPMGR",
		// These wishes of the job reach a step in no other way, and cannot bind or block it.
		"SLURM_CPU_FREQ_REQ", "SLURM_GPU_FREQ", "SLURM_GPU_FREQ_HET_GROUP_0", "SLURM_SPANK_*", "_SLURM_SPANK_OPTION_*",
	))
}

// queryEnv gives the environment of Slurm's other commands, in which they ask the cluster that srun would use.
// After `salloc -M`, srun follows SLURM_WORKING_CLUSTER, and they follow only SLURM_CLUSTERS.
func queryEnv(e job.Env) job.Env {
	working := strings.Split(e.Get("SLURM_WORKING_CLUSTER"), ":")

	// Before 23.11 a node gives every task that variable, with five fields, to name its own cluster. Naming it to a
	// command would need Slurm's database, which a site may lack.
	ofThisNode := len(working) == 5 && e.Has("SLURMD_NODENAME")
	if working[0] == "" || ofThisNode {
		return srunEnv(e)
	}
	return srunEnv(e).With(job.Env{"SLURM_CLUSTERS=" + working[0]})
}
