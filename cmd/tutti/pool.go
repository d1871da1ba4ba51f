package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"syscall"
	"time"

	"tutti/internal/alloc"
	"tutti/internal/cli"
	"tutti/internal/job"
	"tutti/internal/launcher"
	"tutti/internal/machine"
	"tutti/internal/node"
	"tutti/internal/pool"
	"tutti/internal/proc"
	"tutti/internal/role"
	"tutti/internal/signals"
	"tutti/internal/start/local"
	"tutti/internal/status"
	"tutti/internal/task"
	"tutti/internal/terminal"
	"tutti/internal/verdict"
	"tutti/internal/witness"
)

func runPool(asked cli.Pool, input cli.Input) (int, error) {
	if input.Env.Get(job.PoolVariable) != "" {
		return 0, job.Errorf("this is already inside a pool").Advise("run the launches directly, or unset %s", job.PoolVariable)
	}
	if task.HasSiblings(asked.Command) {
		return 0, job.Errorf("srun started several copies of the pool, and each would run all the jobs").
			Advise("run tutti pool without srun")
	}
	table, err := proc.NewTable()
	if err != nil {
		return 0, err
	}
	if asked.Jobs != "" {
		return runSweep(asked, input, table)
	}

	argv := asked.Argv
	if len(argv) == 0 {
		argv = []string{cmp.Or(input.Env.Get("SHELL"), "/bin/sh")}
	}
	folder, err := makeFolder(table)
	if err != nil {
		return 0, err
	}
	defer folder.remove()
	env := folder.onPath(input.Env)
	path, err := proc.Find(argv[0], env.Get("PATH"), input.Dir)
	if err != nil {
		return 0, node.StartFailure(machine.Hostname(), argv[0], "", err)
	}

	// Some of Slurm's trackers signal the command by themselves.
	beside := new(witness.Witness)
	if input.Env.Has("SLURM_JOB_ID") {
		beside = witness.Call(table, role.Self(), syscall.Getpgrp(), taskSkew)
	}
	defer beside.Dismiss()

	return inPool(asked, table, func(p *pool.Pool, heard <-chan launcher.Signal) (int, error) {
		command, err := table.StartScript(proc.Command{
			Path: path, Argv: argv, Env: env.With(job.Env{job.PoolVariable + "=" + p.Address()}),
			Files: append([]uintptr{0, 1, 2}, proc.Inheritance()...), Group: syscall.Getpgrp(), DieWithParent: true,
		})
		if err != nil {
			return 0, node.StartFailure(machine.Hostname(), argv[0], path, err)
		}
		return statusOf(argv[0], awaitCommand(p, command, beside, heard)), nil
	})
}

// awaitCommand passes on the signals that neither a terminal nor Slurm has sent to the command too.
func awaitCommand(
	p *pool.Pool, command *proc.Process, beside *witness.Witness, heard <-chan launcher.Signal,
) syscall.WaitStatus {
	for {
		select {
		case signal := <-heard:
			if asksToSuspend(signal) {
				suspend(p)
				continue
			}
			given := terminal.Group() != 0 && (signal.Number == syscall.SIGINT || signal.Number == syscall.SIGQUIT)
			if signal.FromSlurm {
				given = beside.Saw(signals.Arrival{Signal: signal.Number, At: signal.At})
			}
			if !given {
				passOn(p, command.PID, signal)
			}
		case <-command.Done():
			return command.Wait()
		}
	}
}

func passOn(p *pool.Pool, pid int, signal launcher.Signal) {
	passed := signal.FromSlurm && p.PassFromSlurm(pid, signal.Number)
	if !passed {
		_ = syscall.Kill(pid, signal.Number)
	}
}

// statusOf tells of a command that a signal has killed. No shell will, since the pool itself exits.
func statusOf(name string, outcome syscall.WaitStatus) int {
	if !outcome.Signaled() {
		return outcome.ExitStatus()
	}
	if outcome.Signal() != syscall.SIGPIPE {
		say(job.Errorf("the pool's command, %s, %s", job.Show(name), job.Fate(outcome)))
	}
	return job.StatusSignal + int(outcome.Signal())
}

// poolUser is given a pool and this process's signals, and returns the status.
type poolUser func(*pool.Pool, <-chan launcher.Signal) (int, error)

// inPool has a pool for as long as use runs. It hears the signals that any launcher does, and further ones.
func inPool(asked cli.Pool, table *proc.Table, use poolUser, further ...syscall.Signal) (int, error) {
	command := asked.Command
	caught, release := terminal.Listen(further...)
	defer release()
	p, err := openPool(command, table)
	if err != nil {
		return 0, err
	}
	stopAnswering := status.Serve(func(context.Context, job.Question) *job.Overview {
		origin := ownOrigin(command.Spec.Env)
		overview := job.NewOverview(origin, "running", fmt.Sprintf("pool %d: %s", origin.PID, p.Status()))
		overview.Kind = "pool"
		return overview
	})
	defer stopAnswering()

	running, ended := context.WithCancel(context.Background())
	defer ended()
	heard, code := make(chan launcher.Signal, cap(caught)), 0
	fromSlurm, err := tapSlurm(command.Spec.Env)
	if err == nil {
		go relayInPool(running, ears{caught: caught, fromSlurm: fromSlurm}, heard)
		code, err = use(p, heard)
	}

	go suspendWhenAsked(running, p, heard)
	// Slurm's signals do not come here, so its second SIGTERM takes no time from the jobs.
	hurry, release := untilSignalled()
	defer release()
	p.Close(hurry)
	return code, err
}

func openPool(command job.Command, table *proc.Table) (*pool.Pool, error) {
	ctx, release := untilSignalled()
	defer release()
	cluster, err := alloc.FindCluster(ctx, command, table)
	if err != nil {
		return nil, err
	}
	cluster.DropSpares()

	command.Settings.Daemons = true
	config := startConfig(command, table, role.Self())
	warn := func(lines ...string) {
		if !command.Quiet { // each node is lost once, so a blocked stderr holds few of these
			go func() { _, _ = io.WriteString(os.Stderr, verdict.Format(terminal.Width(), lines...)) }()
		}
	}
	return pool.Open(ctx, pool.Options{
		Command: command, Cluster: cluster, Build: config.Binary.ID(), Warn: warn,
		Method: methodFor(cluster, local.Method{Config: config, Stderr: terminal.Stream{File: os.Stderr}}),
	})
}

func relayInPool(ctx context.Context, from ears, to chan<- launcher.Signal) {
	for {
		select {
		case arrival := <-from.fromSlurm:
			offer(to, launcher.Signal{Number: arrival.Signal, At: arrival.At, FromSlurm: true})
		case received := <-from.caught:
			offer(to, launcher.Signal{Number: received.(syscall.Signal), At: time.Now()})
		case <-ctx.Done():
			return
		}
	}
}

// asksToSuspend is false for a signal of Slurm's, which stops all processes by itself.
func asksToSuspend(signal launcher.Signal) bool {
	return terminal.Suspends(signal.Number) && !signal.FromSlurm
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
			if asksToSuspend(signal) {
				suspend(p)
			}
		case <-ctx.Done():
			return
		}
	}
}
