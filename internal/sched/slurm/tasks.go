package slurm

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"syscall"

	"tutti/internal/job"
	"tutti/internal/job/topo"
	"tutti/internal/sched"
	"tutti/internal/sched/slurm/stepd"
	"tutti/internal/start"
	"tutti/internal/start/mtls"
	"tutti/internal/sys/subprocess"
)

// TaskProfile describes srun.
func (Scheduler) TaskProfile() sched.TaskProfile {
	return sched.TaskProfile{
		Command: "srun", Daemon: stepd.Name,
		MemoryFlags: "--mem-per-cpu and --exclusive", OutputFlags: "--label and --output",
	}
}

// Task gives nil in a batch script, and in a shell from salloc or srun --pty.
func (Scheduler) Task(env job.Env) sched.Task {
	typed := env.Has("SLURM_PTY_PORT") && env.Get("SLURM_TASK_PID") != strconv.Itoa(os.Getpid())
	if !InStep(env) || typed {
		return nil
	}
	return taskOf(env)
}

// task is one of srun's.
type task struct {
	sched.TaskPlace
	node int
	env  job.Env
}

func taskOf(env job.Env) task {
	number := func(name string) int {
		n, _ := strconv.Atoi(env.Get(name))
		return n
	}
	place := sched.TaskPlace{
		Step: env.Get("SLURM_JOB_ID") + "." + env.Get("SLURM_STEP_ID"), Host: env.Get(nodeVariable),
		Number: number("SLURM_PROCID"), Local: number("SLURM_LOCALID"),
		Tasks: number("SLURM_STEP_NUM_TASKS"), Nodes: number("SLURM_STEP_NUM_NODES"),
		CPUs: number("SLURM_CPUS_PER_TASK"), GPUs: number("SLURM_GPUS_ON_NODE"),
	}
	return task{TaskPlace: place, node: number("SLURM_NODEID"), env: env}
}

func (t task) Place() sched.TaskPlace { return t.TaskPlace }

func (t task) LocalTasks(context.Context, start.Config) ([]int, error) {
	tasks, err := topo.ParseList(t.env.Get("SLURM_GTIDS"))
	if err != nil {
		return nil, fmt.Errorf("cannot read SLURM_GTIDS: %w", err)
	}
	return tasks, nil
}

func (t task) CheckMeeting() error {
	_, hasPort := t.shasta()
	if t.hasPMI() || hasPort {
		return nil
	}
	return job.Errorf("on several nodes, the tasks need Slurm's PMI to find each other").
		Advise("add --mpi=pmi2 or --mpi=pmix to srun, or --resv-ports to --mpi=cray_shasta")
}

// Part waits for nothing, since Slurm lets a step's tasks end at different times.
func (task) Part(context.Context) {}

// IsLastWarning is false, since Slurm always sends SIGTERM.
func (task) IsLastWarning(context.Context, start.Config, syscall.Signal) bool { return false }

func (task) Method(config start.Config, secret *mtls.Secret) start.Method {
	return taskDialer{Dialer{Config: config, Secret: secret}}
}

func (t task) Cancel(ctx context.Context, config start.Config) {
	_, _ = subprocess.Query(ctx, config.Processes, t.env, "scancel", "--signal=TERM", t.Step)
}

// taskDialer is the Dialer of a step whose tasks are the ranks.
type taskDialer struct{ Dialer }

func (d taskDialer) Traits() start.Traits {
	traits := d.Dialer.Traits()
	traits.Tasks, traits.TaskCommand = true, Scheduler{}.TaskProfile().Command
	return traits
}
