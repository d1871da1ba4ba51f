package job

import "strings"

// SlurmJob is what the step of a launch's agents must know of the job in which it runs.
type SlurmJob struct {
	ID string
	// Heterogeneous means that the step is for the first component of such a job.
	Heterogeneous bool
	// GPUs means that it has some on each node. OtherResources is the rest of its --gres.
	GPUs           bool
	OtherResources []string
	// InheritsGPUs means that nobody could say what it asked for. The step then leaves that to Slurm.
	InheritsGPUs bool
	// CPUsPerNode is how many CPUs it has on each node, or 0 if its nodes differ in that.
	CPUsPerNode int
	// NoSlingshot means that its nodes are known to have none.
	NoSlingshot bool
	// SrunVersion is what `srun --version` has printed, or "" if that is still to be asked.
	SrunVersion string
}

// ForSrun gives all that srun gets of the user's environment. Flags alone cannot undo what SLURM_* and SRUN_* variables
// ask of a step. Ranks get the user's environment by another way.
func (e Env) ForSrun() Env {
	return e.Only(Names(
		"PATH", "LD_LIBRARY_PATH", "HOME", "USER", "LOGNAME", "TMPDIR", "XDG_CACHE_HOME", "KRB5CCNAME",
		"SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_JWT", "SLURM_SACK_SOCKET", "SLURM_WORKING_CLUSTER",
		// Without this, srun would ask the controller where to find the job's own manager of steps.
		"SLURM_STEPMGR",
		// These wishes of the job reach a step in no other way, and cannot bind or block it.
		"SLURM_CPU_FREQ_REQ", "SLURM_GPU_FREQ", "SLURM_GPU_FREQ_HET_GROUP_0", "SLURM_SPANK_*", "_SLURM_SPANK_OPTION_*",
	))
}

// ForSlurm gives the environment of Slurm's other commands, in which they ask the cluster that srun would use.
// After `salloc -M`, srun follows SLURM_WORKING_CLUSTER, and they follow only SLURM_CLUSTERS.
func (e Env) ForSlurm() Env {
	working := strings.Split(e.Get("SLURM_WORKING_CLUSTER"), ":")

	// Before 23.11 a node gives every task that variable, with five fields, to name its own cluster. Naming it to a
	// command would need Slurm's database, which a site may lack.
	ofThisNode := len(working) == 5 && e.Has("SLURMD_NODENAME")
	if working[0] == "" || ofThisNode {
		return e.ForSrun()
	}
	return e.ForSrun().With(Env{"SLURM_CLUSTERS=" + working[0]})
}
