package node

import (
	"slices"
	"strings"
	"testing"

	"tutti/internal/job"
	"tutti/internal/sched/slurm"
	"tutti/internal/start"
	"tutti/internal/tree/wire"
)

func envOf(text string) job.Env { return strings.Fields(text) }

func expectEnv(t *testing.T, got job.Env, want string) {
	t.Helper()
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(strings.FieldsSeq(want))) {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestTheLaunchersOwnNodeKeepsItsEnvironment(t *testing.T) {
	config := Config{Setup: &wire.Setup{Route: start.Route{Direct: true}}, OwnEnv: envOf("DISPLAY=:1")}
	expectEnv(t, localise(config, envOf("DISPLAY=:0 TMPDIR=/nonexistent")), "DISPLAY=:0 TMPDIR=/nonexistent")
}

func TestVariablesOfOneHostAreTheNodesOwn(t *testing.T) {
	config := Config{Setup: &wire.Setup{Rules: slurm.NodeRules()}, OwnEnv: envOf("HOSTNAME=n1 PATH=/bin LOGIN=only SLURM_GTIDS=0")}
	got := localise(config, envOf("HOSTNAME=login DISPLAY=:0 XDG_SESSION_ID=1 PATH=/mine SLURM_TASK_PID=9"))
	expectEnv(t, got, "HOSTNAME=n1 PATH=/mine")
}

func TestInAStepTheSitesVariablesCountButNotTheEchoesOfSrun(t *testing.T) {
	config := Config{
		Setup: &wire.Setup{
			Traits: start.Traits{Equipped: true, Echoes: []string{"PATH", "SLURM_*"}}, Rules: slurm.NodeRules(),
		},
		OwnEnv: envOf("CUDA_VISIBLE_DEVICES=1 SLURM_NODEID=3 PATH=/given SLURM_NTASKS=2 PWD=/ SLINGSHOT_VNIS=5 " +
			"SLURM_STEP_NUM_TASKS=2 SLURM_CPU_BIND=none"),
	}
	got := localise(config, envOf("CUDA_VISIBLE_DEVICES=0 SLURM_NODEID=0 PATH=/mine SLURM_NTASKS=64"))
	expectEnv(t, got, "CUDA_VISIBLE_DEVICES=1 SLURM_NODEID=3 PATH=/mine SLURM_NTASKS=64")
}

func TestSlurmsListOfGPUsStaysOnTheJobsFirstNode(t *testing.T) {
	config := Config{Setup: &wire.Setup{Traits: start.Traits{Equipped: true}, Rules: slurm.NodeRules()}}
	expectEnv(t, localise(config, envOf("SLURM_JOB_GPUS=0,1 CUDA_VISIBLE_DEVICES=0,1")), "")
	expectEnv(t, localise(config, envOf("CUDA_VISIBLE_DEVICES=1")), "CUDA_VISIBLE_DEVICES=1")
}

func TestATMPDIRThatTheNodeLacksMakesWayForItsOwn(t *testing.T) {
	config, usable := Config{Setup: &wire.Setup{}, OwnEnv: envOf("TMPDIR=/own")}, t.TempDir()
	expectEnv(t, localise(config, envOf("TMPDIR=/nonexistent")), "TMPDIR=/own")

	got := localise(config, job.Env{"TMPDIR=" + usable})
	if got.Get("TMPDIR") != usable {
		t.Errorf("got %s", got)
	}
}

func TestOnlyTheRulesInSetupMakeAVariableANodesOwn(t *testing.T) {
	rules := start.NodeRules{PerNode: []string{"X_NODE*"}, PerTask: []string{"X_TASK"}}
	config := Config{Setup: &wire.Setup{Rules: rules}, OwnEnv: envOf("X_NODE_ID=3 X_TASK=3 SLURM_NODEID=3")}
	got := localise(config, envOf("X_NODE_ID=0 X_NODE_CPUS=4 X_TASK=0 SLURM_NODEID=0"))
	expectEnv(t, got, "X_NODE_ID=3 SLURM_NODEID=0")
}
