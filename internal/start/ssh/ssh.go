// Package ssh starts agents through the user's ssh. The link is its stdio.
package ssh

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"tutti/internal/helper"
	"tutti/internal/job"
	"tutti/internal/patience"
	"tutti/internal/proc"
	"tutti/internal/role"
	"tutti/internal/start"
	"tutti/internal/start/shell"
)

// Method logs in to each node from its parent.
type Method struct {
	start.Simple
	Config start.Config
	// Local serves the Direct route. An agent has none.
	Local start.Method
}

// Traits are those of no scheduler.
func (Method) Traits() start.Traits { return start.Traits{Name: job.SSH, Way: "through ssh"} }

func command(remote job.Remote, route start.Route) []string {
	argv := slices.Concat(remote.SSH, remote.SSHArgs)
	if filepath.Base(argv[0]) == "ssh" {
		// After the user's arguments, since ssh keeps the first value of an option.
		argv = append(argv, "-x", "-T", "-o", "BatchMode=yes")
	}
	if route.User != "" {
		argv = append(argv, "-l", route.User)
	}
	return append(argv, route.Host, shell.ReadAndRun)
}

// Connect logs in, and returns once the agent runs.
func (m Method) Connect(ctx context.Context, route start.Route) (start.Conn, error) {
	if route.Direct {
		return m.Local.Connect(ctx, route)
	}
	argv := command(m.Config.Remote, route)
	ssh, err := m.run(argv)
	if err != nil {
		return nil, start.Failure(route.Host, "cannot run %s to reach %s: %v", job.Show(argv[0]), route.Host, err).
			Advise("install an ssh client, or name another command with --ssh")
	}

	// Only the first answer has to be quick. Sending the binary may take longer.
	whole, cancelWhole := patience.WithLimit(ctx, m.Config.Remote.Timeout)
	defer cancelWhole()
	login, cancelLogin := patience.WithLimit(whole, m.Config.ReachLimit())
	defer cancelLogin()
	spareWhole := context.AfterFunc(whole, func() { _ = ssh.Close() })
	spareLogin := context.AfterFunc(login, func() { _ = ssh.Close() })

	err = m.converse(ssh, route.Host, func() { spareLogin() })
	inTime := spareWhole()
	if err == nil && inTime {
		return conn{ssh}, nil
	}

	overdue := patience.Overdue(login)
	ssh.End(login, helper.ExitWait)
	if failure, explained := errors.AsType[*job.Failure](err); explained {
		return nil, failure
	}
	if fate := shell.FateIn(ssh.LastLines(), shell.AnyNode); fate != "" {
		return nil, start.Failure(route.Host, "cannot start tutti on %s: %s", route.Host, fate)
	}
	reason := ssh.LastWords()
	if overdue {
		reason = start.NoAnswer(m.Config.Remote.Timeout)
	}
	return nil, start.Failure(route.Host, "cannot reach %s: %s", route.Host, reason).
		Advise("check that `%s %s true` works without a prompt", filepath.Base(argv[0]), route.Host)
}

func (m Method) run(argv []string) (*helper.Helper, error) {
	path, err := proc.FindTool(argv[0], m.Config.Env.Get("PATH"), m.Config.Dir)
	if err != nil {
		return nil, err
	}
	cmd := proc.Command{Path: path, Argv: argv, Env: m.Config.OwnEnv, DieWithParent: true}
	return helper.Start(m.Config.Processes, cmd)
}

// converse talks the node's shell into running an agent. It calls heard for each of the node's reports.
func (m Method) converse(ssh *helper.Helper, host string, heard func()) error {
	scripts := shell.Scripts{
		Binary:      m.Config.Binary,
		Options:     role.Options{Link: role.LinkStdio, KeepDaemons: m.Config.Settings.KeepDaemons},
		LibraryPath: m.Config.Env.Get("LD_LIBRARY_PATH"),
	}
	for {
		r, err := shell.Next(ssh.Stdout)
		if err != nil {
			return err
		}
		heard()
		if r.Word == shell.SaysAgent {
			return nil
		}

		err = scripts.Refusal(host, r)
		if err == nil {
			err = scripts.Answer(ssh, r.Word)
		}
		if err != nil {
			return err
		}
	}
}

type conn struct{ *helper.Helper }

func (c conn) End(ctx context.Context) string {
	unaided := c.Helper.End(ctx, helper.ExitWait)
	fate := shell.FateIn(c.LastLines(), shell.AnyNode)
	switch {
	case fate != "":
		return fate
	case !unaided:
		return "its ssh stopped answering"
	case c.Outcome().Signaled():
		return "its ssh " + job.Fate(c.Outcome())
	case strings.Contains(c.LastWords(), "onnection"):
		return c.LastWords()
	}
	return "" // any other line is more likely noise from the login
}
