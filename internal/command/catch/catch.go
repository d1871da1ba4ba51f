// Package catch catches the signals that come to this process, and notes by which way each has come.
package catch

import (
	"context"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"
	"time"

	"tutti/internal/command/schedulers"
	"tutti/internal/command/task"
	"tutti/internal/command/terminal"
	"tutti/internal/job"
	"tutti/internal/launcher"
	"tutti/internal/signals"
	"tutti/internal/signals/sender"
	"tutti/internal/signals/witness"
	"tutti/internal/start"
	"tutti/internal/sys/channels"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/sigaction"
	"tutti/internal/tree/wire"
)

// Sources are the ways by which signals come to a launcher.
type Sources struct {
	Caught <-chan os.Signal
	// FromScheduler is nil unless a tap can tell the scheduler's signals from others.
	FromScheduler <-chan sigaction.Arrival
	// FromPool is nil outside one.
	FromPool <-chan wire.Notice
	// Origin, if set, says who is behind a caught signal, which a script's agent may only have passed on.
	Origin func(context.Context, syscall.Signal) signals.Source
	// inGroup gets the signals that go to the process group in which some ranks are.
	inGroup *witness.Witness
	// skew is how long a signal is kept back, to see whether that witness gets it too.
	skew    time.Duration
	Release func()
}

// AsLauncher catches the signals that a launch heeds, until Release is called.
func AsLauncher(command job.Command, inGroup *witness.Witness) (Sources, error) {
	return listen(command, inGroup, Signaller(command.Spec.Env))
}

func listen(command job.Command, inGroup *witness.Witness, signaller string) (Sources, error) {
	further := command.Signals.ForwardOnly
	if command.Settings.Debug.Hold {
		further = append(slices.Clip(further), syscall.SIGCONT)
	}
	caught, release := terminal.Listen(further...)
	fromScheduler, err := sender.Tap(signaller)
	return Sources{
		Caught: caught, FromScheduler: fromScheduler, inGroup: inGroup, skew: signals.WitnessSkew, Release: release,
	}, err
}

// Signaller names the process that sends the signals of the scheduler in whose job this one runs, or gives "".
func Signaller(env job.Env) string { return schedulers.All().Signaller(env) }

// Relay passes on the signals of all sources, in the order of their arrival, until ctx ends.
func (e Sources) Relay(ctx context.Context, to chan<- launcher.Signal) {
	send := func(s launcher.Signal) {
		select {
		case to <- s:
		case <-ctx.Done():
		}
	}
	for {
		select {
		case arrival := <-e.FromScheduler:
			send(launcher.Signal{Signal: tapped(arrival)})
		case notice := <-e.FromPool:
			send(launcher.Signal{Signal: signals.Signal{Number: notice.Signal, Source: notice.Source}})
		case received := <-e.Caught:
			e.pass(ctx, notified(received), send)
		case <-ctx.Done():
			return
		}
	}
}

func tapped(arrival sigaction.Arrival) signals.Signal {
	return signals.Signal{Number: arrival.Signal, Source: signals.FromScheduler, At: arrival.At}
}

func notified(received os.Signal) signals.Signal {
	return signals.Signal{Number: received.(syscall.Signal), Source: signals.FromUser, At: time.Now()}
}

func (e Sources) wentToGroup(signal signals.Signal) bool {
	return e.inGroup.Saw(signal, signal.At.Add(e.skew))
}

func (e Sources) pass(ctx context.Context, signal signals.Signal, send func(launcher.Signal)) {
	if e.Origin != nil {
		signal.Source = e.Origin(ctx, signal.Number)
	}
	signal.ToGroup = e.wentToGroup(signal)
	if !signal.Suspends() {
		send(launcher.Signal{Signal: signal})
		return
	}

	// The ranks stop first and then this process, and they go on when it is continued.
	paused := make(chan struct{})
	signal.Number = syscall.SIGTSTP
	send(launcher.Signal{Signal: signal, Paused: paused})
	select {
	case <-paused:
		proc.Suspend()
		send(launcher.Plain(syscall.SIGCONT))
	case <-ctx.Done():
	}
}

