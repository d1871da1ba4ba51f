// Package task is tutti as one of the tasks of an srun step, each of which is one rank.
//
// The first task of each node starts that node's agent, and task 0 is the launcher too. Every task then joins its
// agent, and runs the program as its child with what the agent gives it. stdio and signals stay Slurm's.
package task

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"syscall"

	"tutti/internal/alloc"
	"tutti/internal/crash"
	"tutti/internal/job"
	"tutti/internal/launcher"
	"tutti/internal/muster"
	"tutti/internal/proc"
	"tutti/internal/start/shell"
)

// place is a task's place in its step.
type place struct {
	env                       job.Env
	task, local, tasks, nodes int
	node                      int
	// notice is what its agent will say should this task crash.
	notice crash.Notice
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

// Is reports whether this process is meant to be one rank of a step. It is not if it was typed into a shell from
// srun --pty, was started by one of tutti's own ranks, or is a step's only task and asks for ranks of its own.
func Is(command job.Command) bool {
	env := command.Spec.Env
	typed := env.Has("SLURM_PTY_PORT") && env.Get("SLURM_TASK_PID") != strconv.Itoa(os.Getpid())
	if !alloc.InStep(env) || env.Has("TUTTI_RANK") || typed || command.DryRun || command.Method != job.Automatic {
		return false
	}
	return placeOf(env).tasks > 1 || placeOf(env).tasks == 1 && !asksForRanks(command)
}

func asksForRanks(command job.Command) bool {
	policy := command.Spec.Policy
	return len(command.Hosts) > 0 || len(command.Spec.Apps) > 1 || command.Spec.Apps[0].Count > 0 || policy.PerNode+policy.Map.Per > 0
}

// Run plays this task's part, and returns its exit status. Task 0's is the job's, and so the step's.
func Run(command job.Command, notice crash.Notice) (int, error) {
	p := placeOf(command.Spec.Env)
	p.notice = notice
	if err := p.refusal(command); err != nil {
		if p.task == 0 {
			return 0, err
		}
		return job.StatusTutti, nil // one message is enough
	}
	// Slurm signals every process of the step by itself, so a program that has started has these already.
	// They end only the waits that come before.
	ctx, release := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT, syscall.SIGHUP)
	defer release()
	if fd, err := strconv.Atoi(p.env.Get("PMI_FD")); err == nil {
		syscall.CloseOnExec(fd)
	}
	table, err := proc.NewTable()
	if err != nil {
		return 0, err
	}
	status, err := p.play(ctx, command, table)
	if errors.Is(err, context.Canceled) && p.task == 0 {
		err = job.Errorf("interrupted before the tasks had met: %v", context.Cause(ctx))
	}
	if errors.Is(err, context.Canceled) {
		return job.StatusTutti, nil // task 0 says why, or the one that cancelled the step
	}
	if failure := job.AsFailure(err); failure != nil {
		// A missing task would keep the step going, perhaps for ever, and the others would wait for this one.
		fmt.Fprint(os.Stderr, launcher.Format(failure.Lines()...))
		_, _ = shell.Query(context.Background(), table, p.env, "scancel", "--signal=TERM", p.env.Get("SLURM_JOB_ID")+"."+p.env.Get("SLURM_STEP_ID"))
		return failure.Status, nil
	}
	return status, err
}

func (p place) refusal(command job.Command) error {
	program := job.Show(command.Spec.Apps[0].Argv[0])
	switch {
	case asksForRanks(command):
		return job.Errorf("srun started %d copies of tutti, and each would start its own ranks", p.tasks).
			Advise("use `srun -n %d tutti %s`, or `tutti -n %[1]d %s` without srun", p.tasks, program, program)
	case p.nodes > 1 && !p.env.Has("PMI_FD") && !p.env.Has("PMIX_NAMESPACE"):
		return job.Errorf("on several nodes, the tasks need Slurm's PMI to find each other").Advise("add --mpi=pmi2 or --mpi=pmix to srun")
	}
	return nil
}

func (p place) play(ctx context.Context, command job.Command, table *proc.Table) (int, error) {
	var node *shell.StepAgent
	var step alloc.Step
	if p.local == 0 {
		announcement, err := muster.AnnounceFirstTask(p.env)
		if err != nil {
			return 0, err
		}
		defer announcement.Close()
		if node, err = shell.StartStepAgent(table, p.env); err != nil {
			return 0, err
		}
		defer node.Finish()
		var lost context.CancelCauseFunc
		ctx, lost = context.WithCancelCause(ctx)
		defer lost(nil)
		go func() {
			<-node.Gone()
			lost(node.Loss())
		}()
		if step, err = p.meet(ctx, node.Addresses, command.Remote.Timeout); err != nil {
			return 0, err
		}
		node.Admit(step.Secret)
	}
	if p.task != 0 {
		return p.join(ctx, command, table)
	}
	if policy := command.Spec.Policy; policy.Bind.Kind != 0 || policy.Map.Kind != 0 || policy.GPUsPerRank+policy.Share.Size > 0 && !policy.Share.Wish {
		command.Warnings = slices.Concat(command.Warnings, []string{"under srun, its own flags place and bind the ranks"})
	}
	joined := make(chan struct{})
	go func() {
		defer close(joined)
		_, _ = p.join(ctx, command, table) // the launcher reports what becomes of it
	}()
	step.Explain = node.Explain
	status, missing := launcher.RunStep(command, table, step)
	node.Finish() // which ends any wait of this task for its agent
	<-joined
	return status, missing
}
