package task

import (
	"context"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"tutti/internal/job"
	"tutti/internal/sched"
	"tutti/internal/sched/slurm"
	"tutti/internal/start"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/reexec"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// table is made only once, since it reaps every child of the process.
var table = sync.OnceValues(proc.NewTable)

// inStep returns the command of task 0 of two on one node, but for some variables.
func inStep(variables string) job.Command {
	const step = "SLURM_JOB_ID=none SLURM_STEP_ID=3 SLURM_STEP_NUM_TASKS=2 SLURM_STEP_NUM_NODES=1 " +
		"SLURM_STEP_NODELIST=n1 SLURMD_NODENAME=n1 SLURM_GTIDS=0,1 "
	return job.Command{
		Spec:   job.Spec{Apps: []job.App{{Argv: []string{"app"}}}, Env: strings.Fields(step + variables)},
		Remote: job.Remote{Timeout: time.Minute},
	}
}

var onlySlurm = sched.List{slurm.Scheduler{}}

func isTask(command job.Command) bool { return Of(command, onlySlurm) != nil }

func TestOnlyAProcessThatSrunMeantAsARankIsATask(t *testing.T) {
	for variables, want := range map[string]bool{
		"":                       true,
		"SLURM_STEP_NUM_TASKS=1": true,
		"SLURM_STEP_NUM_TASKS=":  false,
		"SLURM_STEP_ID=":         false,
		"TUTTI_RANK=0":           false,

		"SLURM_PTY_PORT=1 SLURM_TASK_PID=0":                            false,
		"SLURM_PTY_PORT=1 SLURM_TASK_PID=" + strconv.Itoa(os.Getpid()): true,
	} {
		if isTask(inStep(variables)) != want {
			t.Errorf("with %q, want %v", variables, want)
		}
	}
}

func TestAStepsOnlyTaskMayLaunchRanksOfItsOwn(t *testing.T) {
	for flag, apply := range map[string]func(*job.Command){
		"-n":         func(c *job.Command) { c.Spec.Apps[0].Count = 1 },
		"-ppn":       func(c *job.Command) { c.Spec.Policy.PerNode = 1 },
		"-H":         func(c *job.Command) { c.Hosts = []job.Host{{Name: "n1"}} },
		"--dry-run":  func(c *job.Command) { c.DryRun = true },
		"--launcher": func(c *job.Command) { c.Method = job.LocalOnly },
	} {
		command := inStep("SLURM_STEP_NUM_TASKS=1")
		apply(&command)
		if isTask(command) {
			t.Errorf("with %s it is a task", flag)
		}
	}
}

// outcome is what a task did. cancelled holds the arguments of scancel.
type outcome struct {
	status          int
	said, cancelled string
}

// play runs a task with scripts for scancel and for its keeper, which listens until its stdin ends.
func play(ctx context.Context, t *testing.T, command job.Command, options Options) (got outcome) {
	dir := t.TempDir()
	const keeper = "#!/bin/sh\necho @@tutti@@ n1 agent lo=127.0.0.1:9; while read -r line; do :; done"
	must(t, os.WriteFile(dir+"/tutti", []byte(keeper), 0o700))
	must(t, os.WriteFile(dir+"/scancel", []byte("#!/bin/sh\nprintf %s \"$*\" >\"$0.args\""), 0o700))
	command.Spec.Env = append(command.Spec.Env, "PATH="+dir)

	children, err := table()
	must(t, err)
	options.Table, options.Start = children, start.Config{Processes: children, Binary: reexec.At(dir + "/tutti")}
	options.Start.Remote = command.Remote
	options.Say = func(failure *job.Failure) { got.said += failure.Message }
	got.status = Of(command, onlySlurm).Run(ctx, command, options)

	args, _ := os.ReadFile(dir + "/scancel.args")
	got.cancelled = string(args)
	return got
}

func TestOnlyTask0ExplainsARefusal(t *testing.T) {
	counted := inStep("")
	counted.Spec.Apps[0].Count = 4
	for want, command := range map[string]job.Command{
		"srun started 2 copies of tutti, and each would start its own ranks": counted,
		"on several nodes, the tasks need Slurm's PMI to find each other":    inStep("SLURM_STEP_NUM_NODES=2"),
		"": inStep("SLURM_STEP_NUM_NODES=2 SLURM_PROCID=1"),
	} {
		got := play(t.Context(), t, command, Options{})
		if got != (outcome{status: job.StatusTutti, said: want}) {
			t.Errorf("got %+v, want %q", got, want)
		}
	}
}

func TestATaskWhoseAgentNeverComesCancelsTheStep(t *testing.T) {
	command := inStep("SLURM_PROCID=1 SLURM_LOCALID=1")
	command.Remote.Timeout = time.Millisecond

	got := play(t.Context(), t, command, Options{})
	const said = "task 0 on n1 did not start tutti within 1ms (--node-timeout)"
	if got != (outcome{job.StatusTutti, said, "--signal=TERM none.3"}) {
		t.Errorf("got %+v", got)
	}
}

// Its script may have other work, and nobody waits for it.
func TestAStepsOnlyTaskDoesNotCancelIt(t *testing.T) {
	launch := func(job.Command, *sched.Cluster, start.Method) *job.Failure {
		return start.MissingTask("task 0", time.Minute)
	}

	got := play(t.Context(), t, inStep("SLURM_STEP_NUM_TASKS=1 SLURM_GTIDS=0"), Options{Launch: launch})
	if got != (outcome{status: job.StatusTutti}) {
		t.Errorf("got %+v", got)
	}
}

func TestAnInterruptedTaskLeavesTheExplanationToTask0(t *testing.T) {
	ctx, interrupt := context.WithCancelCause(t.Context())
	interrupt(job.Interrupted(syscall.SIGTERM))

	got := play(ctx, t, inStep("SLURM_PROCID=1 SLURM_LOCALID=1"), Options{})
	if got != (outcome{status: job.StatusTutti}) {
		t.Errorf("got %+v", got)
	}
}

func TestTask0LaunchesAndEndsWithTheJobsStatus(t *testing.T) {
	for failure, want := range map[*job.Failure]outcome{
		nil:                                      {},
		{Cause: job.CauseExit, Status: 3}:        {status: 3},
		start.MissingTask("task 1", time.Minute): {status: job.StatusTutti, cancelled: "--signal=TERM none.3"},
	} {
		launch := func(command job.Command, cluster *sched.Cluster, method start.Method) *job.Failure {
			if !slices.Equal(cluster.Routes[0].Addresses, []string{"lo=127.0.0.1:9"}) || !method.Traits().Tasks {
				t.Errorf("got %+v and %+v", cluster.Routes, method.Traits())
			}
			warnings := []string{"under srun, its own flags place and bind the ranks"}
			if command.Stdin != job.NoRank || !slices.Equal(command.Warnings, warnings) {
				t.Errorf("got the reader %d and %q", command.Stdin, command.Warnings)
			}
			return failure
		}
		command := inStep("")
		command.Spec.Policy.Bind.Kind = job.BindNone

		got := play(t.Context(), t, command, Options{Launch: launch})
		if got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}
