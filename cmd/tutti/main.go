// Command tutti starts a parallel job, whichever MPI built the program.
package main

import (
	"fmt"
	"os"

	"tutti/internal/agent"
	"tutti/internal/boot"
	"tutti/internal/cli"
	"tutti/internal/job"
	"tutti/internal/launcher"
	"tutti/internal/task"
)

func main() {
	status, err := run(os.Args[1:])
	if failure := job.AsFailure(err); failure != nil {
		fmt.Fprint(os.Stderr, launcher.Format(failure.Lines()...))
		status = failure.Status
	}
	os.Exit(status)
}

func run(args []string) (int, error) {
	if len(args) > 0 {
		switch args[0] {
		case boot.RoleAgent:
			return agent.Main(args[1:]), nil
		case boot.RoleKeeper:
			return agent.Keep(args[1:])
		case boot.RoleID:
			_, err := fmt.Println(boot.BuildID())
			return 0, err
		case boot.RoleWitness:
			return launcher.Witness(), nil
		}
	}
	dir, err := os.Getwd()
	if err != nil {
		return 0, job.Errorf("the working directory no longer exists").Advise("cd to one that does")
	}
	invocation, err := cli.Parse(cli.Input{Name: os.Args[0], Args: args, Env: os.Environ(), Dir: dir})
	switch {
	case err != nil:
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
