// Package ssh starts agents through a remote shell: the user's ssh, or the scheduler's own. The link is its stdio.
package ssh

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"tutti/internal/hw/gpu"
	"tutti/internal/job"
	"tutti/internal/job/hostlist"
	"tutti/internal/job/wording"
	"tutti/internal/start"
	"tutti/internal/start/bootstrap"
	"tutti/internal/start/dial"
	"tutti/internal/sys/subprocess"
)

// Method logs in to each node from its parent.
type Method struct {
	start.Simple
	Config start.Config
	// Local serves the Direct route. An agent has none.
	Local start.Method
	// Logins, if set, lets one failure name all the hosts that are unknown.
	Logins *Logins
	// Open is the trait of that name.
	Open bool
}

// Traits are those of no scheduler.
func (m Method) Traits() start.Traits {
	return start.Traits{Way: "through ssh", Open: m.Open}
}

// Connect logs in, and returns once the agent runs.
//
// The scheduler's remote shell goes first, since it keeps the agent within the job. Only the launcher turns to ssh
// when that fails: it may yet work from the job's first node.
func (m Method) Connect(ctx context.Context, route start.Route) (start.Conn, error) {
	if route.Direct {
		return m.Local.Connect(ctx, route)
	}
	if route.Grant != nil {
		// blaunch copies its environment, where this node's list would pass for the other's own.
		m.Config.OwnEnv = m.Config.OwnEnv.Without(gpu.IsList)
	}

	c := &conn{}
	c.remote, c.warnings = workable(m.Config.Remote)
	if !route.Grant.HasShell(c.remote) {
		return m.throughSSH(ctx, route, c)
	}

	within := bootstrap.Login{
		Config: m.Config, Host: route.Host, Argv: route.Grant.Shell, Doubtful: true, TurnedAway: turnedAway,
	}
	c.name = filepath.Base(within.Argv[0])
	var err error
	c.Session, err = within.Connect(ctx)
	if err == nil {
		return c, nil
	}
	failed, isNoWay := errors.AsType[*bootstrap.NoWay](err)
	if !isNoWay {
		return nil, err
	}
	if m.Config.Inner || ctx.Err() != nil {
		return nil, start.Failure(route.Host, "cannot reach %s: %s", route.Host, failed.Reason)
	}

	const form = "tutti was started by ssh, outside the job, since %s failed: %s (--launcher ssh hides this)"
	c.warnings = append(c.warnings, fmt.Sprintf(form, c.name, start.WithoutHost(failed.Reason, route.Host)))
	c.remote.Named = true
	return m.throughSSH(ctx, route, c, fmt.Sprintf("%s failed first: %s", c.name, failed.Reason))
}

// throughSSH completes a connection. Its failure also tells of the earlier ones.
func (m Method) throughSSH(ctx context.Context, route start.Route, c *conn, earlier ...string) (start.Conn, error) {
	finish := m.Logins.begin(route.Host)
	argv, host := withSafeJumps(ctx, m.Config, command(c.remote, route)), route.Host
	c.name = "ssh"
	login := bootstrap.Login{Config: m.Config, Host: host, Argv: argv, TurnedAway: turnedAway, Dial: dial.Announced}
	if route.Grant != nil {
		login.Attach = route.Grant.Attach
	}
	var err error
	c.Session, err = login.Connect(ctx)
	failed, isNoWay := errors.AsType[*bootstrap.NoWay](err)
	others := finish(ctx, isNoWay && isUnknown(failed.Reason))
	if err == nil {
		return c, nil
	}
	if !isNoWay {
		return nil, err
	}

	reason := strings.Join(append([]string{failed.Reason}, earlier...), "; ")
	if failed.Unstarted {
		return nil, start.Failure(host, "cannot run %s to reach %s: %s", wording.Show(argv[0]), host, reason).
			Advise("install an ssh client, or name another command with --ssh")
	}
	if len(others) > 0 {
		reason += fmt.Sprintf("; the same for %.200s", hostlist.Fold(others))
	}

	hostIsFile := isFile(m.Config.Dir, host)
	failure := start.Failure(host, "cannot reach %s: %s", host, reason).
		Advise("%s", advice(failed.Reason, c.remote, route, hostIsFile))
	if isAbsent(failed.Reason) && !hostIsFile {
		return nil, start.Absent{Failure: failure}
	}
	return nil, failure
}

type conn struct {
	*bootstrap.Session
	// name is what messages call the remote shell.
	name     string
	remote   job.Remote
	warnings []string
}

// Instead makes it a start.Fallback.
func (c *conn) Instead() (warnings []string, remote job.Remote) { return c.warnings, c.remote }

func (c *conn) End(ctx context.Context) string {
	unaided := c.Helper.End(ctx, subprocess.ExitWait)
	fate := bootstrap.FateIn(c.LastLines(), bootstrap.AnyNode)
	switch {
	case fate != "":
		return fate
	case !unaided:
		return "its " + c.name + " stopped answering"
	case c.Outcome().Signaled():
		return "its " + c.name + " " + job.Fate(c.Outcome())
	case strings.Contains(c.LastWords(), "onnection"):
		return c.LastWords()
	}
	return "" // any other line is more likely noise from the login
}
