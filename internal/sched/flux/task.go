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
	"tutti/internal/sys/subprocess"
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
	step := sha256.Sum256([]byte(env.Get("FLUX_URI") + " " + env.Get("FLUX_JOB_ID")))
	return &task{env: env, TaskPlace: sched.TaskPlace{
		Step: fmt.Sprintf("%.8x", step), Host: hostaddr.Hostname(),
		Number: number("FLUX_TASK_RANK"), Local: number("FLUX_TASK_LOCAL_ID"),
		Tasks: number("FLUX_JOB_SIZE"), Nodes: number("FLUX_JOB_NNODES"),
	}}
}

func (t *task) Place() sched.TaskPlace { return t.TaskPlace }

// ask runs a subcommand of flux job on this task's job.
func (t *task) ask(ctx context.Context, config start.Config, args ...string) (string, error) {
	argv := append([]string{"flux", "job"}, args...)
	return subprocess.Query(ctx, config.Processes, t.env, append(argv, t.env.Get("FLUX_JOB_ID"))...)
}

func (t *task) Cancel(ctx context.Context, config start.Config) {
	_, _ = t.ask(ctx, config, "kill", "--signal=SIGTERM")
}

// IsLastWarning is true of the SIGALRM at the time limit, which no SIGTERM follows. A user can send that signal too.
func (t *task) IsLastWarning(ctx context.Context, config start.Config, signal syscall.Signal) bool {
	return signal == syscall.SIGALRM && t.isOutOfTime(ctx, config)
}

// isOutOfTime allows for Flux's rounding any rest of a second up.
func (t *task) isOutOfTime(ctx context.Context, config start.Config) bool {
	answer, err := t.ask(ctx, config, "timeleft")
	if err != nil {
		return false
	}
	seconds, err := strconv.Atoi(strings.TrimSpace(answer))
	return err == nil && seconds <= 1
}

func (t *task) Method(config start.Config, secret *mtls.Secret) start.Method {
	return taskDialer{Dialer: dial.Dialer{Config: config, Secret: secret}, task: t}
}

// taskDialer is the method of task 0.
type taskDialer struct {
	start.Simple
	dial.Dialer
	task *task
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

// Inquire allows for the signal of the time limit, which Flux sends before it has recorded the cause.
func (d taskDialer) Inquire(ctx context.Context) start.Reason {
	eventlog, _ := d.task.ask(ctx, d.Config, "eventlog", "--format=json") // With no answer, only the signal is known.
	reason := reasonIn(eventlog)
	if reason == start.OnlySignal() && d.task.isOutOfTime(ctx, d.Config) {
		return reasonFor("timeout")
	}
	return reason
}
