package dial

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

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

// CallBack starts agents with the commands of their routes, and waits for them to call. Each child has a port and a
// secret of its own until it has called. The binary cannot be sent, so it must be at the same path on every node.
type CallBack struct{ Config start.Config }

// Connect returns once the agent has called. It fails as soon as the command does. A command that succeeds may only
// have asked for the agent's start, so the wait then goes on to its limit.
func (c CallBack) Connect(ctx context.Context, route start.Route) (start.Conn, error) {
	const form = "cannot start tutti on %s: %v"
	remote, secret := c.Config.Remote, mtls.NewSecret()
	listener, err := mtls.Listen(hostaddr.OwnAddresses(), remote.Interface, remote.Ports)
	if err != nil {
		return nil, start.Failure(route.Host, form, route.Host, err).Advise("choose other ports with --port-range")
	}
	defer listener.Close()

	limit := c.Config.ReachLimit()
	invited := invitation{
		Secret: secret.Text(), Parent: hostaddr.Hostname(), Addresses: listener.Addresses(), Limit: limit,
	}
	path, err := invited.write(route.CallBack.Dir)
	if err != nil {
		return nil, start.Failure(route.Host, form, route.Host, err)
	}
	defer func() { _ = os.Remove(path) }() // An agent that has read it has removed it.

	command, err := c.run(route, path)
	if err != nil {
		return nil, start.Failure(route.Host, form, route.Host, err)
	}

	waiting, cancel := deadlines.WithLimit(ctx, limit)
	defer cancel()
	go cancelAtFailure(waiting, command, cancel)
	link, err := acceptCall(waiting, listener, secret, route.Host)
	if err == nil {
		return called{link, command}, nil
	}

	// If the command has not failed and the time is not over, its end is only tutti's doing.
	overdue, isOwnError := deadlines.Overdue(waiting), waiting.Err() == nil || ctx.Err() != nil
	cancel()
	command.End(waiting, 0)
	if isOwnError {
		return nil, start.Failure(route.Host, form, route.Host, err)
	}
	return nil, c.failure(route, command, overdue)
}

func (c CallBack) run(route start.Route, invitationPath string) (*subprocess.Helper, error) {
	config := c.Config
	path, err := proc.FindTool(route.CallBack.Command[0], config.Env.Get("PATH"), config.Dir)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", wording.Show(route.CallBack.Command[0]), err)
	}

	options := config.KeeperOptions(reexec.LinkCall)
	options.Node, options.Invitation, options.Interfaces = route.Host, invitationPath, config.Remote.Interface
	scripts := bootstrap.Scripts{
		Binary: config.Binary, Options: options, LibraryPath: config.Env.Get("LD_LIBRARY_PATH"),
		Limits: config.State.Limits,
	}
	argv := slices.Concat(route.CallBack.Command, []string{"/bin/sh", "-c", scripts.Only()})
	command, err := subprocess.Start(config.Processes, proc.Command{Path: path, Argv: argv, Env: config.OwnEnv})
	if err != nil {
		return nil, err
	}

	// Whatever the command prints must not fill its stdout. The copy ends with End.
	command.CloseStdin()
	go func() { _, _ = io.Copy(io.Discard, command) }()
	return command, nil
}

func cancelAtFailure(ctx context.Context, command *subprocess.Helper, cancel context.CancelFunc) {
	select {
	case <-command.Done():
		if command.Outcome() != 0 {
			cancel()
		}
	case <-ctx.Done():
	}
}

// acceptCall takes away the byte with which the agent shows which of its connections it has chosen.
func acceptCall(
	ctx context.Context, listener *mtls.Listener, secret *mtls.Secret, host string,
) (io.ReadWriteCloser, error) {
	link, err := listener.Accept(ctx, secret, host)
	if err != nil {
		return nil, err
	}
	_, _ = link.Read(make([]byte, 1)) // Accept has already received it.
	return link, nil
}

// failure explains a call that never came, after its command has ended.
func (c CallBack) failure(route start.Route, command *subprocess.Helper, overdue bool) error {
	const form = "cannot start tutti on %s: %s"
	host, status := route.Host, command.Outcome()
	advice := fmt.Sprintf("the nodes must share %s, and accept TCP on any port; -iface chooses the network",
		wording.Show(route.CallBack.Dir))

	if overdue {
		reason := "its agent did not call back: " + start.NoAnswer(c.Config.ReachLimit())
		return start.Failure(host, form, host, reason).Advise("%s", advice)
	}
	if status.Exited() && status.ExitStatus() == bootstrap.StatusMissing {
		reason := "this tutti is not there as " + wording.Show(c.Config.Binary.Path)
		failure := start.Failure(host, form, host, reason).Advise("install it there")
		failure.Note = command.LastWords() // The starter gives that status too, for a command that it lacks.
		return failure
	}

	// What the agent itself has said is more exact than its keeper's report of its end.
	fate, said := bootstrap.SplitFate(strings.Join(command.LastLines(), "\n"))
	reason := cmp.Or(fate, command.LastWords())
	if lines := strings.Split(strings.TrimSpace(said), "\n"); fate != "" && said != "" {
		reason = wording.Show(strings.TrimPrefix(lines[0], "tutti: "))
	}
	return start.Failure(host, form, host, reason).Advise("%s", advice)
}

// called is an agent that has called back.
type called struct {
	io.ReadWriteCloser
	command *subprocess.Helper
}

// End knows the agent's fate only if the command passes stderr on.
func (c called) End(ctx context.Context) string {
	c.command.End(ctx, subprocess.ExitWait)
	return bootstrap.FateIn(c.command.LastLines(), bootstrap.AnyNode)
}

// CallParent is the agent's side of CallBack. It gives up no later than the parent does.
func CallParent(ctx context.Context, options reexec.Options) (io.ReadWriteCloser, error) {
	invited, err := takeInvitation(options.Invitation)
	if err != nil {
		return nil, fmt.Errorf("read the parent's address: %w", err)
	}
	secret, valid := mtls.ParseSecret(invited.Secret)
	if !valid {
		return nil, fmt.Errorf("read the parent's address: %s holds no secret", options.Invitation)
	}

	ctx, cancel := deadlines.WithLimit(ctx, invited.Limit)
	defer cancel()
	addresses := inOrder(invited.Addresses, invited.Parent, options.Interfaces)
	link, err := mtls.DialAny(ctx, secret, options.Node, addresses)
	if err != nil && deadlines.Overdue(ctx) {
		err = errors.New(start.NoAnswer(invited.Limit))
	}
	if err != nil {
		return nil, fmt.Errorf("call the parent on %s: %w", invited.Parent, err)
	}

	_, _ = link.Write([]byte{0}) // If the parent has gone, the link's first read says so.
	return link, nil
}
