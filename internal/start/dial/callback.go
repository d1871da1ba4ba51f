package dial

import (
	"context"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"tutti/internal/job/wording"
	"tutti/internal/start"
	"tutti/internal/start/bootstrap"
	"tutti/internal/start/mtls"
	"tutti/internal/sys/deadlines"
	"tutti/internal/sys/hostaddr"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/reexec"
	"tutti/internal/sys/subprocess"
)

// dialLimit is how long an agent tries to connect. It is short, so that a firewall leaves time for another way.
const dialLimit = 10 * time.Second

// CallBack starts agents with the commands of their routes, and waits for them to call.
//
// Such a command takes only words, which other users can read, and gives back only an exit status. So the words hold
// the fingerprint of the parent's key, and the agent makes a key of its own. The parent then runs a second command on
// the node, whose exit status confirms that the caller's key is that of this user's agent.
//
// The binary cannot be sent, so it must be at the same path on every node.
type CallBack struct {
	config    start.Config
	reception *mtls.Reception
}

// NewCallBack returns the Connector for all the children of one parent.
func NewCallBack(config start.Config) CallBack {
	return CallBack{config, &mtls.Reception{Interfaces: config.Remote.Interface, Ports: config.Remote.Ports}}
}

// Connect returns once the agent has been let in. Its error is a *bootstrap.NoWay, unless the node has given no answer.
func (c CallBack) Connect(ctx context.Context, route start.Route) (start.Conn, error) {
	appointment, err := c.reception.Expect()
	if err != nil {
		return nil, &bootstrap.NoWay{Reason: err.Error()}
	}
	defer appointment.End()

	keeper, err := c.run(route, c.keeperScripts(route, appointment))
	if err != nil {
		return nil, err
	}

	limited, cancel := deadlines.WithLimit(ctx, c.config.ReachLimit())
	defer cancel()
	link, err := c.admit(limited, route, appointment, keeper)
	if err == nil {
		return called{link, keeper}, nil
	}

	keeper.End(limited, 0)
	if deadlines.Overdue(limited) {
		const form = "cannot start tutti on %s through %s: %s"
		return nil, start.Failure(route.Host, form, route.Host, route.CallBack.Name, start.NoAnswer(c.config.ReachLimit()))
	}
	return nil, err
}

func (c CallBack) keeperScripts(route start.Route, appointment *mtls.Appointment) bootstrap.Scripts {
	invited := invitation{
		card: appointment.Card, limit: min(dialLimit, c.config.Remote.Timeout/2),
		parent: hostaddr.Hostname(), addresses: appointment.Addresses,
	}
	options := c.config.KeeperOptions(reexec.LinkCall)
	options.Invitation, options.Interfaces = invited.String(), c.config.Remote.Interface
	options.Node, options.Signaller = route.Host, route.Signaller

	return bootstrap.Scripts{
		Binary: c.config.Binary, Options: options, LibraryPath: c.config.Env.Get("LD_LIBRARY_PATH"),
		Limits: c.config.State.Limits,
	}
}

// admit turns callers away until one is confirmed, or until no agent is left that could call.
func (c CallBack) admit(
	ctx context.Context, route start.Route, appointment *mtls.Appointment, keeper task,
) (io.ReadWriteCloser, error) {
	running, stop := keeper.whileRunning(ctx)
	defer stop()

	for refused := false; ; refused = true {
		callers := appointment.Next(running)
		if ctx.Err() != nil && len(callers) == 0 {
			return nil, ctx.Err()
		}
		if len(callers) == 0 {
			keeper.End(ctx, 0)
			return nil, c.whyNoCall(keeper, appointment, refused)
		}

		chosen, err := c.confirm(ctx, route, appointment.Card.Ticket, callers)
		for i, caller := range callers {
			if i != chosen {
				_ = caller.Close()
			}
		}
		if err != nil {
			return nil, err
		}
		if chosen >= 0 {
			nod(callers[chosen])
			return callers[chosen], nil
		}
	}
}

