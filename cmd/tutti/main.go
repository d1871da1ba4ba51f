// Command tutti starts a parallel job, whichever MPI built the program.
package main

import (
	"cmp"
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync"

	"tutti/internal/agent"
	"tutti/internal/cli"
	"tutti/internal/crash"
	"tutti/internal/doctor"
	_ "tutti/internal/early"
	"tutti/internal/job"
	"tutti/internal/keeper"
	"tutti/internal/launcher"
	"tutti/internal/probe"
	"tutti/internal/role"
	"tutti/internal/scratch"
	"tutti/internal/start/shell"
	"tutti/internal/status"
	"tutti/internal/task"
	"tutti/internal/terminal"
)

// The main thread is the only one whose stack ulimit -s bounds. It is kept idle, so that no C library runs on it.
func init() { runtime.LockOSThread() }

func main() {
	args := os.Args[1:]
	guard, err := guardAgainstCrashes(args)
	code := 0
	if err == nil {
		var running sync.WaitGroup
		running.Go(func() { code, err = run(args, guard.Notice) })
		running.Wait()
	}
	guard.Release()
	if failure := job.AsFailure(err); failure != nil {
		fmt.Fprint(os.Stderr, launcher.Format(failure.Lines()...))
		code = failure.Status
	}
	os.Exit(code)
}

// guardAgainstCrashes leaves out the roles whose stderr a parent captures.
func guardAgainstCrashes(args []string) (crash.Guard, error) {
	first := append(args, "")[0]
	farewell := func(fate string) string { return launcher.Format("tutti itself " + fate) }
	switch first {
	case role.Agent, role.Witness, role.Probe, role.Build:
		crash.Unguarded()
		return crash.Guard{}, nil
	case role.Keeper:
		farewell = func(fate string) string { return keeper.FateLine("tutti's keeper " + fate) }
	}
	return crash.NewGuard(scratch.System().Temp, farewell)
}

func run(args []string, notice crash.Notice) (int, error) {
	if len(args) > 0 {
		switch args[0] {
		case role.Agent:
			return agent.Main(args[1:]), nil
		case role.Keeper:
			return keeper.Keep(args[1:], notice)
		case role.Build:
			_, err := fmt.Println(shell.BuildID())
			return 0, err
		case role.Probe:
			return 0, probe.Main(args[1:])
		case "status":
			return 0, showStatus(args[1:])
		case role.Witness:
			return terminal.Witness(), nil
		}
	}
	dir, err := os.Getwd()
	if err != nil {
		return 0, job.Errorf("the working directory no longer exists").Advise("cd to one that does")
	}
	input := cli.Input{Name: os.Args[0], Args: args, Env: os.Environ(), Dir: dir}
	var invocation cli.Invocation
	if len(args) > 0 && args[0] == "doctor" {
		input.Args = args[1:]
		var d cli.Doctor
		if d, err = cli.ParseDoctor(input); err == nil && d.Mode == cli.Run {
			return doctor.Run(d.Command, d.Flags, d.NoProgram)
		}
		invocation = d.Invocation
	} else {
		invocation, err = cli.Parse(input)
	}
	switch {
	case err != nil:
		launcher.ReportRefusal(invocation.Command, err)
	case invocation.Mode == cli.Help:
		_, err = fmt.Print(cli.HelpText())
	case invocation.Mode == cli.Version:
		_, err = fmt.Print(cli.VersionText(os.Args[0], os.Environ()))
	case task.Is(invocation.Command):
		return task.Run(invocation.Command, notice)
	default:
		return launcher.Run(invocation.Command)
	}
	return 0, err
}

func showStatus(args []string) error {
	stacks, err := cli.ParseStatus(args)
	if err != nil {
		return err
	}
	answers, err := status.Ask(stacks)
	if err == nil {
		_, err = fmt.Print(cmp.Or(strings.Join(answers, "\n"), "you have no running jobs on this machine\n"))
	}
	return err
}
