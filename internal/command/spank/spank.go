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
	"slices"
	"strconv"
	"strings"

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

// call is the words ROLE FACTS FLAG... -- PROGRAM ARGUMENT...
type call struct {
	role string
	// nodes is the number of the step's, and conf has some lines of slurm.conf. These facts are known only beside srun.
	nodes int
	conf  job.Env
	// flags are the site's, from plugstack.conf.
	flags   []string
	program []string
}

func parseCall(args []string) (call, error) {
	end := slices.Index(args, "--")
	if end < 2 || end == len(args)-1 {
		return call{}, errors.New("only tutti's plug-in may use " + reexec.Spank)
	}

	count, conf, _ := strings.Cut(args[1], " ")
	nodes, _ := strconv.Atoi(count)
	return call{role: args[0], nodes: nodes, conf: strings.Fields(conf), flags: args[2:end], program: args[end+1:]}, nil
}

// Main plays the role that the plug-in has named, and returns the status.
func Main(args []string) (int, error) {
	c, err := parseCall(args)
	if err != nil {
		return 0, err
	}

	switch c.role {
	case roleAsked, roleUnasked:
		offer(c)
		return 0, nil
	case roleTrial:
		return 0, try(c)
	}
	return runTask(c), nil
}

// command obeys only the site's flags. The user's variables and files are meant for launches that the user makes.
func (c call) command(env job.Env) (job.Command, error) {
	dir, err := os.Getwd()
	if err != nil {
		return job.Command{}, errors.New("the working directory no longer exists")
	}

	// The program's words are kept from the parser, to which some would mean something.
	args := slices.Concat([]string{"--quiet"}, c.flags, []string{"--", "program"})
	invocation, err := cli.Parse(cli.Input{Name: "tutti", Args: args, Dir: dir, Schedulers: schedulers.All()})
	command := invocation.Command
	switch {
	case err != nil:
		return command, fmt.Errorf("its line in plugstack.conf is wrong: %w", err)
	case invocation.Mode != cli.Run || len(command.ForRanks) > 0 || !isPlain(command):
		return command, errors.New("its line in plugstack.conf has words that do not apply to tasks")
	}

	command.Spec.Env, command.Spec.Apps[0].Argv = env, c.program
	command.Argv = append([]string{"tutti"}, c.program...)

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
