package slurm

import (
	"errors"
	"fmt"
	"testing"

	"tutti/internal/job"
	"tutti/internal/sched"
	"tutti/internal/sched/schedtest"
	"tutti/internal/start"
	"tutti/internal/sys/proc"
)

func known() sched.List { return sched.List{Scheduler{}} }

// inJob is an allocation with four slots on each of some nodes, and with no srun in sight.
func inJob(t *testing.T, list string, nodes int) job.Env {
	return job.Env{
		"SLURM_JOB_ID=7", "SLURM_JOB_NODELIST=" + list, fmt.Sprintf("SLURM_TASKS_PER_NODE=4(x%d)", nodes),
		"PATH=" + t.TempDir(),
	}
}

func expect(t *testing.T, command job.Command, want string) *sched.Cluster {
	t.Helper()
	return schedtest.Expect(t, known(), command, want)
}

// stepJobOf returns what a step in the cluster would ask for.
func stepJobOf(c *sched.Cluster) stepJob {
	return c.Allocation.Scheduler.(Scheduler).found.stepJob()
}

func TestAContextEndsEachQuestionToSlurm(t *testing.T) {
	for _, name := range []string{"squeue", "sinfo", "srun"} {
		t.Run(name, func(t *testing.T) {
			env := answering(t, "7|far[1-3]|N/A|N/A|N/A|N/A|N/A|", "far1 host1 4 1 4")
			cause := errors.New("interrupted")
			ctx, expectGone := schedtest.HangIn(t, env, name, cause)

			_, err := known().FindCluster(ctx, schedtest.CommandOf(env, job.Automatic, schedtest.Bare("host1")), proc.Alone{})
			if !errors.Is(err, cause) {
				t.Errorf("got %v, want the context's cause", err)
			}
			expectGone()
		})
	}
}

func TestAContextEndsTheQuestionForWithdrawnNodes(t *testing.T) {
	env := answering(t, "7|far[1-3]|N/A|N/A|N/A|N/A|N/A|", "")
	c := expect(t, schedtest.CommandOf(env, job.Automatic), "slurm, far1:4, far2:4, far3:4")
	ctx, expectGone := schedtest.HangIn(t, env, "squeue", errors.New("interrupted"))

	if got := c.Withdrawn(ctx, start.Config{Processes: proc.Alone{}, Env: env}); got != nil {
		t.Errorf("got %q, want no node withdrawn", got)
	}
	expectGone()
}
