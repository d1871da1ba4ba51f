package jobfile

import (
	"cmp"
	"slices"
	"strings"
	"syscall"

	"tutti/internal/cli"
	"tutti/internal/command/schedulers"
	"tutti/internal/job"
)

// Line is one of a file of jobs, with what the sweep must know of its launch.
type Line struct {
	cli.Line
	// Name is that of --name, or "".
	Name        string
	AsksForGPUs bool
	// dir is where it runs.
	dir string
	// variables are those from outside the line for whose values alone a success counts.
	variables job.Env
	// furtherSignals are those that it wants beside the usual ones.
	furtherSignals []syscall.Signal
	dryRun         bool
}

// NewLine takes a line, the job that it was parsed to, and the result of cli.EnvironmentOfLines.
func NewLine(line cli.Line, parsed cli.Job, env job.Env) Line {
	command := parsed.Command
	named := job.Names(parsed.Variables...)
	var variables job.Env // a filtered copy would keep room for the whole environment, for every line
	for _, entry := range env {
		name, _, _ := strings.Cut(entry, "=")
		if named(name) && !describesSession(name) {
			variables = append(variables, entry)
		}
	}

	further := command.Signals.ForwardOnly
	if command.Settings.Debug.Hold {
		further = append(slices.Clip(further), syscall.SIGCONT)
	}
	return Line{
		Line: line, Name: parsed.Name, AsksForGPUs: command.Spec.Policy.GPUsPerRank > 0,
		dir: cmp.Or(command.Spec.Apps[0].Dir, command.Spec.Dir), dryRun: command.DryRun,
		variables: append(variables, parsed.Defaults...), furtherSignals: further,
	}
}

// describesSession reports whether a variable differs between logins or batch jobs that are meant to do the same work.
// If it counted, no batch job would resume where the last one stopped.
func describesSession(name string) bool {
	ofScheduler := schedulers.All().JobVariables()
	ofLogin := job.Names("PATH", "LD_LIBRARY_PATH", "PYTHONPATH", "TMPDIR", "TMP", "TEMP", "PWD", "OLDPWD", "SHLVL",
		"HOSTNAME", "HOST", "DISPLAY", "SSH_*", "XDG_RUNTIME_DIR")

	listsGPUs := name == "ZE_AFFINITY_MASK" || strings.HasSuffix(name, "_VISIBLE_DEVICES")
	return ofScheduler(name) || ofLogin(name) || listsGPUs
}
