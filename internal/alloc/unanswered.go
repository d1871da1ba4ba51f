package alloc

import (
	"errors"
	"fmt"
	"slices"

	"tutti/internal/job"
	"tutti/internal/machine"
	"tutti/internal/place"
)

// errAbsent is the error of a question whose command is not there, as in a container. Unlike a failure, that is the
// same for every launch, and the environment's word stands.
var errAbsent = errors.New("there is no such command")

func refuseUnanswered(what string, err error, instead string) *job.Failure {
	return job.Errorf("cannot tell %s: %v", what, err).
		Advise("try again when Slurm's controller answers, or %s", instead)
}

func (a *Allocation) warnUnanswered(err error) {
	const form = "%v; going by the variables of Slurm job %s"
	a.unanswered = append(a.unanswered, fmt.Sprintf(form, err, a.SlurmJob))
}

// withoutNodeFacts follows a failure of sinfo. It refuses a launch whose nodes could depend on the answer.
func (a *Allocation) withoutNodeFacts(command job.Command, env job.Env, err error) error {
	if errors.Is(err, errAbsent) {
		return nil
	}

	_, isNode := lookUp(indexOf(a.Hosts), job.Host{Name: machine.Hostname()})
	switch {
	case a.lacksNamedHost(command):
		return refuseUnanswered("whether the named hosts are the job's", err, "name them as Slurm does")
	case command.Spec.Policy.Map.NoLocal && a.Here == "" && !isNode:
		return refuseUnanswered("which of the job's nodes is this machine", err, "name the other hosts")
	case a.tasksPerCoreMayMove(env):
		return refuseUnanswered("where --ntasks-per-core puts the ranks", err, "unset SLURM_NTASKS_PER_CORE")
	}
	a.warnUnanswered(err)
	return nil
}

// tasksPerCoreMayMove tries each number of threads that a core can have.
func (a *Allocation) tasksPerCoreMayMove(env job.Env) bool {
	return slices.ContainsFunc([]int{1, 2, 4, 8}, func(threads int) bool {
		cpusPerCore := map[string]int{}
		for _, host := range a.Hosts {
			cpusPerCore[host.Name] = threads
		}

		trial := *a
		trial.Hosts = slices.Clone(a.Hosts)
		keepTasksPerCore(&trial, env, cpusPerCore)
		return !slices.Equal(trial.Hosts, a.Hosts)
	})
}

// withoutRecord follows a failure of squeue. The variables tell of every request for GPUs but --gres. A step that asks
// for none inherits that one, so the ranks get what srun would give them. If the job has lost a node, srun says so.
func (a *Allocation) withoutRecord(command job.Command, env job.Env, err error) error {
	policy, stated := command.Spec.Policy, wishesIn(env)
	failed := !errors.Is(err, errAbsent)
	if failed {
		a.warnUnanswered(err)
	}

	// Only on one of the job's nodes do the variables say whether it holds any.
	onNode := a.Here != ""
	holdsGPUs := env.Has("SLURM_JOB_GPUS") || env.Has("SLURM_STEP_GPUS") || stated.hasGPUs()

	const what = "which GPUs the job has asked for"
	switch {
	case onNode && !holdsGPUs, a.Resources.HasGPUs:
	case policy.AllGPUs && !onNode && failed && command.Method != job.SSH:
		return refuseUnanswered("whether the job has GPUs", err, "drop --gpu-bind none")
	case policy.ChoosesGPUs():
		a.Resources.HasGPUs = holdsGPUs || policy.GPUsPerRank > 0
	case InStep(env) && failed: // the variables may be those of the step
		return refuseUnanswered(what, err, "choose with --gpus-per-rank or --gpu-bind none")
	case !InStep(env):
		a.Resources, a.inheritsGPUs = stated.divided(), true
		if failed {
			a.gpuDoubt = refuseUnanswered(what, err, "choose with --gpus-per-rank or --gpu-bind none")
		}
	}
	return nil
}

// CheckGPUs refuses a plan on nodes with GPUs if neither squeue nor a step can say which the job has asked for.
// nodes have their topologies.
func (c *Cluster) CheckGPUs(plan *job.Plan, nodes []place.Node) error {
	if c.Allocation == nil || c.Allocation.gpuDoubt == nil || c.Method == job.Slurm {
		return nil
	}
	if slices.ContainsFunc(plan.Used(), func(node int) bool { return len(nodes[node].Topology.GPUs) > 0 }) {
		return c.Allocation.gpuDoubt
	}
	return nil
}
