package main

import (
	"os"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"tutti/internal/cli"
	"tutti/internal/command/launch"
	"tutti/internal/command/steercmd"
	"tutti/internal/command/terminal"
	"tutti/internal/job"
	"tutti/internal/runtimes/standin"
	"tutti/internal/sys/reexec"
)

// isSingletonsCall is false if the words of such a call follow a program, whose arguments they then are.
func isSingletonsCall(input cli.Input) bool {
	flags, call := standin.CutFlags(input.Args)
	if len(flags) == 0 {
		return standin.IsCall(call)
	}

	invocation, err := parseStandIn(input)
	apps := invocation.Command.Spec.Apps
	return err == nil && len(apps) == 1 && apps[0].Argv[0] == reexec.OwnPath
}

func parseStandIn(input cli.Input) (cli.Invocation, error) {
	flags, _ := standin.CutFlags(input.Args)
	own := []string{"--dialect", "hydra", "--stdin", "0", "-n", "1", reexec.OwnPath, reexec.StandIn}
	input.Args = slices.Concat(flags, own)
	return steercmd.Parse(input)
}

// serveSingleton is the launcher of an MPICH program that was started without one, and has run this process.
func serveSingleton(input cli.Input) (int, error) {
	closeInherited()
	_, call := standin.CutFlags(input.Args)
	caller, err := standin.Answer(call)
	if err != nil {
		return 0, err
	}

	// The terminal's signals are for the program, which may well survive them. Its end is the launch's.
	_, _ = unix.Setsid()
	os.Stdin = caller.Requests

	var failure *job.Failure
	command, err := standInCommand(input, caller.Name())
	switch {
	case err != nil:
	case launch.IsPooled(command):
		failure, err = launch.RunInPool(command, caller.Reply)
	default:
		failure, err = launch.Run(command, caller.Reply)
	}

	if err != nil {
		failure = job.AsFailure(err)
		terminal.Say(failure)
	}
	caller.Finish(failure, command.Grace)
	return launch.Status(failure, nil)
}

// closeInherited drops the program's files and sockets. Held here, a pipe of the program's would never end.
func closeInherited() {
	entries, _ := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
		if fd > 2 && err == nil && flags&unix.FD_CLOEXEC == 0 {
			_ = unix.Close(fd)
		}
	}
}

// standInCommand obeys the user's settings, but for those that would keep the stand-in from relaying.
func standInCommand(input cli.Input, name string) (job.Command, error) {
	invocation, err := parseStandIn(input)

	command := invocation.Command
	if err != nil {
		return command, err
	}

	command.Spec.Apps[0].Argv[0] = name // An agent knows the stand-in by its argument.
	command.DryRun, command.KeepGoing = false, false
	command.Settings.MaxRestarts, command.State.Series, command.Settings.Tolerant = 0, "", false
	command.Settings.Debug.Hold, command.Settings.Debug.Tools = false, nil
	return command, nil
}
