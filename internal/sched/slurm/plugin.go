package slurm

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"tutti/internal/job"
	"tutti/internal/sched"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/subprocess"
)

// PlugIn knows what Slurm does on either side of packaging/spank.c. Env is that of srun, or of a task.
type PlugIn struct{ Env job.Env }

// TicketVariable carries tutti's answer from srun to the tasks. Under any --export, srun passes on a name like this.
func (PlugIn) TicketVariable() string { return "SLURM_TUTTI_TICKET" }

// Scheduler is the one that has loaded the plug-in.
func (PlugIn) Scheduler() sched.TaskStarter { return Scheduler{} }

// Task returns the task that has the environment, also if its step was started from a shell of srun --pty.
func (p PlugIn) Task() sched.Task { return taskOf(p.Env) }

// Node returns the number of a task's node in its step.
func (p PlugIn) Node() int { return taskOf(p.Env).node }

// Origin returns the address at which a task's node reaches the machine of its srun.
func (p PlugIn) Origin() string { return p.Env.Get("SLURM_LAUNCH_NODE_IPADDR") }

// Executable returns the file that slurmstepd would run in a directory for a task's first word. That is also the
// argv[0] that it would give.
func (p PlugIn) Executable(word, dir string) string {
	switch {
	case strings.HasPrefix(word, "/") && strings.HasSuffix(word, "/"): // --bcast has chosen only the folder.
		task := taskOf(p.Env)
		return fmt.Sprintf("%sslurm_bcast_%s_%s", word, task.Step, task.Host)
	case strings.HasPrefix(word, "/"):
		return word
	case strings.HasPrefix(word, "."):
		return dir + "/" + word
	}

	for _, folder := range filepath.SplitList(p.Env.Get("PATH")) {
		path := folder + "/" + word
		info, err := os.Stat(inDir(dir, path))
		if folder != "" && err == nil && !info.IsDir() {
			return path
		}
	}
	return word
}

func inDir(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return dir + "/" + path
}

// Request is what a user has asked of srun. A plug-in is shown none of srun's flags, so this comes from its words.
type Request struct {
	// Special means that the tasks are no plain copies of one program on the nodes, or are another launcher's.
	Special bool
	// Heterogeneous means that the step may have components that get no ticket, since srun asks for only one.
	Heterogeneous bool

	flags []string
	env   job.Env
}

// srun takes any unique start of a long flag. Plug-ins for containers have --container-image or --image.
var (
	specialFlag = regexp.MustCompile(`^--(pty?(=|$)|inte|mul|ext|contai|image|job-name=tutti$)`)
	killFlag    = regexp.MustCompile(`^(?:-[EHlOQsuvXZ]*K|--ki[a-z-]*=?)(\d*)$`)
	chdirFlag   = regexp.MustCompile(`(?s)^(?:-D|--chd(?:ir?)?=?)(.*)$`)
)

// Request reads srun's whole command line, and the program's words as the plug-in was given them.
func (p PlugIn) Request(line, program []string) Request {
	request := Request{env: p.Env, Heterogeneous: slices.Contains(line, ":") || isHeterogeneous(p.Env)}
	first := len(line) - len(program)

	// Under --multi-prog the plug-in gets the text of the file as an argument, which is not on the line.
	if first < 1 || !slices.Equal(line[first+1:], program[1:]) {
		request.Special = !request.Heterogeneous
		return request
	}

	request.flags = line[1:first]
	byVariable := p.Env.Only(job.Names("SLURM_CONTAINER", "SLURM_EXTERNAL_LAUNCHER", "SLURM_PMI2_SPAWNER_JOBID"))
	request.Special = len(byVariable) > 0 || slices.ContainsFunc(request.flags, specialFlag.MatchString)
	return request
}

// Dir returns the tasks' working directory, given that of srun.
func (r Request) Dir(own string) string {
	dir := cmp.Or(r.env.Get("SLURM_WORKING_DIR"), r.env.Get("SLURM_REMOTE_CWD"), own)
	for i, flag := range r.flags {
		match := chdirFlag.FindStringSubmatch(flag)
		switch {
		case match == nil:
		case match[1] != "":
			dir = match[1]
		case i+1 < len(r.flags):
			dir = r.flags[i+1]
		}
	}
	return inDir(own, dir)
}

// Strictness returns which failures would end the step without tutti.
func (r Request) Strictness(ctx context.Context, starter proc.Starter) job.Strictness {
	kills := r.killsOnBadExit(ctx, starter)

	// Slurm's PMIx ends the step when a rank leaves without a goodbye.
	underPMIx := strings.HasPrefix(r.env.Get("SLURM_MPI_TYPE"), "pmix")
	return job.Strictness{
		AfterFinalize: kills, SparesOutsiders: !kills, SparesUnfinalized: !underPMIx, SparesEvicted: true,
	}
}

func (r Request) killsOnBadExit(ctx context.Context, starter proc.Starter) bool {
	value, stated := r.env.Lookup("SLURM_KILL_BAD_EXIT")
	for _, flag := range r.flags {
		match := killFlag.FindStringSubmatch(flag)
		if match != nil {
			value, stated = cmp.Or(match[1], "1"), true
		}
	}

	if !stated {
		// Without an answer, no task is killed that Slurm might have spared.
		config, _ := subprocess.Query(ctx, starter, queryEnv(r.env), "scontrol", "show", "config")
		value = setting(config, "KillOnBadExit")
	}
	return positive(value) > 0 || strings.EqualFold(value, "yes")
}
