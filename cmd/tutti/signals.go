package main

import (
	"context"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"tutti/internal/command/slurmtask"
	"tutti/internal/command/terminal"
	"tutti/internal/job"
	"tutti/internal/launcher"
	"tutti/internal/signals/stepd"
	"tutti/internal/signals/witness"
	"tutti/internal/start"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/sigaction"
	"tutti/internal/tree/wire"
)

const (
	// witnessSkew is how long a signal is kept back, to see whether a witness gets it too.
	witnessSkew = 100 * time.Millisecond
	// taskSkew is that time for the witness of srun's tasks or of a pool, which runs among busy ranks.
	taskSkew = 250 * time.Millisecond
)

// signalSources are the ways by which signals come to a launcher.
type signalSources struct {
	caught <-chan os.Signal
	// fromSlurm is nil outside Slurm.
	fromSlurm <-chan sigaction.Arrival
	// fromPool is nil outside one.
	fromPool <-chan wire.Notice
	// inGroup gets the signals that go to the process group in which some ranks are.
	inGroup *witness.Witness
	release func()
}

func listenAsLauncher(command job.Command, inGroup *witness.Witness) (signalSources, error) {
	further := command.Signals.ForwardOnly
	if command.Settings.Debug.Hold {
		further = append(slices.Clip(further), syscall.SIGCONT)
	}
	caught, release := terminal.Listen(further...)
	fromSlurm, err := tapSlurm(command.Spec.Env)
	return signalSources{caught: caught, fromSlurm: fromSlurm, inGroup: inGroup, release: release}, err
}

// tapSlurm gives nil outside Slurm.
func tapSlurm(env job.Env) (<-chan sigaction.Arrival, error) {
	if !env.Has("SLURM_JOB_ID") {
		return nil, nil
	}
	tap, err := stepd.Tap()
	if err != nil {
		return nil, err
	}
	return tap.Signals, nil
}

func (e signalSources) relay(ctx context.Context, to chan<- launcher.Signal) {
	send := func(s launcher.Signal) {
		select {
		case to <- s:
		case <-ctx.Done():
		}
	}
	for {
		select {
		case arrival := <-e.fromSlurm:
			send(launcher.Signal{Number: arrival.Signal, At: arrival.At, FromSlurm: true})
		case notice := <-e.fromPool:
			send(launcher.Signal{Number: notice.Signal, FromSlurm: notice.FromSlurm})
		case received := <-e.caught:
			e.pass(ctx, sigaction.Arrival{Signal: received.(syscall.Signal), At: time.Now()}, send)
		case <-ctx.Done():
			return
		}
	}
}

func (e signalSources) pass(ctx context.Context, arrival sigaction.Arrival, send func(launcher.Signal)) {
	fromTerminal := e.inGroup.Saw(arrival)
	if arrival.Signal != syscall.SIGTSTP && arrival.Signal != syscall.SIGTTIN {
		send(launcher.Signal{Number: arrival.Signal, At: arrival.At, FromTerminal: fromTerminal})
		return
	}

	// The ranks stop first and then this process, and they go on when it is continued.
	paused := make(chan struct{})
	send(launcher.Signal{Number: syscall.SIGTSTP, FromTerminal: fromTerminal, Paused: paused})
	select {
	case <-paused:
		proc.Suspend()
		send(launcher.Signal{Number: syscall.SIGCONT})
	case <-ctx.Done():
	}
}

// taskEars are those of a task of srun, which may be the launcher too.
type taskEars struct {
	signalSources
	// forAgent brings Slurm's signals, if this is the first task of its node.
	forAgent <-chan wire.Signal
	// uninterrupted ends at any ending signal.
	uninterrupted context.Context
}

func listenAsTask(ctx context.Context, command job.Command, config start.Config) (taskEars, error) {
	e, err := listenAsLauncher(command, new(witness.Witness))
	if err != nil {
		return taskEars{}, err
	}
	first := slurmtask.IsFirst(command.Spec.Env)
	if first {
		e.inGroup = witness.Call(config.Processes, config.Binary, syscall.Getpgrp(), taskSkew)
	}

	ctx, interrupt := context.WithCancelCause(ctx)
	forAgent, forLauncher := make(chan wire.Signal, sigaction.Last), make(chan sigaction.Arrival, sigaction.Last)
	go func(tapped <-chan sigaction.Arrival) {
		for arrival := range tapped {
			if job.IsEnding(arrival.Signal) {
				interrupt(job.Interrupted(arrival.Signal))
				offer(forLauncher, arrival) // this task may not have reached its agent yet
			}
			if first {
				offer(forAgent, wire.Signal{Signal: arrival.Signal, FromTerminal: e.inGroup.Saw(arrival)})
			}
		}
	}(e.fromSlurm)

	tasks := taskEars{signalSources: e, forAgent: forAgent, uninterrupted: ctx}
	tasks.fromSlurm = forLauncher
	tasks.release = func() {
		e.inGroup.Dismiss()
		e.release()
	}
	return tasks, nil
}

// offer drops what nobody has room for.
func offer[T wire.Signal | launcher.Signal | sigaction.Arrival](to chan<- T, value T) {
	select {
	case to <- value:
	default:
	}
}

func catchEnding() chan os.Signal {
	caught := make(chan os.Signal, 1)
	signal.Notify(caught, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT)
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signal.Notify(caught, syscall.SIGHUP)
	}
	return caught
}

// stopCatching returns the failure of any signal that has been caught and not taken.
func stopCatching(caught chan os.Signal) error {
	signal.Stop(caught)
	select {
	case received := <-caught:
		return job.Interrupted(received.(syscall.Signal))
	default:
		return nil
	}
}

// untilSignalled returns a context whose cause is the failure of being interrupted.
func untilSignalled() (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(context.Background())
	caught := catchEnding()
	go func() {
		select {
		case received := <-caught:
			cancel(job.Interrupted(received.(syscall.Signal)))
		case <-ctx.Done():
		}
	}()
	return ctx, func() { signal.Stop(caught) }
}
