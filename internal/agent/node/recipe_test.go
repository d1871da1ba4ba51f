package node

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"tutti/internal/hw/cxi"
	"tutti/internal/job"
	"tutti/internal/job/topo"
	"tutti/internal/runtimes/mpilib"
	"tutti/internal/runtimes/scratch"
	"tutti/internal/start"
	"tutti/internal/sys/proc"
	"tutti/internal/tree/wire"
)

// prepare returns a node without libpmix, and the launch of its first job, which has two ranks of ./app.
func prepare(t *testing.T, env string, apps ...job.App) (*Node, *wire.Launch) {
	t.Setenv("TMPDIR", t.TempDir())
	if len(apps) == 0 {
		apps = []job.App{{Argv: []string{"./app", "an argument"}, Count: 2}}
	}
	spec := job.Spec{Apps: apps, Env: envOf(env), Dir: folderWithApp(t, "#!/bin/sh\n")}
	n, err := Prepare(Config{
		Setup: &wire.Setup{
			Route: start.Route{Host: "n1", Direct: true}, Nodes: 1, Spec: spec,
			Settings: job.Settings{PMI: job.PMISettings{LibPMIx: job.NoLibrary}},
		},
		Processes: proc.Alone{}, Step: func(string) func() { return func() {} },
	})
	must(t, err)
	// Close would also look through the shared memory of the tests that run beside this one.
	t.Cleanup(func() { _ = os.Remove(filepath.Join(scratch.System().Shared, filepath.Base(n.Directory()))) })

	spec.Apps[0].Dir = spec.Dir
	return n, &wire.Launch{Job: job.First, Spec: spec, Layout: job.LayoutOf([]int{0, 0}), Universe: 8}
}

func variables(t *testing.T, n *Node, launch *wire.Launch, names ...string) job.Env {
	t.Helper()
	recipe, err := n.Recipe(launch, job.NodePlan{}, 0)
	must(t, err)
	return recipe.Env.Only(job.Names(names...))
}

func TestARecipeNamesTheProgramAndDescribesTheJob(t *testing.T) {
	n, launch := prepare(t, "PWD=/elsewhere PYTHONUNBUFFERED=mine")
	got, err := n.Recipe(launch, job.NodePlan{Oversubscribed: true}, 0)
	must(t, err)

	dir := launch.Spec.Dir
	if got.Path != dir+"/app" || got.Dir != dir || got.Env.Get("PWD") != dir || got.Argv[1] != "an argument" {
		t.Errorf("got %+v", got)
	}
	names := job.Names("PYTHONUNBUFFERED", "OMPI_UNIVERSE_SIZE", "OMPI_MCA_mpi_oversubscribe", "OMPI_MCA_pml")
	expectEnv(t, got.Env.Only(names),
		"PYTHONUNBUFFERED=mine OMPI_UNIVERSE_SIZE=8 OMPI_MCA_mpi_oversubscribe=1 OMPI_MCA_pml="+mpilib.MissingPMIx)
}

func TestAnAppsVariablesOverrideTheLaunchersAndTheUsers(t *testing.T) {
	n, launch := prepare(t, "X_A=user X_B=user X_C=user X_D=user PMI_RANK=3")
	launch.Added = envOf("X_B=launcher X_C=launcher")
	app := &launch.Spec.Apps[0]
	app.Env = envOf("X_C=app PMIX_RANK=3")
	expectEnv(t, variables(t, n, launch, "X_*", "PMI*"), "X_A=user X_B=launcher X_C=app X_D=user")

	app.Filtered, app.Inherit = true, []string{"X_D"}
	expectEnv(t, variables(t, n, launch, "X_*"), "X_B=launcher X_C=app X_D=user")
}

func TestOnlyASpawnedJobKnowsAParent(t *testing.T) {
	n, launch := prepare(t, "PMI_SPAWNED=1 OMPI_PARENT_PORT=outer")
	expectEnv(t, variables(t, n, launch, "PMI_SPAWNED", mpilib.ParentPort), "")

	launch.Job, launch.Parent, launch.Spec.Apps[0].Env = 2, "first", envOf("OMPI_PARENT_PORT=inner")
	expectEnv(t, variables(t, n, launch, "PMI_SPAWNED", mpilib.ParentPort), "PMI_SPAWNED=1 OMPI_PARENT_PORT=inner")
}

