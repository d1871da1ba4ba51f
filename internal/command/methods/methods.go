// Package methods chooses how a launcher, a pool or an agent starts the agents below it.
package methods

import (
	"context"
	"fmt"
	"os"
	"slices"

	"tutti/internal/command/schedulers"
	"tutti/internal/command/terminal"
	"tutti/internal/job"
	"tutti/internal/job/wording"
	"tutti/internal/launcher/verdict"
	"tutti/internal/sched"
	"tutti/internal/start"
	"tutti/internal/start/local"
	"tutti/internal/start/ssh"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/reexec"
	"tutti/internal/sys/subprocess"
)

// Config gathers what every start method needs from a command and from this process.
func Config(command job.Command, processes *proc.Table, binary *reexec.Binary) start.Config {
	return start.Config{
		Processes: Narrated(command, processes), Binary: binary,
		Remote: command.Remote, Settings: command.Settings, State: command.State,
		Env: command.Spec.Env, Dir: command.Spec.Dir, OwnEnv: os.Environ(),
		Notify: func(line string) {
			if !command.Quiet {
				fmt.Fprint(os.Stderr, verdict.Format(terminal.Width(), line))
			}
		},
	}
}

// LimitsToSend gives nil where the agents get the launcher's limits by themselves: as its children, or from the
// scheduler.
func LimitsToSend(cluster *sched.Cluster, table *proc.Table) (*job.Limits, error) {
	if !cluster.LikeLogins() {
		return nil, nil
	}
	return subprocess.InheritedLimits(context.Background(), table)
}

// OfLauncher makes this process the keeper of its own node's agent.
func OfLauncher(cluster *sched.Cluster, config start.Config, table *proc.Table) start.Method {
	stderr := terminal.Stream{File: os.Stderr}
	return For(cluster, local.Method{Config: config, Table: table, Stdin: os.Stdin, Stderr: stderr})
}

// For returns the one that a cluster calls for. direct is that for this machine.
func For(cluster *sched.Cluster, direct local.Method) start.Method {
	config := direct.Config
	var method start.Method = direct
	if cluster.Method == job.SSH || cluster.Open {
		method = ssh.Method{Config: config, Local: direct, Logins: new(ssh.Logins), Open: cluster.Open}
	}
	return schedulers.All().Method(cluster, method, config)
}

// narrator shows each command before it starts it.
type narrator struct{ proc.Starter }

// Narrated returns a starter that shows its commands, if -v was given.
func Narrated(command job.Command, starter proc.Starter) proc.Starter {
	if command.Verbose {
		return narrator{starter}
	}
	return starter
}

func (n narrator) Start(cmd proc.Command) (*proc.Process, error) {
	const maxWord = 200 // that of a script, which nobody would read
	words := slices.Clone(cmd.Argv)
	for i, word := range words {
		if len(word) > maxWord {
			words[i] = word[:maxWord/10] + "..."
		}
	}
	fmt.Fprint(os.Stderr, verdict.Format(0, "running "+wording.CommandLine(words)))
	return n.Starter.Start(cmd)
}
