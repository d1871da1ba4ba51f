// Package spank is tutti's side of the plug-in in packaging/spank.c, which puts it before the tasks of a plain srun.
//
// The plug-in first runs tutti beside srun, where it decides whether the step is one for it, and answers with a ticket.
// On the nodes, no task starts its program before all have agreed that tutti can serve them. Each node's first task
// votes for its node, and the tutti beside srun counts. After any objection, every task becomes its plain program.
package spank

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"tutti/internal/cli"
	"tutti/internal/command/schedulers"
	"tutti/internal/job"
	"tutti/internal/job/wording"
	"tutti/internal/launcher/verdict"
	"tutti/internal/sys/reexec"
)

// The roles. The plug-in knows all but the last.
const (
	roleAsked   = "asked"
	roleUnasked = "unasked"
	roleTask    = "task"
	roleTrial   = "trial"
)

// call is the words ROLE SITE... -- PROGRAM ARGUMENT... Beside srun they end after the site's.
type call struct {
	role string
	// site has the words of the plug-in's line: tutti's path, on or off, and flags.
	site    []string
	program []string
}

// Main plays the role that the plug-in has named, and returns the status.
func Main(args []string) (int, error) {
	if len(args) > 0 && (args[0] == roleAsked || args[0] == roleUnasked) {
		offer(call{role: args[0], site: args[1:]})
		return 0, nil
	}

	end := slices.Index(args, "--")
	if end < 1 || end == len(args)-1 {
		return 0, errors.New("only tutti's plug-in may use " + reexec.Spank)
	}
	c := call{role: args[0], site: args[1:end], program: args[end+1:]}
	if c.role == roleTrial {
		return 0, try(c)
	}
	return runTask(c), nil
}

// command obeys only the site's flags. The user's variables and files are meant for launches that the user makes.
func (c call) command(env job.Env) (job.Command, error) {
	if len(c.site) < 2 || !filepath.IsAbs(c.site[0]) || c.site[1] != "on" && c.site[1] != "off" {
		return job.Command{}, errors.New("its line in plugstack.conf needs tutti's full path, and then on or off")
	}
	dir, err := os.Getwd()
	if err != nil {
		return job.Command{}, errors.New("the working directory no longer exists")
	}

	// The program's words are kept from the parser, to which some would mean something.
	args := slices.Concat([]string{"--quiet"}, c.site[2:], []string{"--", "program"})
	invocation, err := cli.Parse(cli.Input{Name: "tutti", Args: args, Dir: dir, Schedulers: schedulers.All()})
	command := invocation.Command
	switch {
	case err != nil:
		return command, fmt.Errorf("its line in plugstack.conf is wrong: %w", err)
	case invocation.Mode != cli.Run || len(command.ForRanks) > 0 || command.Settings.MaxRestarts > 0 || !isPlain(command):
		return command, errors.New("its line in plugstack.conf has words that do not apply to tasks")
	}

	command.Spec.Env, command.Spec.Apps[0].Argv = env, c.program
	command.Argv = append([]string{"tutti"}, c.program...)

	// The tasks fill every slot, and a user who spawns has no way to give the flag.
	command.Spec.Policy.Oversubscribe = !command.Spec.Policy.Strict

	// The tasks keep the network and the buffers that they would have had.
	command.Settings.Slingshot.Mode = job.SlingshotByHand
	command.Settings.Buffering = cmp.Or(command.Settings.Buffering, job.BufferAsItIs)
	return command, nil
}

func isPlain(command job.Command) bool {
	apps := command.Spec.Apps
	return len(command.Hosts) == 0 && len(apps) == 1 && apps[0].Count == 0 && len(apps[0].Argv) == 1
}

// explain says why a step runs as it would without the plug-in.
func explain(reason string) {
	fmt.Fprint(os.Stderr, verdict.Format(0, wording.Shorten("this step runs without tutti: "+reason)))
}
