// Package poolcmd is `tutti pool`: it opens a pool for a command or a file of jobs.
package poolcmd

import (
	"context"
	"io"
	"os"
	"syscall"
	"time"

	"tutti/internal/cli"
	"tutti/internal/command/catch"
	"tutti/internal/command/launch"
	"tutti/internal/command/methods"
	"tutti/internal/command/rendezvouscmd"
	"tutti/internal/command/schedulers"
	"tutti/internal/command/task"
	"tutti/internal/command/terminal"
	"tutti/internal/job"
	"tutti/internal/job/leasing"
	"tutti/internal/launcher"
	"tutti/internal/launcher/neighbours"
	"tutti/internal/launcher/verdict"
	"tutti/internal/pool"
	"tutti/internal/sched"
	"tutti/internal/signals"
	"tutti/internal/signals/sender"
	"tutti/internal/start/local"
	"tutti/internal/sys/channels"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/reexec"
)

// Run has a pool for as long as its command or its file of jobs lasts, and returns the status.
func Run(asked cli.Pool, input cli.Input) (int, error) {
	if input.Env.Get(leasing.PoolVariable) != "" {
		return 0, job.Errorf("this is already inside a pool").Advise("run the launches directly, or unset %s", leasing.PoolVariable)
	}

	// The variables that were meant for the pool itself are no longer among those of its command.
	input.PoolFlags, input.Env = asked.Defaults, asked.Command.Spec.Env
	if asked.DryRun {
		return 0, previewSweep(asked, input)
	}

	place, err := rendezvouscmd.FindPlace(asked.Command)
	if err != nil {
		return 0, err
	}
	asked.Command.Rendezvous = place
	if place.IsMember() {
		return 0, rendezvouscmd.Attend(asked.Command)
	}
	role := task.Of(asked.Command, schedulers.All())
	if role != nil && role.Tasks > 1 {
		return role.RefusePool()
	}
	table, err := proc.NewTable()
	if err != nil {
		return 0, err
	}

	input.Env = neighbours.PassDown(input.Env)
	steered, stopServing := startService(asked)
	defer stopServing()

	sought := false
	open := func(use poolUser, further ...syscall.Signal) (int, error) {
		sought = true
		return inPool(asked, table, use, further...)
	}
	run := runPoolCommand
	if asked.Jobs != "" {
		run = runSweep
	}

	status, err := run(asked, input, table, steered, open)
	if !sought {
		rendezvouscmd.CallOff(asked.Command, err)
	}
	return status, err
}

// opener is inPool for the pool that was asked for. Until it is called, no node has been looked for.
type opener func(use poolUser, further ...syscall.Signal) (int, error)

// poolUser is given a pool and this process's signals, and returns the status.
type poolUser func(*pool.Pool, <-chan launcher.Signal) (int, error)

// inPool has a pool for as long as use runs. It hears the signals that any launcher does, and further ones.
func inPool(asked cli.Pool, table *proc.Table, use poolUser, further ...syscall.Signal) (int, error) {
	command := asked.Command
	caught, release := terminal.Listen(further...)
	defer release()
	var others *neighbours.Ledger
	if !command.Settings.Topology.Machine.Given() {
		others = neighbours.Open(launch.LedgerScope(command.Spec.Env))
		defer others.Close()
	}

	opening, opened := catch.UntilSignalled()
	cluster, err := schedulers.All().FindCluster(opening, command, table)
	var p *pool.Pool
	if err == nil {
		defer cluster.Release()
		p, err = openPool(opening, asked, cluster, table, others)
	}
	opened()
	if err != nil {
		return 0, err
	}

	running, ended := context.WithCancel(context.Background())
	defer ended()
	heard, code := make(chan launcher.Signal, cap(caught)), 0
	defer endWithNodes(cluster, heard)()
	fromScheduler, err := sender.Tap(catch.Signaller(command.Spec.Env))
	if err == nil {
		go catch.RelayInPool(running, catch.Sources{Caught: caught, FromScheduler: fromScheduler}, heard)
		code, err = use(p, heard)
	}

	go suspendWhenAsked(running, p, heard)
	// Slurm's signals do not come here, so its second SIGTERM takes no time from the jobs.
	hurry, release := catch.UntilSignalled()
	defer release()
	p.Close(hurry)
	return code, err
}

// endWithNodes has the pool end as by SIGTERM when one of its nodes asks for that, until stop is called.
func endWithNodes(cluster *sched.Cluster, heard chan<- launcher.Signal) (stop func() bool) {
	life := cluster.Life()
	return context.AfterFunc(life, func() {
		terminal.Say(job.AsFailure(context.Cause(life)))
		term := signals.Signal{Number: syscall.SIGTERM, At: time.Now()}
		channels.Offer(heard, launcher.Signal{Signal: term})
	})
}

func openPool(
	ctx context.Context, asked cli.Pool, cluster *sched.Cluster, table *proc.Table, others *neighbours.Ledger,
) (*pool.Pool, error) {
	command := asked.Command
	cluster.DropSpares()

	config := methods.Config(command, table, reexec.Self())
	config.Daemons = true
	warn := func(lines ...string) {
		if !command.Quiet { // each node is lost once, so a blocked stderr holds few of these
			go func() { _, _ = io.WriteString(os.Stderr, verdict.Format(terminal.Width(), lines...)) }()
		}
	}
	for _, shortfall := range cluster.Shortfalls() {
		warn("warning: " + shortfall)
	}
	return pool.Open(ctx, pool.Options{
		Command: command, Cluster: cluster, Build: config.Binary.ID(), Warn: warn, LocalClients: asked.Jobs != "",
		Ledger: others, AskForEnd: func(ctx context.Context) (time.Time, error) { return cluster.End(ctx, config) },
		Method: methods.For(cluster, local.Method{Config: config, Stderr: terminal.Stream{File: os.Stderr}}),
	})
}

// suspend stops this process, and returns when it is continued.
func suspend(p *pool.Pool) {
	resume := p.Pause()
	proc.Suspend()
	resume()
}

func suspendWhenAsked(ctx context.Context, p *pool.Pool, heard <-chan launcher.Signal) {
	for {
		select {
		case signal := <-heard:
			if signal.Suspends() {
				suspend(p)
			}
		case <-ctx.Done():
			return
		}
	}
}
