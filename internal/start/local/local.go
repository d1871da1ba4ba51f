// Package local starts an agent on the launcher's own machine.
package local

import (
	"context"
	"io"
	"os"
	"strings"
	"syscall"
	"time"

	"tutti/internal/crash"
	"tutti/internal/helper"
	"tutti/internal/job"
	"tutti/internal/keeper"
	"tutti/internal/proc"
	"tutti/internal/role"
	"tutti/internal/scratch"
	"tutti/internal/start"
	"tutti/internal/start/shell"
)

// Method starts a keeper as a child. It has its own process group, so that the terminal's signals reach the job only
// through the launcher.
type Method struct {
	start.Simple
	Config start.Config
	// Stdin is handed to the rank that reads it. It may be nil.
	Stdin *os.File
	// Stderr gets what the agent's libraries have printed, when it ends.
	Stderr io.Writer
}

// Traits are those of no scheduler.
func (Method) Traits() start.Traits { return start.Traits{Name: job.LocalOnly} }

// Connect starts the keeper. The link is its stdout, which leaves stdin for a rank.
func (m Method) Connect(context.Context, start.Route) (start.Conn, error) {
	stderr, err := crash.NewCapture()
	if err != nil {
		return nil, keeper.StartFailure(err)
	}
	link, err := proc.SocketPair()
	if err != nil {
		stderr.Close()
		return nil, keeper.StartFailure(err)
	}

	stdin := proc.Unused
	if m.Stdin != nil {
		stdin = m.Stdin.Fd()
	}
	options := role.Options{Link: role.LinkStdout, KeepDaemons: m.Config.Settings.KeepDaemons}
	process, err := m.Config.Processes.Start(proc.Command{
		Path: m.Config.Binary.Path, Argv: append([]string{"tutti", role.Keeper}, options.Args()...),
		Env: m.Config.OwnEnv, Files: []uintptr{stdin, link.Theirs, stderr.Fd()}, Helper: true,
	})
	if err != nil {
		stderr.Close()
		link.Discard()
		return nil, keeper.StartFailure(err)
	}
	link.Handed()
	return conn{File: link.Ours, keeper: process, captured: stderr, stderr: m.Stderr}, nil
}

type conn struct {
	*os.File
	keeper   *proc.Process
	captured crash.Capture
	stderr   io.Writer
}

// End has the keeper, not this process, kill an agent that lingers: only it can find what the ranks have left.
func (c conn) End(ctx context.Context) string {
	const cleanUpWait = 2 * time.Second
	defer c.captured.Close()
	c.keeper.Signal(syscall.SIGCONT)
	if !c.keeper.EndsWithin(ctx, helper.ExitWait) {
		c.keeper.Signal(keeper.GiveUp)
	}
	if !c.keeper.EndsWithin(context.Background(), cleanUpWait) {
		c.keeper.Kill()
		return "tutti's keeper did not end"
	}

	status := c.keeper.Wait()
	if status != 0 {
		scratch.System().Sweep() // in case its agent has died too
	}
	var said strings.Builder
	ownFate := "tutti's keeper " + c.captured.Settle(status, scratch.System().Temp, &said)
	fate, rest := shell.SplitFate(said.String())
	if rest != "" && c.stderr != nil {
		_, _ = io.WriteString(c.stderr, rest) // there is nobody else to tell
	}
	if fate == "" && status != 0 {
		return ownFate
	}
	return fate
}
