package flux

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"

	"tutti/internal/job"
	"tutti/internal/runtimes/pmi"
	"tutti/internal/sched"
	"tutti/internal/start"
	"tutti/internal/start/dial"
	"tutti/internal/start/mtls"
	"tutti/internal/sys/hostaddr"
	"tutti/internal/sys/proc"
)

// shellName is that of the process which starts one job's tasks on one node, and signals them.
const shellName = "flux-shell"

// TaskProfile describes flux run.
func (Scheduler) TaskProfile() sched.TaskProfile {
	return sched.TaskProfile{
		Command: "flux run", Daemon: shellName, OneCommand: true,
		MemoryFlags: "flags", OutputFlags: "--label-io and --output",
	}
}

// Task gives nil in the script of flux batch and the shell of flux alloc, from which Flux hides a task's variables.
func (Scheduler) Task(env job.Env) sched.Task {
	if !env.Has("FLUX_TASK_RANK") || !env.Has("FLUX_JOB_ID") {
		return nil
	}

	t := taskOf(env)
	if t.Tasks == 1 && wasTyped() {
		return nil
	}
	return t
}

// wasTyped is true of the commands of an interactive shell. Under -o pty a task leads a session, and such a shell gives
// each command a process group of its own.
func wasTyped() bool {
	self, _ := proc.Inspect(os.Getpid())
	leader, _ := proc.Inspect(self.Session)
	parent, _ := proc.Inspect(leader.Parent)
	return parent.Name == shellName && self.Group != self.Session
}

// task is one of flux run's.
type task struct {
	sched.TaskPlace
	env job.Env
	job fluxJob

	// These are set at their first use, and only on several nodes.
	session *pmi.Member
	layout  job.Layout
}

func taskOf(env job.Env) *task {
	number := func(name string) int {
		n, _ := strconv.Atoi(env.Get(name))
		return n
	}

	// A job's ID is unique only in its instance, and a host may have several brokers. Each has an address of its own.
	id := env.Get("FLUX_JOB_ID")
	step := sha256.Sum256([]byte(env.Get("FLUX_URI") + " " + id))
	place := sched.TaskPlace{
		Step: fmt.Sprintf("%.8x", step), Host: hostaddr.Hostname(),
		Number: number("FLUX_TASK_RANK"), Local: number("FLUX_TASK_LOCAL_ID"),
		Tasks: number("FLUX_JOB_SIZE"), Nodes: number("FLUX_JOB_NNODES"),
	}
	return &task{TaskPlace: place, env: env, job: fluxJob{id: id, env: env}}
}

func (t *task) Place() sched.TaskPlace { return t.TaskPlace }

func (t *task) Cancel(ctx context.Context, config start.Config) {
	_, _ = t.job.ask(ctx, config.Processes, "kill", "--signal=SIGTERM")
}

// IsLastWarning is true of the SIGALRM at the time limit, which no SIGTERM follows. A user can send that signal too.
func (t *task) IsLastWarning(ctx context.Context, config start.Config, signal syscall.Signal) bool {
	return signal == syscall.SIGALRM && t.job.isOutOfTime(ctx, config.Processes)
}

func (t *task) Method(config start.Config, secret *mtls.Secret) start.Method {
	return taskDialer{Dialer: dial.Dialer{Config: config, Secret: secret}, job: t.job}
}

// taskDialer is the method of task 0.
type taskDialer struct {
	start.Simple
	dial.Dialer
	job fluxJob
}

func (taskDialer) Traits() start.Traits {
	command := Scheduler{}.TaskProfile().Command
	return start.Traits{
		Scheduler: "Flux", Way: "through " + command, Whole: true, Signalled: true, Equipped: true,
		Tasks: true, TaskCommand: command,
	}
}

// Connect calls an agent by its host's true name, which is the only one that it knows.
func (d taskDialer) Connect(ctx context.Context, route start.Route) (start.Conn, error) {
	route.Host, _, _ = strings.Cut(route.Host, copyMark)
	return d.Dialer.Connect(ctx, route)
}

func (d taskDialer) Inquire(ctx context.Context) start.Reason {
	return d.job.whyEnded(ctx, d.Config.Processes)
}
