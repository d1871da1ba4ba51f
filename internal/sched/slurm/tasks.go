package slurm

import (
	"cmp"
	"context"
	"errors"
	"io"
	"strings"
	"sync"
	"syscall"
	"time"

	"tutti/internal/job"
	"tutti/internal/sched/slurm/stepd"
	"tutti/internal/start"
	"tutti/internal/start/bootstrap"
	"tutti/internal/start/dial"
	"tutti/internal/start/keeper"
	"tutti/internal/start/mtls"
	"tutti/internal/sys/deadlines"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/reexec"
	"tutti/internal/sys/subprocess"
)

// StepAgent is the agent that the first of a node's tasks starts for them all.
type StepAgent struct {
	Host      string
	Addresses []string
	keeper    *subprocess.Helper
	finish    sync.Once
	// fate is set, and heard closed, when the keeper's stdout has ended.
	fate  string
	heard chan struct{}
}

// StartStepAgent starts a keeper and its agent, which waits to be dialled.
// signaller names the process that sends the scheduler's signals.
func StartStepAgent(config start.Config, host, signaller string) (*StepAgent, error) {
	options := config.KeeperOptions(reexec.LinkListen)
	options.Interfaces, options.Ports = config.Remote.Interface, config.Remote.Ports
	options.Node, options.Signaller = host, signaller
	argv := append([]string{"tutti", reexec.Keeper}, options.Args()...)
	k, err := subprocess.Start(config.Processes, proc.Command{Path: config.Binary.Path, Argv: argv, Env: config.OwnEnv})
	if err != nil {
		return nil, keeper.StartFailure(err)
	}

	r, err := bootstrap.Next(k.Stdout)
	if err == nil && r.Word == bootstrap.SaysAgent {
		a := &StepAgent{Host: r.Node, Addresses: strings.Fields(r.Text), keeper: k, heard: make(chan struct{})}
		go a.listen()
		return a, nil
	}

	k.End(context.Background(), subprocess.ExitWait)
	if err == nil {
		return nil, errors.New(r.Text)
	}
	fate := cmp.Or(bootstrap.FateIn(k.LastLines(), bootstrap.AnyNode), "its keeper "+job.Fate(k.Outcome()))
	return nil, keeper.StartFailure(errors.New(fate))
}

func (a *StepAgent) listen() {
	defer close(a.heard)
	for {
		r, err := bootstrap.Next(a.keeper.Stdout)
		if err != nil {
			return
		}
		a.fate = r.Text
	}
}

// Gone is closed when keeper and agent have ended.
func (a *StepAgent) Gone() <-chan struct{} { return a.heard }

// Loss is the failure of a node whose agent has gone.
func (a *StepAgent) Loss() *job.Failure {
	return start.Failure(a.Host, "lost %s: %s", a.Host, cmp.Or(a.explain(), "tutti's agent has gone"))
}

func (a *StepAgent) explain() string {
	select {
	case <-a.heard:
		return cmp.Or(bootstrap.FateIn(a.keeper.LastLines(), bootstrap.AnyNode), a.fate)
	default:
		return ""
	}
}

// Admit gives the agent the secret by which it will know its parent.
func (a *StepAgent) Admit(secret *mtls.Secret) {
	_, _ = io.WriteString(a.keeper, dial.Admission(secret)) // Gone tells if nobody reads it
}

// AwaitEnd gives an agent that has dismissed its tasks the time to leave by itself. It may still be waiting for the
// agents below it, and after Finish its keeper would kill it for being stopped even briefly.
func (a *StepAgent) AwaitEnd(limit time.Duration) {
	ctx, cancel := deadlines.WithLimit(context.Background(), limit)
	defer cancel()
	select {
	case <-a.heard:
	case <-ctx.Done():
	}
}

// Finish waits for the agent, which the scheduler would kill along with the task before it had cleaned up.
func (a *StepAgent) Finish() {
	a.finish.Do(func() {
		a.keeper.Signal(syscall.SIGCONT)
		a.keeper.CloseStdin()
		select {
		case <-a.heard: // the agent holds the same stdout, and may have outlived its keeper
		case <-time.After(2 * subprocess.ExitWait):
		}
		a.keeper.End(context.Background(), time.Second)
		<-a.heard
	})
}

// Tasks is the method of a launcher that is itself task 0 of a step, whose agents already listen.
type Tasks struct {
	// Method dials them, and speaks for the scheduler.
	start.Method
	// Own is the agent of the launcher's node, or nil if another task started that.
	Own *StepAgent
}

// TaskDialer is the Dialer of a step whose tasks are the ranks.
type TaskDialer struct{ Dialer }

// Traits say so.
func (t TaskDialer) Traits() start.Traits {
	traits := t.Dialer.Traits()
	traits.Tasks, traits.Step, traits.TaskCommand = true, StepNames(), "srun"
	return traits
}

// StepNames returns those of srun's tasks.
func StepNames() start.StepNames {
	return start.StepNames{
		ID: []string{"SLURM_JOB_ID", "SLURM_STEP_ID"}, LocalTasks: "SLURM_GTIDS", Daemon: stepd.Name,
	}
}

// Explain knows only of the launcher's own node.
func (t Tasks) Explain(host string) string {
	if t.Own == nil || host != t.Own.Host {
		return ""
	}
	return t.Own.explain()
}

// Close waits for the agent of the launcher's own node.
func (t Tasks) Close(ctx context.Context, _ start.Aftermath) {
	if t.Own == nil {
		return
	}
	t.Own.keeper.CloseStdin()
	t.Own.keeper.Signal(syscall.SIGCONT)
	select {
	case <-t.Own.heard:
	case <-ctx.Done():
	case <-time.After(subprocess.ExitWait):
	}
}
