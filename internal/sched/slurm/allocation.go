package slurm

import (
	"fmt"
	"maps"
	"slices"

	"tutti/internal/job"
	"tutti/internal/job/hostlist"
	"tutti/internal/job/wording"
	"tutti/internal/sched"
	"tutti/internal/sys/proc"
)

// allocation adds what only Slurm says of a job to what any scheduler may say.
type allocation struct {
	sched.Allocation
	id string
	// heterogeneous means that the allocation is the first component of such a job.
	heterogeneous bool
	// cpusPerTask and cpusPerGPU are what the user asked Slurm for, or 0.
	cpusPerTask, cpusPerGPU int
	// resources is what the job asked for besides CPUs and memory.
	resources Resources
	// unknownMemory says why the job's --mem-bind cannot be followed.
	unknownMemory error
	// lost lists the nodes that the environment names, and that the job no longer has.
	lost []string
	// inheritsGPUs means that the controller did not answer, so that only a step can tell what the job asked for.
	inheritsGPUs bool
	srunVersion  string
}

// checkBindings refuses a launch that would follow a binding of the job's which tutti cannot read.
func (a *allocation) checkBindings(policy job.Policy) error {
	if a.resources.Unknown != "" && !policy.ChoosesGPUs() {
		return job.Errorf("%s", a.resources.Unknown).Advise("choose with --gpus-per-rank or --gpu-bind none")
	}
	if a.unknownMemory != nil && !policy.ChoosesMemory() {
		return job.Errorf("SLURM_MEM_BIND: %v", a.unknownMemory).Advise("correct it, or choose with --membind")
	}
	return nil
}

// conclude fills in what depends on both the variables and the controller's answers.
func (a *allocation) conclude(command job.Command) {
	a.Scheduler = Scheduler{found: a}
	a.StartsAgents = command.Method != job.SSH && !a.inContainer(command.Spec.Env)
	a.Share, a.Divisible = a.share(), true
	a.Defaults.GPUs = a.resources.GPUs
	a.SlotsAdvice = a.slotsAdvice()

	if len(a.lost) > 0 {
		const form = "Slurm job %s no longer has %.200s; going on with the other %s"
		warning := fmt.Sprintf(form, a.id, hostlist.Fold(a.lost), wording.Count(len(a.Hosts), "node"))
		a.Warnings = append(a.Warnings, warning)
	}
}

// inContainer recognises a one-node allocation of this machine from which Slurm's commands are hidden.
func (a *allocation) inContainer(env job.Env) bool {
	_, err := proc.Find("srun", env.Get("PATH"))
	return err != nil && len(a.Hosts) == 1 && a.IsHere(a.Hosts[0])
}

// share gives the CPUs that the job asked for each task, directly or by way of its GPUs.
func (a *allocation) share() job.Share {
	if a.cpusPerTask > 0 {
		return job.Share{Size: a.cpusPerTask, Threads: true, Wish: true, Source: "SLURM_CPUS_PER_TASK"}
	}

	tasks := len(a.Order)
	if a.Order == nil {
		for _, host := range a.Hosts {
			tasks += host.Slots
		}
	}
	pool := a.resources.GPUs.Pool
	gpus := pool.Total + pool.PerNode*len(a.Hosts) + pool.PerRank*tasks
	size := a.cpusPerGPU * gpus / max(tasks, 1)
	if size < 2 {
		return job.Share{}
	}
	return job.Share{Size: size, Threads: true, Wish: true, Floor: true, Source: "SLURM_CPUS_PER_GPU"}
}

func (a *allocation) slotsAdvice() string {
	if a.cpusPerTask > 1 {
		const form = "the slots are Slurm's --ntasks, and each task was granted %d CPUs; ask Slurm for more tasks, " +
			"or add --oversubscribe"
		return fmt.Sprintf(form, a.cpusPerTask)
	}
	return "the slots are Slurm's --ntasks; ask for fewer ranks or more tasks, or add --oversubscribe"
}

// stepJob is what the step of a launch's agents must know of the job in which it runs.
type stepJob struct {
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

// stepJob returns what the step of the agents must know of the job.
func (a *allocation) stepJob() stepJob {
	return stepJob{
		ID: a.id, Heterogeneous: a.heterogeneous, GPUs: a.resources.HasGPUs, OtherResources: a.resources.Others,
		InheritsGPUs: a.inheritsGPUs, CPUsPerNode: a.cpusPerNode(), SrunVersion: a.srunVersion,
	}
}

func (a *allocation) cpusPerNode() int {
	counts := slices.Compact(slices.Sorted(maps.Values(a.CPUs)))
	if len(counts) != 1 {
		return 0
	}
	return counts[0]
}
