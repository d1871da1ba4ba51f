package mpilib

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"tutti/internal/job"
)

// Inside a Slurm job, programs and container runtimes read srun's variables to learn of their ranks. What a rank
// inherits there describes the batch script or the agent, so it must be corrected.
func inSlurmJob(env job.Env) bool { return env.Has("SLURM_JOB_ID") }

// Corrections gives a rank's identity under those names in its environment that would otherwise describe its agent.
func (i Identity) Corrections(env job.Env) job.Env {
	if !inSlurmJob(env) {
		return nil
	}
	rank, localRank, size := strconv.Itoa(i.Rank), strconv.Itoa(i.LocalRank), strconv.Itoa(i.Size)
	return job.Env{"SLURM_PROCID=" + rank, "SLURM_LOCALID=" + localRank, "SLURM_NTASKS=" + size, "SLURM_NPROCS=" + size}
}

// LayoutCorrections does the same for a job's layout.
func LayoutCorrections(env job.Env, layout job.Layout) job.Env {
	if !inSlurmJob(env) {
		return nil
	}
	return job.Env{slurmLayout(layout)}
}

// WithoutTasksPMI hides the PMI that a scheduler has set up for a task, since the task's rank is to use its agent's.
func WithoutTasksPMI(env job.Env) job.Env {
	// Sites choose these components of Open MPI 4's for flux run and srun. With them, a rank would learn no locality.
	forScheduler := job.Env{"OMPI_MCA_pmix=flux", "OMPI_MCA_schizo=flux", "OMPI_MCA_pmix=s1", "OMPI_MCA_pmix=s2"}
	rest := env.Without(job.Names("SLURM_PMI*", "SLURM_MPI_TYPE"))
	return slices.DeleteFunc(rest, func(entry string) bool { return slices.Contains(forScheduler, entry) })
}

// slurmLayout gives the variable in which srun counts each node's ranks, as in 4(x2),3. Charliecloud and podman-hpc
// wait for as many to share a container.
func slurmLayout(layout job.Layout) string {
	onNode := map[int]int{}
	for _, block := range layout {
		for node := block.Node; node < block.Node+block.Nodes; node++ {
			onNode[node] += block.PerNode
		}
	}

	var runs []string
	nodes := slices.Sorted(maps.Keys(onNode))
	for len(nodes) > 0 {
		count := onNode[nodes[0]]
		length := slices.IndexFunc(nodes, func(node int) bool { return onNode[node] != count })
		if length < 0 {
			length = len(nodes)
		}

		run := strconv.Itoa(count)
		if length > 1 {
			run = fmt.Sprintf("%d(x%d)", count, length)
		}
		runs, nodes = append(runs, run), nodes[length:]
	}
	return "SLURM_STEP_TASKS_PER_NODE=" + strings.Join(runs, ",")
}
