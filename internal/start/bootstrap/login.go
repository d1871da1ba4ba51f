package bootstrap

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"syscall"
	"time"

	"tutti/internal/job"
	"tutti/internal/start"
	"tutti/internal/sys/deadlines"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/reexec"
	"tutti/internal/sys/subprocess"
)

// Session is a remote shell with an agent at its other end.
type Session struct {
	*subprocess.Helper
	// link is the Helper itself, unless the agent was dialled.
	link io.ReadWriteCloser
}

func (s *Session) Read(p []byte) (int, error) { return s.link.Read(p) }

func (s *Session) Write(p []byte) (int, error) { return s.link.Write(p) }

// Close ends the link, and leaves the command for End.
func (s *Session) Close() error { return s.link.Close() }

// Login starts the agent of one node through any command that runs a line there: ssh, blaunch or kubectl exec.
type Login struct {
	start.Config
	Host string
	// Argv is the command. One more word is the line for the node's shell.
	Argv []string
	// Attach, if set, is that of start.Grant.
	Attach []string
	// Doubtful marks a command that must first show that it passes bytes on at once and unchanged.
	Doubtful bool
	// TurnedAway, if set, tells from the command's stderr that the login never began, and may be tried again.
	TurnedAway func(stderr []string) bool
	// Dial, if set, connects to an agent that has announced its port. Without it, the command must pass stdin on.
	Dial func(ctx context.Context, host, announcement string) (io.ReadWriteCloser, error)

	// noStdin is set once the command has been found to pass none.
	noStdin bool
}

// NoWay is the failure of a remote shell, which another might not share.
type NoWay struct {
	Reason string
	// Unstarted means that its command could not be run, and turnedAway that another try may succeed.
	Unstarted, turnedAway bool
}

func (n *NoWay) Error() string { return n.Reason }

// Connect tries again while the node turns the login away. Its error is a *NoWay, or else a *job.Failure.
func (l Login) Connect(ctx context.Context) (*Session, error) {
	// Only the first answer has to be quick. Sending the binary may take longer.
	whole, cancelWhole := deadlines.WithLimit(ctx, l.Remote.Timeout)
	defer cancelWhole()
	reaching, cancelReaching := deadlines.WithLimit(whole, l.ReachLimit())
	defer cancelReaching()

	for tries := 1; ; tries++ {
		carrier, err := l.try(whole, reaching)
		if errors.Is(err, errNoStdin) {
			l.noStdin = true
			continue
		}
		failed, isNoWay := errors.AsType[*NoWay](err)
		if !isNoWay || !failed.turnedAway || tries >= maxTries {
			return carrier, err
		}
		inTime := pause(reaching, tries)
		if !inTime {
			return nil, err
		}
	}
}

func (l Login) try(whole, reaching context.Context) (*Session, error) {
	carrier, err := l.run()
	if err != nil {
		return nil, &NoWay{Reason: err.Error(), Unstarted: true}
	}
	spareWhole := context.AfterFunc(whole, func() { _ = carrier.Close() })
	spareReaching := context.AfterFunc(reaching, func() { _ = carrier.Close() })
	defer spareReaching()

	heard := false
	hear := func() {
		heard = true
		spareReaching()
	}
	agent := &Session{Helper: carrier, link: carrier}
	if l.noStdin {
		agent.link, err = l.dial(whole, carrier, hear)
	} else {
		err = l.converse(whole, carrier, hear)
	}
	inTime := spareWhole()
	if err == nil && inTime {
		return agent, nil
	}
	if err == nil {
		_ = agent.Close()
	}

	overdue := deadlines.Overdue(reaching)
	carrier.End(reaching, subprocess.ExitWait)
	if failure, explained := errors.AsType[*job.Failure](err); explained {
		return nil, failure
	}
	fate := FateIn(carrier.LastLines(), AnyNode)
	switch {
	case fate != "":
		return nil, start.Failure(l.Host, "cannot start tutti on %s: %s", l.Host, fate)
	case errors.Is(err, errNoStdin) && l.Dial != nil:
		return nil, err
	case errors.Is(err, errNoStdin), errors.Is(err, ErrGarbled):
		return nil, &NoWay{Reason: err.Error()}
	case overdue:
		return nil, &NoWay{Reason: start.NoAnswer(l.Remote.Timeout)}
	}
	turnedAway := !heard && l.TurnedAway != nil && l.TurnedAway(carrier.LastLines())
	return nil, &NoWay{Reason: carrier.LastWords(), turnedAway: turnedAway}
}

func (l Login) run() (*subprocess.Helper, error) {
	path, err := proc.FindTool(l.Argv[0], l.Env.Get("PATH"), l.Dir)
	if err != nil {
		return nil, err
	}
	line := ReadAndRun
	if l.noStdin {
		line = Run(l.scripts().First())
	}
	argv := slices.Concat(l.Argv, []string{line})
	return subprocess.Start(l.Processes, proc.Command{Path: path, Argv: argv, Env: l.OwnEnv, DieWithParent: true})
}

func (l Login) scripts() Scripts {
	options := l.KeeperOptions(reexec.LinkStdio)
	if l.noStdin {
		options.Link, options.Interfaces, options.Ports = reexec.LinkAnnounce, l.Remote.Interface, l.Remote.Ports
	}
	return Scripts{
		Binary: l.Binary, Options: options, LibraryPath: l.Env.Get("LD_LIBRARY_PATH"), Limits: l.State.Limits,
		Attach: l.Attach,
	}
}

// converse talks the node's shell into running an agent. It calls heard for each of the node's reports.
func (l Login) converse(ctx context.Context, carrier *subprocess.Helper, heard func()) error {
	scripts := l.scripts()
	for {
		r, err := Next(carrier.Stdout)
		if err != nil {
			return err
		}
		heard()
		if r.Word == SaysAgent {
			return nil
		}
		if r.Word == SaysNoStdin {
			return errNoStdin
		}

		err = scripts.Refusal(l.Host, r)
		if err == nil && l.Doubtful && r.Word == SaysShell {
			err = l.sound(ctx, carrier)
		}
		if err == nil {
			err = scripts.Answer(carrier, r.Word)
		}
		if err != nil && !errors.Is(err, syscall.EPIPE) { // A shell that has gone may yet have said why.
			return err
		}
	}
}

// sound gives up on a carrier that holds an unfinished line back.
func (l Login) sound(ctx context.Context, carrier *subprocess.Helper) error {
	const limit = 10 * time.Second
	ctx, cancel := deadlines.WithLimit(ctx, min(limit, l.Remote.Timeout/2))
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = carrier.Close() })()
	return Sound(carrier, carrier.Stdout)
}

// maxTries bounds the logins to one node. Their pauses add up to about 8 s.
const maxTries = 10

// pause waits after some failed tries, for a random time so that a crowd thins out. It is false if ctx ends first.
func pause(ctx context.Context, tries int) bool {
	const first, longest = 100 * time.Millisecond, 2 * time.Second
	half := min(first<<(tries-1), longest) / 2
	select {
	case <-time.After(half + rand.N(half)):
		return true
	case <-ctx.Done():
		return false
	}
}
