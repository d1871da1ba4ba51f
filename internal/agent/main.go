package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"syscall"

	"tutti/internal/job"
	"tutti/internal/keeper"
	"tutti/internal/proc"
	"tutti/internal/role"
	"tutti/internal/secure"
	"tutti/internal/start/shell"
	"tutti/internal/wire"
)

// stop is a reason to end the job that arose on this node: a signal, or else the keeper's death.
type stop struct {
	signal     syscall.Signal
	keeperFate string
}

// Main runs an agent and returns its exit status. args says how it gets its link.
func Main(args []string) int {
	err := serve(append(args, "")[0])
	if early, signalled := errors.AsType[earlySignal](err); signalled {
		return job.StatusSignal + int(early)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "tutti: agent:", err)
		return job.StatusTutti
	}
	return 0
}

// earlySignal is one that came before the agent had a launcher to tell. Its keeper reads it from the exit status.
type earlySignal syscall.Signal

func (s earlySignal) Error() string { return "got " + job.SignalName(syscall.Signal(s)) }

func (s stop) asError() error {
	if s.signal == 0 {
		return nil
	}
	return earlySignal(s.signal)
}

func serve(link string) error {
	table, err := proc.NewTable()
	if err != nil {
		return err
	}
	stops := make(chan stop, 4)
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	raise := func(s stop) {
		cancel(s.asError())
		stops <- s
	}
	signals := keeper.ListenForSignals()
	go func() {
		for received := range signals {
			if number, _ := received.(syscall.Signal); number != syscall.SIGPIPE {
				raise(stop{signal: number})
			}
		}
	}()
	if link != role.LinkStdout {
		parent, told := os.Getppid(), make(chan struct{})
		keeper.Watch(func(fate string) {
			close(told)
			raise(stop{keeperFate: fate})
		})
		defer func() {
			if os.Getppid() != parent {
				<-told
			}
		}()
	}
	conn, secret, err := connect(ctx, link)
	if errors.Is(err, context.Canceled) {
		if early, signalled := errors.AsType[earlySignal](context.Cause(ctx)); signalled {
			return early
		}
		return nil
	} else if err != nil {
		return err
	}
	return newAgent(conn, secret, table).run(stops)
}

func connect(ctx context.Context, link string) (io.ReadWriteCloser, *secure.Secret, error) {
	if !slices.Contains([]string{role.LinkStdout, role.LinkStdio, role.LinkListen}, link) {
		return nil, nil, errors.New("only tutti itself starts agents")
	}
	out, err := proc.Claim(1)
	if err != nil {
		return nil, nil, err
	}
	if link == role.LinkStdout {
		return proc.Pollable(out), nil, nil
	}
	in, err := proc.Claim(0)
	if err != nil {
		return nil, nil, err
	}
	stdio := duplex{proc.Pollable(in), proc.Pollable(out)}
	if link == role.LinkListen {
		return shell.AwaitParent(ctx, os.Getenv("SLURMD_NODENAME"), stdio, stdio)
	}
	shell.ReportStarted(stdio)
	return stdio, nil, nil
}

type duplex struct{ in, out *os.File }

func (d duplex) Read(p []byte) (int, error)  { return d.in.Read(p) }
func (d duplex) Write(p []byte) (int, error) { return d.out.Write(p) }
func (d duplex) Close() error                { return errors.Join(d.in.Close(), d.out.Close()) }

// stopped has the launcher end the job.
func (a *agent) stopped(s stop) {
	if a.setup == nil {
		a.exitError = s.asError()
		a.parent.Close()
		return
	}
	failure := job.Errorf("lost %s: %s", a.setup.Host, s.keeperFate)
	failure.Cause, failure.Host = job.CauseNodeLost, a.setup.Host
	if s.signal != 0 {
		failure.Cause, failure.Status = job.CauseCancelled, job.StatusSignal+int(s.signal)
		failure.Message = fmt.Sprintf("tutti's agent on %s got %s", a.setup.Host, job.SignalName(s.signal))
		if a.secret != nil && s.signal == syscall.SIGTERM {
			failure.Message += ", as when Slurm cancels the job or its time is up"
		}
	}
	a.send(&wire.Message{Fault: &wire.Fault{Node: a.setup.Node, Failure: failure, Signal: s.signal}})
}