// nod tells a caller first that its turn has come, and then that it is let in. If it has gone, a read says so.
func nod(caller mtls.Caller) { _, _ = caller.Write([]byte{0}) }

// confirm returns the index of the caller that is the node's agent, or -1. One question covers all who wait, so that a
// queue of strangers does not hold the agent up.
func (c CallBack) confirm(ctx context.Context, route start.Route, ticket string, callers []mtls.Caller) (int, error) {
	args := []string{reexec.Confirm, ticket}
	for _, caller := range callers {
		nod(caller)
		args = append(args, string(caller.Key))
	}
	question, err := c.run(route, bootstrap.Scripts{Binary: c.config.Binary, Instead: args})
	if err != nil {
		return -1, err
	}
	answered, stop := question.whileRunning(ctx)
	defer stop()
	<-answered.Done()
	question.End(ctx, 0)

	status := question.status()
	index := status - bootstrap.StatusConfirmed
	switch {
	case index >= 0 && index < len(callers):
		return index, nil
	case status == bootstrap.StatusUnconfirmed:
		return -1, nil
	}
	return -1, &bootstrap.NoWay{Reason: "the agent's key could not be confirmed: " + question.LastWords()}
}

// whyNoCall explains a keeper's task that has ended.
func (c CallBack) whyNoCall(keeper task, appointment *mtls.Appointment, refused bool) error {
	status := keeper.status()
	reason := bootstrap.FateOf(status)
	switch {
	case status == bootstrap.StatusMissing:
		reason = "this tutti is not there as " + wording.Show(c.config.Binary.Path)
	case status == bootstrap.StatusUnanswered && refused:
		reason = "the node did not confirm the caller's key"
	case status == bootstrap.StatusUnanswered:
		first := appointment.Addresses[0]
		const form = "the agent cannot connect to port %s of %s (-iface and --port-range choose others)"
		reason = fmt.Sprintf(form, first[strings.LastIndex(first, ":")+1:], hostaddr.Hostname())
	case reason == "":
		reason = keeper.LastWords()
	}
	return &bootstrap.NoWay{Reason: reason}
}

// task is a command that runs a script on a node, and ends when that does.
type task struct {
	*subprocess.Helper
	way *start.CallBack
}

func (c CallBack) run(route start.Route, scripts bootstrap.Scripts) (task, error) {
	way := route.CallBack
	helper, err := subprocess.Start(c.config.Processes, proc.Command{
		Path: way.Command[0], Argv: slices.Concat(way.Command, []string{"/bin/sh", "-c", scripts.Only()}),
		Env: c.config.OwnEnv.With(way.Env), DieWithParent: true,
	})
	if err != nil {
		return task{}, &bootstrap.NoWay{Reason: err.Error(), Unstarted: true}
	}
	return task{helper, way}, nil
}

// whileRunning returns a context that also ends with the command.
func (t task) whileRunning(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		select {
		case <-t.Done():
		case <-ctx.Done():
		}
	}()
	return ctx, cancel
}

// status is that of the script, or -1 if the command was killed. It is for after End.
func (t task) status() int {
	if t.way.StatusLine == "" {
		return t.Outcome().ExitStatus()
	}

	pattern := regexp.MustCompile(t.way.StatusLine)
	for _, line := range t.LastLines() {
		if match := pattern.FindStringSubmatch(line); match != nil {
			status, _ := strconv.Atoi(match[1])
			return status
		}
	}
	return t.Outcome().ExitStatus()
}

// called is an agent that has called back. The death of its command does not harm it.
type called struct {
	io.ReadWriteCloser
	keeper task
}

// End goes by the exit status of the keeper.
func (c called) End(ctx context.Context) string {
	c.keeper.End(ctx, subprocess.ExitWait)
	return bootstrap.FateOf(c.keeper.status())
}
