package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"syscall"

	"tutti/internal/agent"
	"tutti/internal/job"
	"tutti/internal/keeper"
	"tutti/internal/proc"
	"tutti/internal/role"
	"tutti/internal/secure"
	"tutti/internal/start"
	"tutti/internal/start/shell"
	"tutti/internal/start/slurm"
	"tutti/internal/wire"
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
	case errors.Is(err, agent.ErrStuck):
		return job.StatusTutti, nil
	}
	return 0, err
}

func serveAgent(args []string) error {
	options, err := role.Parse(args)
	if err != nil {
		return err
	}
	table, err := proc.NewTable()
	if err != nil {
		return err
	}

	connecting, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	stops := make(chan agent.Stop, 4)
	raise := func(stop agent.Stop) {
		cancel(stop)
		stops <- stop
	}
	signals := keeper.ListenForSignals()
	go func() {
		for received := range signals {
			if received != syscall.SIGPIPE {
				raise(agent.Stop{Signal: received.(syscall.Signal)})
			}
		}
	}()
	if options.Lifeline != 0 {
		release := keeper.Watch(options.Lifeline, func(fate string) { raise(agent.Stop{KeeperFate: fate}) })
		defer release()
	}

	conn, secret, err := connectToParent(connecting, options)
	if err != nil {
		return cmp.Or(context.Cause(connecting), err)
	}
	binary := role.Self()
	return agent.Serve(conn, agent.Options{
		Table: table, Env: os.Environ(), Inherited: proc.Inheritance(), Stops: stops,
		Method: func(setup *wire.Setup) start.Method { return agentsMethod(setup, table, binary, secret) },
	})
}

func connectToParent(ctx context.Context, options role.Options) (io.ReadWriteCloser, *secure.Secret, error) {
	out, err := proc.Claim(1)
	if err != nil {
		return nil, nil, err
	}
	if options.Link == role.LinkStdout {
		return proc.Pollable(out), nil, nil
	}
	in, err := proc.Claim(0)
	if err != nil {
		return nil, nil, err
	}

	stdio := duplex{proc.Pollable(in), proc.Pollable(out)}
	if options.Link == role.LinkListen {
		return slurm.AwaitParent(ctx, os.Getenv("SLURMD_NODENAME"), options.Interfaces, stdio)
	}
	// The link follows on the same stream, and shows whether anyone reads it.
	_, _ = io.WriteString(stdio, shell.Report{Node: shell.AnyNode, Word: shell.SaysAgent}.String())
	return stdio, nil, nil
}

type duplex struct{ in, out *os.File }

func (d duplex) Read(p []byte) (int, error)  { return d.in.Read(p) }
func (d duplex) Write(p []byte) (int, error) { return d.out.Write(p) }
func (d duplex) Close() error                { return errors.Join(d.in.Close(), d.out.Close()) }
