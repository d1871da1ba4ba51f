package slurm

import (
	"fmt"
	"strings"
	"testing"

	"tutti/internal/job"
	"tutti/internal/job/place"
	"tutti/internal/job/topo"
	"tutti/internal/sched/schedtest"
	"tutti/internal/sys/proc"
)

// failing is job 7 on far[1-3], in which one of Slurm's commands fails.
func failing(t *testing.T, name, variables string) job.Env {
	env := answering(t, "7|far[1-3]|N/A|N/A|N/A|N/A|N/A|", "far1 far1 4 1 4", strings.Fields(variables)...)
	schedtest.StandIn(t, env, name, "echo busy >&2; exit 1")
	return env
}

func TestWithoutSqueueAJobKeepsItsGPUsOrIsRefused(t *testing.T) {
	const batch, step = "SLURMD_NODENAME=far1 ", "SLURMD_NODENAME=far1 SLURM_STEP_ID=0 SLURM_JOB_CPUS_PER_NODE=4(x3) "
	const none, all, inherited = "all false, inherited false", "all true, inherited false", "all false, inherited true"
	for _, c := range []struct {
		variables string
		policy    job.Policy
		want      string
	}{
		{batch, job.Policy{}, none},
		{step, job.Policy{}, none},
		{"", job.Policy{}, inherited},
		{batch + "SLURM_JOB_GPUS=0", job.Policy{}, inherited},
		{"SLURM_GPUS_PER_TASK=1", job.Policy{}, all},
		{"", job.Policy{GPUsPerRank: 1}, all},
		{batch + "SLURM_JOB_GPUS=0", job.Policy{AllGPUs: true}, all},
		{step + "SLURM_STEP_GPUS=0", job.Policy{AllGPUs: true}, all},
		{"", job.Policy{AllGPUs: true}, "cannot tell whether the job has GPUs: squeue failed: busy"},
		{step + "SLURM_STEP_GPUS=0", job.Policy{}, "cannot tell which GPUs the job has asked for: squeue failed: busy"},
	} {
		command := schedtest.CommandOf(failing(t, "squeue", c.variables), job.Automatic)
		command.Spec.Policy = c.policy
		cluster, err := known().FindCluster(t.Context(), command, proc.Alone{})

		got := fmt.Sprint(err)
		if err == nil {
			asked := stepJobOf(cluster)
			got = fmt.Sprintf("all %v, inherited %v", asked.GPUs, asked.InheritsGPUs)
		}
		if got != c.want {
			t.Errorf("%+v: got %s, want %s", c, got, c.want)
		}
	}
}

func TestOnlyACommandThatIsThereEarnsAWarning(t *testing.T) {
	for want, env := range map[string]job.Env{
		"[]": inJob(t, "far[1-3]", 3),
		"[squeue failed: busy; going by the variables of Slurm job 7]":          failing(t, "squeue", ""),
		"[squeue does not list the job; going by the variables of Slurm job 7]": answering(t, "7|other1||||||", ""),
	} {
		got := fmt.Sprint(expect(t, schedtest.CommandOf(env, job.Automatic), "slurm, far1:4, far2:4, far3:4").Shortfalls())
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestWithoutSqueueOrAStepOnlyNodesWithGPUsAreRefused(t *testing.T) {
	c := expect(t, schedtest.CommandOf(failing(t, "squeue", ""), job.SSH), "ssh, far1:4, far2:4, far3:4")
	nodes := []place.Node{{Topology: &topo.Topology{}}, {Topology: &topo.Topology{GPUs: make([]topo.Device, 1)}}}

	for node, want := range []bool{false, true} {
		err := c.CheckGPUs(&job.Plan{Nodes: []job.NodePlan{{Node: node}}}, nodes)
		if refused := err != nil; refused != want {
			t.Errorf("on node %d, got %v, want a refusal: %v", node, err, want)
		}
	}
}

func TestWithoutSinfoALaunchRunsOnlyIfItsNodesAreCertain(t *testing.T) {
	const busy = ": sinfo failed: busy"
	env := failing(t, "sinfo", "")
	expect(t, schedtest.CommandOf(env, job.SSH), "ssh, far1:4, far2:4, far3:4")
	expect(t, schedtest.CommandOf(env, job.SSH, schedtest.Bare("host1")),
		"cannot tell whether the named hosts are the job's"+busy)

	command := schedtest.CommandOf(env, job.Automatic)
	command.Spec.Policy.Map.NoLocal = true
	expect(t, command, "cannot tell which of the job's nodes is this machine"+busy)

	const uneven = "SLURM_NTASKS_PER_CORE=1 SLURM_NTASKS=7 SLURM_TASKS_PER_NODE=4,2,1 SLURM_JOB_CPUS_PER_NODE=10,2,2"
	expect(t, schedtest.CommandOf(failing(t, "sinfo", uneven), job.Automatic),
		"cannot tell where --ntasks-per-core puts the ranks"+busy)
	const even = "SLURM_NTASKS_PER_CORE=1 SLURM_NTASKS=12 SLURM_JOB_CPUS_PER_NODE=8(x3)"
	expect(t, schedtest.CommandOf(failing(t, "sinfo", even), job.Automatic), "slurm, far1:4, far2:4, far3:4")
}