// TaskSources are those of a task of a step, which may be the launcher too.
type TaskSources struct {
	Sources
	// ForAgent brings the scheduler's signals, if this is the first task of its node.
	ForAgent <-chan wire.Signal
	// Uninterrupted ends at any ending signal.
	Uninterrupted context.Context
}

// AsTask catches the signals of a scheduler's task, and parts them between its agent and its launcher.
func AsTask(ctx context.Context, command job.Command, config start.Config, role *task.Role) (TaskSources, error) {
	e, err := listen(command, new(witness.Witness), role.Profile.Daemon)
	if err != nil {
		return TaskSources{}, err
	}
	first := role.Local == 0
	if first {
		e.inGroup = witness.Call(config.Processes, config.Binary, syscall.Getpgrp(), role.Profile.Daemon)
		e.skew = signals.BusyWitnessSkew
	}

	ctx, interrupt := context.WithCancelCause(ctx)
	forAgent, forLauncher := make(chan wire.Signal, sigaction.Last), make(chan sigaction.Arrival, sigaction.Last)
	go func(arrivals <-chan sigaction.Arrival) {
		for arrival := range arrivals {
			sent := tapped(arrival)
			if first { // One question for each node is enough.
				arrival.Signal = role.Meaning(config, arrival.Signal)
			}

			if signals.IsEnding(arrival.Signal) {
				interrupt(job.Interrupted(arrival.Signal))
				channels.Offer(forLauncher, arrival) // this task may not have reached its agent yet
			}
			if first {
				channels.Offer(forAgent, wire.Signal{Signal: arrival.Signal, ToGroup: e.wentToGroup(sent)})
			}
		}
	}(e.FromScheduler)

	tasks := TaskSources{Sources: e, ForAgent: forAgent, Uninterrupted: ctx}
	tasks.FromScheduler = forLauncher
	tasks.Release = func() {
		e.inGroup.Dismiss()
		e.Release()
	}
	return tasks, nil
}

// Ending catches the signals that end any job, and some further ones, until Stop is called.
func Ending(further ...syscall.Signal) chan os.Signal {
	caught := make(chan os.Signal, 1)
	signal.Notify(caught, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT)
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signal.Notify(caught, syscall.SIGHUP)
	}
	for _, number := range further {
		signal.Notify(caught, number)
	}
	return caught
}

// Stop returns the failure of any signal that has been caught and not taken.
func Stop(caught chan os.Signal) error {
	signal.Stop(caught)
	select {
	case received := <-caught:
		return job.Interrupted(received.(syscall.Signal))
	default:
		return nil
	}
}

// UntilSignalled returns a context whose cause is the failure of being interrupted, by the signals of Ending.
func UntilSignalled(further ...syscall.Signal) (context.Context, func()) {
	return UntilEnded(job.SignalRules{Ending: further})
}

// UntilEnded is UntilSignalled for a job that has ranks, and so may only pass some of those signals on.
func UntilEnded(rules job.SignalRules) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(context.Background())
	caught := Ending(rules.Ending...)
	go func() {
		for received := range caught {
			number := received.(syscall.Signal)
			if signals.Ends(rules, number) {
				cancel(job.Interrupted(number))
			}
		}
	}()

	return ctx, sync.OnceFunc(func() {
		signal.Stop(caught)
		close(caught)
	})
}

// RelayInPool passes signals on until ctx ends, and drops those for which there is no room.
func RelayInPool(ctx context.Context, from Sources, to chan<- launcher.Signal) {
	for {
		select {
		case arrival := <-from.FromScheduler:
			channels.Offer(to, launcher.Signal{Signal: tapped(arrival)})
		case received := <-from.Caught:
			channels.Offer(to, launcher.Signal{Signal: notified(received)})
		case <-ctx.Done():
			return
		}
	}
}
