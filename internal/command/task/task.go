// Package task is tutti as one of the tasks of an srun step, each of which is one rank.
//
// The first task of each node starts that node's agent, and task 0 is the launcher too. Every task then joins its
// agent, and runs the program as its child with what the agent gives it. stdio stays Slurm's.
package task

import (
	"context"
	"os"
	"slices"
	"strconv"
	"sync"
	"syscall"

	"tutti/internal/agent/tasks"
	"tutti/internal/job"
	"tutti/internal/sched"
	"tutti/internal/sched/slurm"
	"tutti/internal/start"
	"tutti/internal/start/resident"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/subprocess"
	"tutti/internal/tree/wire"
)

// place is a task's place in its step.
type place struct {
	env                       job.Env
	task, local, tasks, nodes int
	node                      int
	Options
}

func placeOf(env job.Env) place {
	number := func(name string) int {
		n, _ := strconv.Atoi(env.Get(name))
		return n
	}
	return place{
		env: env, task: number("SLURM_PROCID"), local: number("SLURM_LOCALID"), node: number("SLURM_NODEID"),
		tasks: number("SLURM_STEP_NUM_TASKS"), nodes: number("SLURM_STEP_NUM_NODES"),
	}
}

func (p place) step() tasks.Step { return tasks.Step{Names: slurm.StepNames(), Env: p.env} }

// Is reports whether this process is meant to be one rank of a step. It is not if it was typed into a shell from
// srun --pty, was started by one of tutti's own ranks, or is a step's only task and asks for ranks of its own.
func Is(command job.Command) bool {
	env := command.Spec.Env
	typed := env.Has("SLURM_PTY_PORT") && env.Get("SLURM_TASK_PID") != strconv.Itoa(os.Getpid())
	choosesMethod := command.Method != job.Automatic && !command.MethodInherited
	if !slurm.InStep(env) || env.Has("TUTTI_RANK") || typed || command.DryRun || choosesMethod {
		return false
	}
	return placeOf(env).tasks > 1 || placeOf(env).tasks == 1 && !asksForRanks(command)
}

// HasSiblings reports whether srun has started other copies of this process.
func HasSiblings(command job.Command) bool { return Is(command) && placeOf(command.Spec.Env).tasks > 1 }

func asksForRanks(command job.Command) bool {
	policy := command.Spec.Policy
	return len(command.Hosts) > 0 || len(command.Spec.Apps) > 1 || command.Spec.Apps[0].Count > 0 || policy.PerNode+policy.Map.Per > 0
}

// IsFirst reports whether env is that of the first task of its node.
func IsFirst(env job.Env) bool { return placeOf(env).local == 0 }

// Options are a task's ties to its process.
type Options struct {
	// Start has the process's Table as its Processes.
	Start start.Config
	Table *proc.Table
	// Signals brings Slurm's to the first task of a node, which tells the agent of them.
	Signals <-chan wire.Signal
	// Launch runs the launcher, in task 0. It has explained any failure that it returns.
	Launch func(job.Command, *sched.Cluster, start.Method) *job.Failure
	// Say explains a failure.
	Say func(*job.Failure)
}

// Run plays this task's part, and returns its exit status. Task 0's is the job's, and so the step's.
// ctx ends only the waits that come before the program starts.
func Run(ctx context.Context, command job.Command, options Options) int {
	p := placeOf(command.Spec.Env)
	p.Options = options
	refusal := job.AsFailure(p.refusal(command))
	if refusal != nil {
		if p.task == 0 { // one message is enough
			p.Say(refusal)
		}
		return refusal.Status
	}
	fd, err := strconv.Atoi(p.env.Get("PMI_FD"))
	if err == nil {
		syscall.CloseOnExec(fd)
	}

	status, err := p.play(ctx, command)
	failure := job.AsFailure(err)
	switch {
	case failure == nil:
		return status
	case failure.Cause == job.CauseInterrupted && p.task != 0:
		return job.StatusTutti // task 0 says why, or the one that cancelled the step
	}
	p.Say(failure)
	p.cancelStep()
	return failure.Status
}

