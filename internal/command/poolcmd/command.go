package poolcmd

import (
	"cmp"
	"slices"
	"syscall"

	"tutti/internal/agent/node"
	"tutti/internal/cli"
	"tutti/internal/command/catch"
	"tutti/internal/command/poolpath"
	"tutti/internal/command/terminal"
	"tutti/internal/job"
	"tutti/internal/job/leasing"
	"tutti/internal/job/wording"
	"tutti/internal/launcher"
	"tutti/internal/pool"
	"tutti/internal/signals"
	"tutti/internal/signals/witness"
	"tutti/internal/sys/hostaddr"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/reexec"
)

// runPoolCommand has a pool for the user's command, and for the jobs which that leaves.
func runPoolCommand(asked cli.Pool, input cli.Input, table *proc.Table, steered *service, open opener) (int, error) {
	argv := asked.Argv
	if len(argv) == 0 {
		argv = []string{cmp.Or(input.Env.Get("SHELL"), "/bin/sh")}
	}
	folder, err := makeFolder(table)
	if err != nil {
		return 0, err
	}
	defer folder.remove()
	env := input.Env
	if len(input.PoolFlags) > 0 {
		env = env.With(job.Env{cli.PoolFlagsEntry(input.PoolFlags)})
	}
	path, err := proc.Find(argv[0], poolpath.First(env, folder.Path), input.Dir)
	if err != nil {
		return 0, node.StartFailure(hostaddr.Hostname(), argv[0], "", err)
	}

	// A terminal, kill with a process group and some schedulers signal the command by themselves.
	beside := witness.Call(table, reexec.Self(), syscall.Getpgrp(), catch.Signaller(asked.Command.Spec.Env))
	defer beside.Dismiss()

	return open(func(p *pool.Pool, heard <-chan launcher.Signal) (int, error) {
		steered.open(p, nil)
		process, err := table.StartScript(proc.Command{
			Path: path, Argv: argv, Env: poolpath.With(env, folder.Path, p.Address()),
			Files: append([]uintptr{0, 1, 2}, proc.Inheritance()...),
			Group: syscall.Getpgrp(), DieWithParent: true,
		})
		if err != nil {
			return 0, node.StartFailure(hostaddr.Hostname(), argv[0], path, err)
		}

		c := poolCommand{pool: p, table: table, process: process, beside: beside, heard: heard, settings: asked.Command}
		status := statusOf(argv[0], c.await())
		interrupted := c.heardEnding && status != 0
		if status == 0 {
			status = c.finishJobs()
		}
		return conclude(p, heard, ending{status: status, interrupted: interrupted || c.termination != 0})
	})
}

// statusOf tells of a command that a signal has killed. No shell will, since the pool itself exits.
func statusOf(name string, outcome syscall.WaitStatus) int {
	if !outcome.Signaled() {
		return outcome.ExitStatus()
	}
	if outcome.Signal() != syscall.SIGPIPE {
		terminal.Say(job.Errorf("the pool's command, %s, %s", wording.Show(name), job.Fate(outcome)))
	}
	return job.StatusSignal + int(outcome.Signal())
}

// poolCommand is the command of a pool, once it has started.
type poolCommand struct {
	pool     *pool.Pool
	settings job.Command
	table    *proc.Table
	process  *proc.Process
	beside   *witness.Witness
	heard    <-chan launcher.Signal
	// termination is the signal that ends the pool, or 0. A command may go on for long after Ctrl-C, so until it has
	// ended only SIGTERM and SIGHUP count.
	termination syscall.Signal
	// heardEnding means that any ending signal has come while the command ran.
	heardEnding bool
}

func (c *poolCommand) await() syscall.WaitStatus {
	for {
		select {
		case signal := <-c.heard:
			if signal.Number == syscall.SIGTERM || signal.Number == syscall.SIGHUP {
				c.termination = signal.Number
			}
			c.heardEnding = c.heardEnding || signals.IsEnding(signal.Number)
			c.passToCommand(signal)
		case <-c.process.Done():
			return c.process.Wait()
		}
	}
}

func (c *poolCommand) wentToGroup(signal launcher.Signal) bool {
	return c.beside.Saw(signal.Signal, signal.At.Add(signals.BusyWitnessSkew))
}

// passToCommand passes on a signal that the command has not had by itself.
func (c *poolCommand) passToCommand(signal launcher.Signal) {
	group, _ := syscall.Getpgid(c.process.PID)
	signal.ToGroup = c.wentToGroup(signal)
	given := signal.ReachedCommand(group == syscall.Getpgrp())

	switch {
	case signal.Suspends():
		c.suspend(given)
	case !given:
		passed := signal.Source == signals.FromScheduler && c.pool.PassFromScheduler(c.process.PID, signal.Number)
		if !passed {
			_ = syscall.Kill(c.process.PID, signal.Number)
		}
	}
}

// suspend stops the command and all that it has started too, unless they have had the same signal.
func (c *poolCommand) suspend(given bool) {
	if given {
		suspend(c.pool)
		return
	}

	signalAll := func(number syscall.Signal) {
		c.process.Signal(number) // with its descendants
		for _, info := range c.orphans() {
			_ = syscall.Kill(info.PID, number)
		}
	}
	signalAll(syscall.SIGTSTP)
	suspend(c.pool)
	signalAll(syscall.SIGCONT)
}

// orphans lists the command's processes that have outlived their parents, and their descendants. They have the pool's
// address, which sets them apart from those of ssh and of jobs.
func (c *poolCommand) orphans() []proc.Info {
	address := leasing.PoolVariable + "=" + c.pool.Address()
	return slices.DeleteFunc(c.table.Adopted(), func(info proc.Info) bool {
		env, known := proc.Environ(info.PID)
		return known && !slices.Contains(env, address)
	})
}
