// Package local starts an agent on the launcher's own machine.
package local

import (
	"cmp"
	"context"
	"io"
	"os"
	"strings"
	"sync"
	"syscall"
	"time"

	"tutti/internal/runtimes/scratch"
	"tutti/internal/start"
	"tutti/internal/start/bootstrap"
	"tutti/internal/start/keeper"
	"tutti/internal/sys/crash"
	"tutti/internal/sys/deadlines"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/reexec"
	"tutti/internal/sys/subprocess"
)

// cleanUpWait is the time for what a dead agent has left. The file system that stopped it may stop that too.
const cleanUpWait = 7 * time.Second

// Method starts a child. That has its own process group, so that the terminal's signals reach the job only through the
// launcher.
type Method struct {
	start.Simple
	Config start.Config
	// Table, if set, makes this process the agent's keeper, which saves starting one. It then adopts and kills whatever
	// the ranks leave, so it may run only one launch. Config.Processes must be the same table.
	Table *proc.Table
	// Stdin is handed to the rank that reads it. It may be nil.
	Stdin *os.File
	// Stderr gets what the agent's libraries have printed, when it ends.
	Stderr io.Writer
	// StepSignals, if set, brings the scheduler's signals to this process, and makes the agent a part of its step.
	// There is then no Table and no Stdin. Signaller names their sender.
	StepSignals <-chan syscall.Signal
	Signaller   string
}

// Traits are those of no scheduler.
func (Method) Traits() start.Traits { return start.Traits{} }

// Connect starts a keeper, or the agent itself. The link is its stdout, which leaves stdin for a rank.
func (m Method) Connect(_ context.Context, route start.Route) (start.Conn, error) {
	m.Signaller = cmp.Or(m.Signaller, route.Signaller)
	if m.StepSignals != nil {
		return m.startUnderStep()
	}
	stdin := proc.Unused
	if m.Stdin != nil {
		stdin = m.Stdin.Fd()
	}

	c, err := m.startChild(stdin)
	if err != nil {
		return nil, err
	}
	return c, nil
}

func (m Method) startChild(stdin uintptr) (conn, error) {
	c := conn{method: m, child: reexec.Keeper}
	if m.Table != nil {
		c.child = reexec.Agent
	}

	var err error
	c.captured, err = crash.NewCapture()
	if err != nil {
		return c, keeper.StartFailure(err)
	}
	link, err := proc.SocketPair()
	if err != nil {
		c.captured.Close()
		return c, keeper.StartFailure(err)
	}

	options := m.Config.KeeperOptions(reexec.LinkStdout)
	options.UnderStep, options.Signaller = m.StepSignals != nil, m.Signaller
	c.process, err = m.Config.Processes.Start(proc.Command{
		Path: m.Config.Binary.Path, Argv: append([]string{"tutti", c.child}, options.Args()...),
		Env: m.Config.OwnEnv, Files: []uintptr{stdin, link.Theirs, c.captured.Fd()}, Helper: true,
	})
	if err != nil {
		c.captured.Close()
		link.Discard()
		return c, keeper.StartFailure(err)
	}
	link.Handed()
	c.File = link.Ours
	return c, nil
}

type conn struct {
	*os.File
	method Method
	// child is the role of process.
	child    string
	process  *proc.Process
	captured crash.Capture
	// warned is closed once the agent has had the scheduler's SIGTERM.
	warned chan struct{}
}

// End has a keeper, if there is one, kill an agent that lingers: only it can find what the ranks have left.
func (c conn) End(ctx context.Context) string {
	giveUp, name := keeper.GiveUp, "tutti's keeper "
	if c.child == reexec.Agent {
		giveUp, name = syscall.SIGKILL, "tutti's agent "
	}
	c.process.Signal(syscall.SIGCONT)
	if !c.process.EndsWithin(ctx, subprocess.ExitWait) {
		c.awaitIfWarned(ctx)
		c.process.Signal(giveUp)
	}

	var fate string
	var settling sync.WaitGroup
	settling.Go(func() { fate = c.settle(name) })
	settled := deadlines.WaitFor(&settling, cleanUpWait)
	if !settled {
		c.process.Kill()
		return name + "did not end"
	}
	return fate
}

// settle cleans up after the child, and says how the agent ended if that was not in good order.
func (c conn) settle(name string) string {
	defer c.captured.Close()
	status := c.process.Wait()
	switch {
	case status == 0:
	case c.child == reexec.Agent:
		keeper.CleanUpAfter(c.method.Table, c.method.Config.Settings.KeepDaemons)
	default:
		// The agent may have died with its keeper.
		keeper.EndContainersOfTheDead(c.method.Config.Processes)
		scratch.System().RemoveStale()
	}

	var said strings.Builder
	ownFate := name + c.captured.Settle(status, scratch.System().Temp, &said)
	fate, rest := bootstrap.SplitFate(said.String())
	if rest != "" && c.method.Stderr != nil {
		_, _ = io.WriteString(c.method.Stderr, rest) // there is nobody else to tell
	}
	if fate == "" && status != 0 {
		return ownFate
	}
	return fate
}
