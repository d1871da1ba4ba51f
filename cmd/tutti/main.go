// Command tutti starts a parallel job, whichever MPI built the program.
package main

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"tutti/internal/agent"
	"tutti/internal/boot"
	"tutti/internal/cli"
	"tutti/internal/doctor"
	"tutti/internal/job"
	"tutti/internal/launcher"
	"tutti/internal/probe"
	"tutti/internal/status"
	"tutti/internal/task"
)

func main() {
	code, err := run(os.Args[1:])
	if failure := job.AsFailure(err); failure != nil {
		fmt.Fprint(os.Stderr, launcher.Format(failure.Lines()...))
		code = failure.Status
	}
	os.Exit(code)
}

func run(args []string) (int, error) {
	if len(args) > 0 {
		switch args[0] {
		case boot.RoleAgent:
			return agent.Main(args[1:]), nil
		case boot.RoleKeeper:
			return agent.Keep(args[1:])
		case boot.RoleBuild:
			_, err := fmt.Println(boot.BuildID())
			return 0, err
		case boot.RoleProbe:
			return 0, probe.Main(args[1:])
		case "status":
			return 0, showStatus(args[1:])
		case boot.RoleWitness:
			return launcher.Witness(), nil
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
		return task.Run(invocation.Command)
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
