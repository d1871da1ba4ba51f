package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"syscall"

	"tutti/internal/agent"
	"tutti/internal/command/catch"
	"tutti/internal/command/methods"
	"tutti/internal/job"
	"tutti/internal/pool/daemon"
	"tutti/internal/signals"
	"tutti/internal/signals/sender"
	"tutti/internal/signals/witness"
	"tutti/internal/start"
	"tutti/internal/start/bootstrap"
	"tutti/internal/start/dial"
	"tutti/internal/start/keeper"
	"tutti/internal/start/mtls"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/reexec"
	"tutti/internal/sys/sigaction"
	"tutti/internal/tree/wire"
)

// runAgent tells its keeper, by its exit status, of a signal that came before it had a launcher to tell.
func runAgent(args []string) (int, error) {
	err := serveAgent(args)
	stop, stopped := errors.AsType[agent.Stop](err)
	switch {
	case stopped && stop.Signal != 0:
		return job.StatusSignal + int(stop.Signal), nil
	case stopped || errors.Is(err, context.Canceled):
		return 0, nil
	case errors.Is(err, dial.ErrUnanswered):
		return bootstrap.StatusUnanswered, nil
	case errors.Is(err, agent.ErrStuck):
		return job.StatusTutti, nil
	}
	return 0, err
}

func serveAgent(args []string) error {
	options, err := reexec.Parse(args)
	if err != nil {
		return err
	}
	table, err := proc.NewTable()
	if err != nil {
		return err
	}

	connecting, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	binary := reexec.Self()
	serving := agent.Options{
		Table: table, Env: os.Environ(),
		CallWitness: func() *witness.Witness { return witness.Call(table, binary, 0, catch.Signaller(os.Environ())) },
	}
	release, err := listenAsAgent(options, &serving, cancel)
	if err != nil {
		return err
	}
	defer release()
	serving.Inherited = proc.Inheritance() // by now the keeper's descriptors are not among them

	conn, secret, err := connectToParent(connecting, options)
	if err != nil {
		return cmp.Or(context.Cause(connecting), err)
	}
	if options.Daemon {
		return daemon.Serve(conn, daemon.Options{
			Node:   &daemon.OwnNode{Table: table, Env: serving.Env},
			Guests: methods.OfDaemon(table, binary, options.Signaller),
			Stops:  serving.Stops, StepSignals: serving.StepSignals,
		})
	}
	serving.Method = func(setup *wire.Setup) start.Method { return methods.OfAgent(setup, table, binary, secret) }
	return agent.Serve(conn, serving)
}

// listenAsAgent gives an agent the signals of its process, and the news of its keeper. Whatever ends the job also
// calls interrupt, for the time before the agent serves.
func listenAsAgent(options reexec.Options, to *agent.Options, interrupt func(error)) (release func(), err error) {
	stops, fromKeeper := make(chan agent.Stop, 4), make(chan syscall.Signal, sigaction.Last)
	to.Stops, to.StepSignals = stops, fromKeeper
	raise := func(stop agent.Stop) {
		interrupt(stop)
		stops <- stop
	}
	caught, parent := keeper.ListenForSignals(), os.Getppid()
	go func() {
		for received := range caught {
			// The kernel hangs up on a stopped process whose parent dies. The lifeline tells of that death.
			if received == syscall.SIGHUP && options.Lifeline != 0 && os.Getppid() != parent {
				continue
			}
			raise(agent.Stop{Signal: received.(syscall.Signal)})
		}
	}()

	to.Reached, err = reachedBy(options.Signaller)
	if err != nil || options.Lifeline == 0 {
		return func() {}, err
	}

	signalled := func(signal syscall.Signal) {
		if signals.IsEnding(signal) {
			interrupt(agent.Stop{Signal: signal})
		}
		fromKeeper <- signal
	}
	died := func(fate string) { raise(agent.Stop{KeeperFate: fate}) }
	return keeper.Watch(options.Lifeline, options.Node, signalled, died), nil
}

// reachedBy is closed at the scheduler's first signal to this process. Those signals have no other effect.
func reachedBy(signaller string) (<-chan struct{}, error) {
	tapped, err := sender.Tap(signaller)
	if tapped == nil {
		return nil, err
	}

	reached := make(chan struct{})
	go func() {
		<-tapped
		close(reached)
	}()
	return reached, nil
}

func connectToParent(ctx context.Context, options reexec.Options) (io.ReadWriteCloser, *mtls.Secret, error) {
	out, err := proc.Claim(1)
	if err != nil {
		return nil, nil, err
	}
	if options.Link == reexec.LinkStdout {
		return proc.Pollable(out), nil, nil
	}
	if options.Link == reexec.LinkCall {
		link, err := dial.CallParent(ctx, options, keeper.ShareSocket)
		return link, nil, err
	}
	if options.Link == reexec.LinkAnnounce {
		link, err := dial.Announce(ctx, options, out)
		return link, nil, err
	}
	in, err := proc.Claim(0)
	if err != nil {
		return nil, nil, err
	}

	stdio := duplex{proc.Pollable(in), proc.Pollable(out)}
	if options.Link == reexec.LinkListen {
		return dial.AwaitParent(ctx, options, stdio)
	}
	// The link follows on the same stream, and shows whether anyone reads it.
	_, _ = io.WriteString(stdio, bootstrap.Report{Node: bootstrap.AnyNode, Word: bootstrap.SaysAgent}.String())
	return stdio, nil, nil
}

type duplex struct{ in, out *os.File }

func (d duplex) Read(p []byte) (int, error)  { return d.in.Read(p) }
func (d duplex) Write(p []byte) (int, error) { return d.out.Write(p) }
func (d duplex) Close() error                { return errors.Join(d.in.Close(), d.out.Close()) }
