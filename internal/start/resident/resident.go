// Package resident is an agent that a process of the scheduler's starts on its own node, before any launcher is known.
package resident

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

// Agent is the agent that the first of a node's tasks starts for them all.
type Agent struct {
	Host      string
	Addresses []string
	keeper    *subprocess.Helper
	finish    sync.Once
	// fate is set, and heard closed, when the keeper's stdout has ended.
	fate  string
	heard chan struct{}
}

// Start starts a keeper and its agent, which waits to be dialled.
// signaller names the process that sends the scheduler's signals.
func Start(config start.Config, host, signaller string) (*Agent, error) {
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
		a := &Agent{Host: r.Node, Addresses: strings.Fields(r.Text), keeper: k, heard: make(chan struct{})}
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

func (a *Agent) listen() {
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
func (a *Agent) Gone() <-chan struct{} { return a.heard }

// Loss is the failure of a node whose agent has gone.
func (a *Agent) Loss() *job.Failure {
	return start.Failure(a.Host, "lost %s: %s", a.Host, cmp.Or(a.explain(), "tutti's agent has gone"))
}

func (a *Agent) explain() string {
	select {
	case <-a.heard:
		return cmp.Or(bootstrap.FateIn(a.keeper.LastLines(), bootstrap.AnyNode), a.fate)
	default:
		return ""
	}
}

// Admit gives the agent the secret by which it will know its parent.
func (a *Agent) Admit(secret *mtls.Secret) {
	_, _ = io.WriteString(a.keeper, dial.Admission(secret)) // Gone tells if nobody reads it
}

// AwaitEnd gives an agent that has dismissed its tasks the time to leave by itself. It may still be waiting for the
// agents below it, and after Finish its keeper would kill it for being stopped even briefly.
func (a *Agent) AwaitEnd(limit time.Duration) {
	ctx, cancel := deadlines.WithLimit(context.Background(), limit)
	defer cancel()
	select {
	case <-a.heard:
	case <-ctx.Done():
	}
}

// Finish waits for the agent, which the scheduler would kill along with the task before it had cleaned up.
func (a *Agent) Finish() {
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

// Method is that of a launcher that is itself task 0 of a step, whose agents already listen.
type Method struct {
	// Method dials them, and speaks for the scheduler.
	start.Method
	// Own is the agent of the launcher's node, or nil if another task started that.
	Own *Agent
}

// Explain knows only of the launcher's own node.
func (m Method) Explain(host string) string {
	if m.Own == nil || host != m.Own.Host {
		return ""
	}
	return m.Own.explain()
}

// Close waits for the agent of the launcher's own node.
func (m Method) Close(ctx context.Context, _ start.Aftermath) {
	if m.Own == nil {
		return
	}
	m.Own.keeper.CloseStdin()
	m.Own.keeper.Signal(syscall.SIGCONT)
	select {
	case <-m.Own.heard:
	case <-ctx.Done():
	case <-time.After(subprocess.ExitWait):
	}
}