func TestATaskRunsItsOwnProgramWithoutSlurmsPMI(t *testing.T) {
	n, launch := prepare(t, "X_A=launcher")
	own := job.Spec{
		Apps: []job.App{{Argv: []string{"./app"}}}, Dir: folderWithApp(t, "#!/bin/sh\n"),
		Env: envOf("X_B=task SLURM_PROCID=1 SLURM_PMIX_MAPPING=m SLURM_MPI_TYPE=pmi2 PMI_FD=5"),
	}

	got, err := n.TaskRecipe(launch, job.NodePlan{}, own)
	must(t, err)
	if got.Path != own.Dir+"/app" || got.Dir != own.Dir {
		t.Errorf("got %s in %s", got.Path, got.Dir)
	}
	expectEnv(t, got.Env.Only(job.Names("X_*", "SLURM_*", "PMI_*")), "X_B=task SLURM_PROCID=1")
}

func TestReadyTellsAMissingDirectoryFromAMissingProgram(t *testing.T) {
	n, _ := prepare(t, "",
		job.App{Argv: []string{"./app"}},
		job.App{Argv: []string{"./absent"}},
		job.App{Argv: []string{"./absent"}, Dir: "/nonexistent"})

	got := n.Ready().Problems
	if len(got) != 2 || got[0] != nil {
		t.Fatalf("got %v", got)
	}
	if got[1].Message != "cannot find ./absent on n1" ||
		got[2].Message != "cannot enter the directory /nonexistent on n1: no such file or directory" {
		t.Errorf("got %v", got)
	}
}

func TestOpenMPIWithoutPMIxGetsTheCureThatFits(t *testing.T) {
	for reason, want := range map[error]string{
		mpilib.ErrNoLoopback: "app uses Open MPI, which needs the loopback interface, and on n1 that is down|bring it",

		nil: "app uses Open MPI, which needs libpmix, and n1 has none that works (none found)|install libpmix",
	} {
		got := strings.Join(withoutPMIx("app", "n1", reason).Lines(), "|")
		if !strings.HasPrefix(got, want) {
			t.Errorf("got %s", got)
		}
	}
}

func TestRanksTakeTheNearestWorkingNICsInTurn(t *testing.T) {
	n := &Node{Setup: &wire.Setup{}}
	n.slingshot.state.NICs = []cxi.NIC{
		{Name: "down", CPUs: "0-3", LinkDown: true}, {Name: "unhandled", CPUs: "8", NoRetryHandler: true},
		{Name: "cxi0", CPUs: "0-3"}, {Name: "cxi1", CPUs: "0-3"}, {Name: "cxi2", CPUs: "4-7"},
	}
	seatsOn := func(cpus ...int) (seats []job.Seat) {
		for _, cpu := range cpus {
			seats = append(seats, job.Seat{CPUs: topo.SetOf(cpu)})
		}
		return seats
	}
	if n.NearestNIC(seatsOn(0), 0) != "" {
		t.Error("a NIC was chosen unasked")
	}

	n.Setup.Settings.Slingshot.NearestNIC = true
	for want, seats := range map[string][]job.Seat{
		"cxi0 cxi1 cxi0":      seatsOn(0, 1, 2),
		"cxi2 cxi2 cxi2":      seatsOn(4, 5, 6),
		"cxi0 cxi1 cxi2":      seatsOn(8, 8, 8),
		"cxi0 cxi2 cxi1 cxi2": seatsOn(0, 4, 1, 5),
	} {
		for local, name := range strings.Fields(want) {
			got := n.NearestNIC(seats, local)
			if got != name {
				t.Errorf("rank %d got %s, want %s of %s", local, got, name, want)
			}
		}
	}
}

func TestVariablesForOtherLaunchersPassOnlyIfAFlagNamesThem(t *testing.T) {
	n, launch := prepare(t, "I_MPI_PMI_LIBRARY=libpmi2.so PALS_APID=1 PMI_SHARED_SECRET=2")
	expectEnv(t, variables(t, n, launch, "I_MPI_PMI*", "PALS_*", "PMI_*"), "")

	launch.Spec.Apps[0].Env = envOf("I_MPI_PMI_LIBRARY=mine")
	expectEnv(t, variables(t, n, launch, "I_MPI_PMI*"), "I_MPI_PMI_LIBRARY=mine")
}

func TestThePythonHookIsNotForcedIntoAContainer(t *testing.T) {
	for _, named := range []bool{false, true} {
		n, launch := prepare(t, "PYTHONPATH=mine")
		if named {
			launch.Spec.Apps[0].Env = envOf("PYTHONPATH=mine")
		}
		recipe, err := n.Recipe(launch, job.NodePlan{}, 0)
		must(t, err)

		env := n.Forwarder.Forward(recipe, recipe.Env)
		offered := slices.Contains(recipe.Needs.In(env), "PYTHONPATH")
		if env.Get("PYTHONPATH") == "mine" || offered != named {
			t.Errorf("got %q, offered: %v; want the hook, offered: %v", env.Get("PYTHONPATH"), offered, named)
		}
	}
}
