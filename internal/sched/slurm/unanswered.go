package slurm

import (
	"errors"
	"fmt"
	"slices"

	"tutti/internal/job"
	"tutti/internal/sys/hostaddr"
)

// errAbsent is the error of a question whose command is not there, as in a container. Unlike a failure, that is the
// same for every launch, and the environment's word stands.
var errAbsent = errors.New("there is no such command")

// silence is a question to Slurm's controller that got no answer, and the launch that must do without.
type silence struct {
	*allocation
	command job.Command
	env     job.Env
	err     error
}

func (s silence) refuse(what, instead string) *job.Failure {
	return job.Errorf("cannot tell %s: %v", what, s.err).
		Advise("try again when Slurm's controller answers, or %s", instead)
}

func (s silence) warn() {
	const form = "%v; going by the variables of Slurm job %s"
	s.Warnings = append(s.Warnings, fmt.Sprintf(form, s.err, s.id))
}

// withoutNodeFacts follows a failure of sinfo. It refuses a launch whose nodes could depend on the answer.
func (s silence) withoutNodeFacts() error {
	if errors.Is(s.err, errAbsent) {
		return nil
	}

	isNode := !s.Lacks(job.Host{Name: hostaddr.Hostname()})
	switch {
	case s.Lacks(s.command.Hosts...):
		return s.refuse("whether the named hosts are the job's", "name them as Slurm does")
	case s.command.Spec.Policy.Map.NoLocal && s.Here == "" && !isNode:
		return s.refuse("which of the job's nodes is this machine", "name the other hosts")
	case s.tasksPerCoreMayMove():
		return s.refuse("where --ntasks-per-core puts the ranks", "unset SLURM_NTASKS_PER_CORE")
	}
	s.warn()
	return nil
}

// tasksPerCoreMayMove tries each number of threads that a core can have.
func (s silence) tasksPerCoreMayMove() bool {
	return slices.ContainsFunc([]int{1, 2, 4, 8}, func(threads int) bool {
		cpusPerCore := map[string]int{}
		for _, host := range s.Hosts {
			cpusPerCore[host.Name] = threads
		}

		trial := *s.allocation
		trial.Hosts = slices.Clone(s.Hosts)
		keepTasksPerCore(&trial, s.env, cpusPerCore)
		return !slices.Equal(trial.Hosts, s.Hosts)
	})
}

// withoutRecord follows a failure of squeue. The variables tell of every request for GPUs but --gres. A step that asks
// for none inherits that one, so the ranks get what srun would give them. If the job has lost a node, srun says so.
func (s silence) withoutRecord() error {
	policy, stated := s.command.Spec.Policy, wishesIn(s.env)
	failed := !errors.Is(s.err, errAbsent)
	if failed {
		s.warn()
	}

	// Only on one of the job's nodes do the variables say whether it holds any.
	onNode := s.Here != ""
	holdsGPUs := s.env.Has("SLURM_JOB_GPUS") || s.env.Has("SLURM_STEP_GPUS") || stated.hasGPUs()

	const what = "which GPUs the job has asked for"
	switch {
	case onNode && !holdsGPUs, s.resources.HasGPUs:
	case policy.AllGPUs && !onNode && failed && s.command.Method != job.SSH:
		return s.refuse("whether the job has GPUs", "drop --gpu-bind none")
	case policy.ChoosesGPUs():
		s.resources.HasGPUs = holdsGPUs || policy.GPUsPerRank > 0
	case InStep(s.env) && failed: // the variables may be those of the step
		return s.refuse(what, "choose with --gpus-per-rank or --gpu-bind none")
	case !InStep(s.env):
		s.resources, s.inheritsGPUs = stated.divided(), true
		if failed {
			s.GPUDoubt = s.refuse(what, "choose with --gpus-per-rank or --gpu-bind none")
		}
	}
	return nil
}
