package rankcmd

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"tutti/internal/agent/node"
	"tutti/internal/job"
	"tutti/internal/job/topo"
	"tutti/internal/runtimes/scratch"
	"tutti/internal/start"
	"tutti/internal/sys/proc"
	"tutti/internal/tree/wire"
)

// build gives the command of rank 5 of 8, the second of two on a node with Slingshot credentials and no libpmix.
func build(t *testing.T, settings job.Settings, env, line string, gpus ...int) Command {
	t.Helper()
	t.Setenv("TMPDIR", t.TempDir())
	app := job.App{Argv: strings.Fields(line), Count: 8, Dir: "/"}
	spec := job.Spec{Apps: []job.App{app}, Env: strings.Fields("PATH=/usr/bin HOME=" + t.TempDir() + " " + env), Dir: "/"}
	settings.PMI.LibPMIx = job.NoLibrary

	n, err := node.Prepare(node.Config{
		Setup:     &wire.Setup{Route: start.Route{Host: "n1", Direct: true}, Nodes: 1, Spec: spec, Settings: settings},
		OwnEnv:    job.Env{"SLINGSHOT_VNIS=5", "SLINGSHOT_DEVICES=cxi0", "SLINGSHOT_SVC_IDS=2"},
		Processes: proc.Alone{}, Step: func(string) func() { return func() {} },
	})
	if err != nil {
		t.Fatal(err)
	}
	// Close would also look through the shared memory of the tests that run beside this one.
	t.Cleanup(func() { _ = os.RemoveAll(filepath.Join(scratch.System().Shared, filepath.Base(n.Directory()))) })
	n.Topology.GPUs = []topo.Device{{Vendor: topo.NVIDIA, Name: "2"}}

	seats := []job.Seat{{Rank: 4}, {Rank: 5, GPUs: gpus}}
	launch := &wire.Launch{Job: job.First, Spec: spec, Layout: job.LayoutOf(make([]int, 8))}
	recipe, err := n.Recipe(launch, job.NodePlan{Seats: seats}, 0)
	if err != nil {
		t.Fatal(err)
	}

	rank := Rank{Proc: job.Proc{Job: job.First, Rank: 5}, Size: 8, Seats: seats, Local: 1, PMI: job.Env{"PMI_FD=16"}}
	command, err := Build(n, recipe, rank)
	if err != nil {
		t.Fatal(err)
	}
	return command
}

func expectVariables(t *testing.T, command Command, names, want string) {
	t.Helper()
	got := command.Env.Only(job.Names(strings.Fields(names)...))
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(strings.FieldsSeq(want))) {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestARankIsToldWhoItIsUnderItsLaunchersNames(t *testing.T) {
	const (
		names = "PMI_FD OMPI_COMM_WORLD_RANK SLURM_PROCID PALS_* PMI_LOCAL_*"
		usual = "PMI_FD=16 OMPI_COMM_WORLD_RANK=5 "
		pals  = "PALS_RANKID=5 PALS_LOCAL_RANKID=1 PALS_LOCAL_SIZE=2 PMI_LOCAL_RANK=1 PMI_LOCAL_SIZE=2"
	)
	hydra := job.Settings{Dialect: job.DialectSettings{HydraNames: true}}
	underPALS := job.Settings{Dialect: job.DialectSettings{PALSNames: true}}

	expectVariables(t, build(t, job.Settings{}, "", "true"), names, usual)
	expectVariables(t, build(t, hydra, "", "true"), names, "PMI_FD=16")
	expectVariables(t, build(t, underPALS, "", "true"), names, usual+pals)
	expectVariables(t, build(t, job.Settings{}, "SLURM_JOB_ID=7 SLURM_PROCID=0", "true"), names, usual+"SLURM_PROCID=5")
}

func TestARankSeesOnlyItsOwnGPUs(t *testing.T) {
	expectVariables(t, build(t, job.Settings{}, "", "true", 0), "CUDA_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES=2")
}

func TestARankHasItsOwnNodesSlingshotCredentials(t *testing.T) {
	const foreign = "SLINGSHOT_VNIS=99 SLINGSHOT_TCS=1"
	own := build(t, job.Settings{}, foreign, "true")
	expectVariables(t, own, "SLINGSHOT_*", "SLINGSHOT_VNIS=5 SLINGSHOT_DEVICES=cxi0 SLINGSHOT_SVC_IDS=2")

	collectives := build(t, job.Settings{}, "FI_CXI_COLL_JOB_ID=3 FI_CXI_COLL_RETRY_USEC=4", "true")
	expectVariables(t, collectives, "FI_CXI_*", "FI_CXI_COLL_RETRY_USEC=4")

	byHand := build(t, job.Settings{Slingshot: job.SlingshotSettings{Mode: job.SlingshotByHand}}, foreign, "true")
	expectVariables(t, byHand, "SLINGSHOT_*", foreign)
}

func TestEachAdditionToTheArgumentsGoesOutsideTheLast(t *testing.T) {
	debug := job.Debugging{Hold: true, Tools: []job.Tool{{Argv: []string{"nice", "-n%r"}}}}
	command := build(t, job.Settings{Debug: debug}, "", "true")

	const inner = " nice -n5 /usr/bin/true"
	line := strings.Join(command.Argv, " ")
	if !strings.HasSuffix(line, inner) || !command.Held || !command.Wrapped {
		t.Errorf("got %q, held: %v, wrapped: %v; want a held wrapper around%s", line, command.Held, command.Wrapped, inner)
	}
}