// cancelStep is for when a task is missing, and would keep the step going, or when the others would wait for this one.
func (p place) cancelStep() {
	step := p.env.Get("SLURM_JOB_ID") + "." + p.env.Get("SLURM_STEP_ID")
	_, _ = subprocess.Query(context.Background(), p.Table, p.env, "scancel", "--signal=TERM", step)
}

func (p place) refusal(command job.Command) error {
	switch {
	case len(command.ForRanks) > 0:
		return job.Errorf("%s: srun places its tasks and carries their streams, so tutti cannot", command.ForRanks[0]).
			Advise("use srun's own flag for that, or run tutti without srun")
	case asksForRanks(command):
		return job.Errorf("srun started %d copies of tutti, and each would start its own ranks", p.tasks).
			Advise("to make each task one rank, drop tutti's counts and hosts; or run the same command without srun")
	case p.nodes > 1 && !p.env.Has("PMI_FD") && !p.env.Has("PMIX_NAMESPACE"):
		return job.Errorf("on several nodes, the tasks need Slurm's PMI to find each other").
			Advise("add --mpi=pmi2 or --mpi=pmix to srun")
	}
	return nil
}

func (p place) play(ctx context.Context, command job.Command) (int, error) {
	ctx, lost := context.WithCancelCause(ctx)
	defer lost(nil)

	var node *resident.Agent
	var met meeting
	if p.local == 0 {
		announcement, err := tasks.AnnounceFirstTask(p.step())
		if err != nil {
			return 0, err
		}
		defer announcement.Close()

		node, err = resident.Start(p.Start, p.env.Get("SLURMD_NODENAME"), p.step().Names.Daemon)
		if err != nil {
			return 0, err
		}
		defer node.Finish()
		go func() {
			<-node.Gone()
			lost(node.Loss())
		}()

		met, err = p.meet(ctx, node.Addresses, command.Remote.Timeout)
		if err != nil {
			return 0, err
		}
		node.Admit(met.secret)
	}

	if p.task == 0 {
		return p.lead(ctx, command, met, node), nil
	}

	status, err := p.join(ctx, command)
	dismissed := status == 0 && err == nil
	if dismissed && node != nil {
		node.AwaitEnd(command.Remote.Timeout)
	}
	return status, err
}

// leftToSrun warns of the defaults, from files and variables, that have no effect on tasks.
func leftToSrun(command job.Command) (warnings []string) {
	policy := command.Spec.Policy
	asksForShares := policy.GPUsPerRank+policy.Share.Size > 0 && !policy.Share.Wish
	namesCPUs := len(policy.CPUSet)+len(policy.Excluded)+len(policy.Rankfile) > 0
	if policy.Bind.Kind != 0 || policy.Map.Kind != 0 || asksForShares || namesCPUs {
		warnings = append(warnings, "under srun, its own flags place and bind the ranks")
	}
	if policy.MemoryPerRank > 0 || policy.Exclusive {
		warnings = append(warnings, "under srun, its own --mem-per-cpu and --exclusive ask for memory and whole nodes")
	}
	if to := command.Output; to.Label != "" || to.Merge || to.Files != [job.Streams]string{} {
		warnings = append(warnings,
			"under srun, its own --label and --output label the ranks' lines and write them to files")
	}
	return warnings
}

// lead is the part of task 0, which is the launcher as well as a task.
func (p place) lead(ctx context.Context, command job.Command, met meeting, node *resident.Agent) int {
	command.Warnings = slices.Concat(command.Warnings, leftToSrun(command))
	command.Stdin, command.Output = job.NoRank, job.Output{}

	var joining sync.WaitGroup
	joining.Go(func() { _, _ = p.join(ctx, command) }) // the launcher reports what becomes of it
	dialer := slurm.TaskDialer{Dialer: slurm.Dialer{Config: p.Start, Secret: met.secret}}
	method := resident.Method{Method: dialer, Own: node}
	failure := p.Launch(command, sched.OfRoutes(met.routes, slurm.Launcher), method)
	node.Finish() // which ends any wait of this task for its agent
	joining.Wait()

	if failure == nil {
		return 0
	}
	if failure.Cause == job.CauseNoJoin {
		p.cancelStep()
	}
	return failure.Status
}
