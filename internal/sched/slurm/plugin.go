package slurm

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"tutti/internal/job"
	"tutti/internal/sched"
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
	// heterogeneous means that the step has several components. srun asks for a ticket for only one of them.
	heterogeneous bool

	flags []string
	env   job.Env
}

// srunFlag is one that takes a value.
type srunFlag struct {
	// pattern's group is a value in the same word.
	pattern *regexp.Regexp
	// implied is the value if there is none. If it is empty, the next word is the value.
	implied string
}

// switches may come before a short flag in its word.
const switches = `-[EHlOQsuvXZ]*`

// srun takes any unique start of a long flag. Plug-ins for containers have --container-image or --image.
var (
	specialFlag = regexp.MustCompile(`^--(pty?(=|$)|inte|mul|exte|contai|image|wait-|job-name=tutti$)`)

	chdirFlag  = srunFlag{pattern: regexp.MustCompile(`(?s)^(?:` + switches + `D|--chd(?:ir?)?=?)(.*)$`)}
	groupFlag  = srunFlag{pattern: regexp.MustCompile(`^--(?:het|pack-)[a-z-]*=?(.*)$`)}
	mpiFlag    = srunFlag{pattern: regexp.MustCompile(`^--mpi?=?(.*)$`)}
	waitFlag   = srunFlag{pattern: regexp.MustCompile(`^(?:` + switches + `W|--wa(?:it?)?=?)(\d*)$`)}
	killFlag   = srunFlag{regexp.MustCompile(`^(?:` + switches + `K|--ki[a-z-]*=?)(\d*)$`), "1"}
	noKillFlag = srunFlag{regexp.MustCompile(`^(?:` + switches + `k|--no-k[il]*=?)(.*)$`), "yes"}
)

// Request reads srun's whole command line, and the program's words as the plug-in was given them.
func (p PlugIn) Request(line, program []string) Request {
	request := Request{env: p.Env, heterogeneous: slices.Contains(line, ":")}
	first := len(line) - len(program)

	// Under --multi-prog the plug-in gets the text of the file as an argument, which is not on the line.
	if first < 1 || !slices.Equal(line[first+1:], program[1:]) {
		request.Special = !request.heterogeneous
		return request
	}

	request.flags = line[1:first]
	request.heterogeneous = request.heterogeneous || strings.ContainsAny(request.value(groupFlag), ",-")
	byVariable := p.Env.Only(job.Names("SLURM_CONTAINER", "SLURM_EXTERNAL_LAUNCHER", "SLURM_PMI2_SPAWNER_JOBID"))
	request.Special = len(byVariable) > 0 || slices.ContainsFunc(request.flags, specialFlag.MatchString)
	return request
}

// value returns that of a flag's last use, or else the first of the defaults that is set.
func (r Request) value(flag srunFlag, defaults ...string) string {
	value := cmp.Or(defaults...)
	for i, word := range r.flags {
		match := flag.pattern.FindStringSubmatch(word)
		switch {
		case match == nil:
		case match[1] != "" || flag.implied != "":
			value = cmp.Or(match[1], flag.implied)
		case i+1 < len(r.flags):
			value = r.flags[i+1]
		}
	}
	return value
}

// Dir returns the tasks' working directory, given that of srun.
func (r Request) Dir(own string) string {
	return inDir(own, r.value(chdirFlag, r.env.Get("SLURM_WORKING_DIR"), r.env.Get("SLURM_REMOTE_CWD"), own))
}

// RefusesMPI reports whether the user has asked for tasks that are not one MPI job. The variable says nothing of that,
// since srun also sets it from MpiDefault.
func (r Request) RefusesMPI() bool { return r.value(mpiFlag) == "none" }

// Obstacle returns what the step asks for and tutti cannot give, or "".
func (r Request) Obstacle() string {
	if r.heterogeneous {
		return "it has several components"
	}
	return ""
}

// Strictness returns how the step would end without tutti.
func (r Request) Strictness(conf Conf) job.Strictness {
	seconds := func(text string) time.Duration { return time.Duration(positive(text)) * time.Second }
	kills := positive(r.value(killFlag, r.env.Get("SLURM_KILL_BAD_EXIT"), conf["killonbadexit"])) > 0
	noKill := strings.ToLower(r.value(noKillFlag, r.env.Get("SLURM_NO_KILL"), "no"))
	rules := job.Strictness{
		AfterFinalize: kills, SparesOutsiders: !kills, SparesUnfinalized: true, SparesEvicted: true,
		ExitWait:      seconds(r.value(waitFlag, r.env.Get("SLURM_WAIT"), conf["waittime"])),
		OutlivesNodes: noKill != "no" && noKill != "off",
		KillDelay:     seconds(conf["killwait"]),
		KillsOnAbort:  true,
		ShowsStopped:  kills,
	}

	// Under any other plug-in the tasks would each have run alone. It is tutti that has them wait for each other, so
	// its own rules end that wait.
	mpi := r.value(mpiFlag, r.env.Get("SLURM_MPI_TYPE"), conf["mpidefault"])
	switch {
	case mpi == "pmi2":
		rules.SparesInsiders, rules.AbsenceDelay, rules.HidesAbortCode = !kills, forEver, true
	case strings.HasPrefix(mpi, "pmix"):
		rules.SparesInsiders, rules.AbsenceDelay, rules.LossDelay = !kills, pmixTimeout, pmixEventWindow
	}
	return rules
}

const (
	forEver = 100 * 365 * 24 * time.Hour
	// pmixTimeout is the default of PMIxTimeout, after which Slurm fails a fence.
	pmixTimeout = 300 * time.Second
	// pmixEventWindow is how long libpmix gathers lost connections before it tells Slurm, which then kills the step.
	pmixEventWindow = time.Second
)
