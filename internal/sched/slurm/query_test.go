package slurm

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"tutti/internal/job"
	"tutti/internal/job/hostlist"
	"tutti/internal/sched/schedtest"
	"tutti/internal/sys/hostaddr"
)

// answering is job 7 on far[1-3], with stand-ins for squeue and sinfo that print one answer each.
func answering(t *testing.T, squeue, sinfo string, more ...string) job.Env {
	t.Helper()
	env := inJob(t, "far[1-3]", 3)
	for name, answer := range map[string]string{"squeue": squeue, "sinfo": sinfo} {
		script := "#!/bin/sh\necho '" + answer + "'\n"
		err := os.WriteFile(filepath.Join(env.Get("PATH"), name), []byte(script), 0o700)
		if err != nil {
			t.Fatal(err)
		}
	}
	return env.With(more)
}

func TestNodesThatTheJobHasLostAreDroppedWithTheirRanks(t *testing.T) {
	env := answering(t, "7|far[1,3]|N/A|N/A|N/A|N/A|N/A|", "", "SLURM_DISTRIBUTION=plane=3")
	command := schedtest.CommandOf(env, job.Automatic)
	c := expect(t, command, "slurm, far1:4, far3:4")

	got := fmt.Sprint(c.Order(command), c.Shortfalls())
	if got != "[0 0 0 1 1 1 0 1] [Slurm job 7 no longer has far2; going on with the other 2 nodes]" {
		t.Errorf("got %s", got)
	}
}

func TestWithoutAUsableAnswerTheEnvironmentStands(t *testing.T) {
	for _, answer := range []string{"", "noise", "8|far1||||||", "7|||||||", "7|other1||||||"} {
		expect(t, schedtest.CommandOf(answering(t, answer, ""), job.Automatic), "slurm, far1:4, far2:4, far3:4")
	}
}

func TestOnlyTheControllerTellsOfGres(t *testing.T) {
	env := answering(t, "7|far[1-3]|gres:gpu:a100:2,gres:nic:1|N/A|N/A|N/A|N/A|", "", "SLURM_GPU_BIND=single:2")
	c := expect(t, schedtest.CommandOf(env, job.Automatic), "slurm, far1:4, far2:4, far3:4")

	binding := job.GPUBinding{Pool: job.GPUPool{PerNode: 2}, Kind: job.TasksPerGPU, Count: 2}
	if got := c.Adapt(job.Policy{}).JobGPUs; !reflect.DeepEqual(got, binding) {
		t.Errorf("got %+v", got)
	}
	if got := c.Adapt(job.Policy{AllGPUs: true}).JobGPUs; !reflect.DeepEqual(got, job.GPUBinding{}) {
		t.Errorf("with --gpu-bind none, got %+v", got)
	}
	want := stepJob{ID: "7", GPUs: true, OtherResources: []string{"nic:1"}}
	if got := stepJobOf(c); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestAJobOnAnotherClusterIsAskedForThere(t *testing.T) {
	const byCluster = `case $SLURM_CLUSTERS in
	other) echo '7|far[1-3]|gres/gpu:2|N/A|N/A|N/A|N/A|' ;;
	'') echo '7|far[1-2]|N/A|N/A|N/A|N/A|N/A|' ;;
	esac`
	const there, here = "slurm, far1:4, far2:4, far3:4", "slurm, far1:4, far2:4"
	for variables, want := range map[string]string{
		"SLURM_WORKING_CLUSTER=other:ctl:6817:10752":                         there,
		"SLURM_WORKING_CLUSTER=other:[::1]:6817:10752 SLURMD_NODENAME=login": there,
		"SLURM_WORKING_CLUSTER=other:ctl:6817:9728:109":                      there,
		"SLURM_WORKING_CLUSTER=own:ctl:6817:9728:109 SLURMD_NODENAME=far1":   here,
		"SLURM_CLUSTERS=other": here,
	} {
		t.Run(variables, func(t *testing.T) {
			env := inJob(t, "far[1-3]", 3).With(strings.Fields(variables))
			schedtest.StandIn(t, env, "squeue", byCluster)
			expect(t, schedtest.CommandOf(env, job.Automatic), want)
			if srunEnv(env).Has("SLURM_CLUSTERS") {
				t.Error("got SLURM_CLUSTERS for srun, want it left out")
			}
		})
	}
}

func TestInheritedVariablesGiveAJobNoGPUs(t *testing.T) {
	env := answering(t, "7|far[1-3]|N/A|N/A|cpu=2|N/A|N/A|", "", "SLURM_GPUS_PER_TASK=1")
	c := expect(t, schedtest.CommandOf(env, job.Automatic), "slurm, far1:4, far2:4, far3:4")
	if stepJobOf(c).GPUs {
		t.Error("the step would ask for GPUs that the job lacks")
	}
}

func TestNodesAreAlsoKnownByTheirHostNames(t *testing.T) {
	env := answering(t, "", "far1 host1 4 1 4\nfar2 "+hostaddr.Hostname()+" 4 1 4\nfar3 -oOption 4 1 4")
	expect(t, schedtest.CommandOf(env, job.Automatic, schedtest.Bare("host1")),
		"slurm, far1:4, far2:4 spare, far3:4 spare")
	expect(t, schedtest.CommandOf(env, job.SSH), "ssh, host1:4, "+hostaddr.Hostname()+":4 direct, far3:4")

	command := schedtest.CommandOf(env, job.Automatic)
	command.Spec.Policy.Map.NoLocal = true
	c := expect(t, command, "slurm, far1:4, far2:4, far3:4")
	if c.Nodes[0].Local || !c.Nodes[1].Local {
		t.Errorf("got %+v", c.Nodes)
	}
}

func TestTasksPerCoreMovesTasksOffACrowdedNode(t *testing.T) {
	const nodes = "far1 far1 16 2 4\nfar2 far2 16 2 4\nfar3 far3 6 1 6"
	env := answering(t, "", nodes, "SLURM_NTASKS=7", "SLURM_TASKS_PER_NODE=4,2,1", "SLURM_JOB_CPUS_PER_NODE=10,2,1")
	for limit, want := range map[string]string{
		"":  "slurm, far1:4, far2:2, far3:1",
		"1": "slurm, far1:5, far2:1, far3:1",
		"2": "slurm, far1:4, far2:2, far3:1",
	} {
		expect(t, schedtest.CommandOf(env.With(job.Env{"SLURM_NTASKS_PER_CORE=" + limit}), job.Automatic), want)
	}
}

func TestCPUsPerGPUAreAFloorForEachRank(t *testing.T) {
	for request, size := range map[string]int{
		"SLURM_GPUS_PER_TASK=2": 12, "SLURM_GPUS_PER_NODE=2": 3, "SLURM_GPUS=8": 4, "SLURM_GPUS=3": 0,
	} {
		env := append(inJob(t, "far[1-3]", 3), "SLURM_CPUS_PER_GPU=6", request)
		got := expect(t, schedtest.CommandOf(env, job.Automatic), "slurm, far1:4, far2:4, far3:4").Adapt(job.Policy{}).Share
		if got.Size != size || got.Floor != (size > 0) {
			t.Errorf("%s: got %+v, want %d", request, got, size)
		}
	}
}

func TestAHeterogeneousJobIsItsFirstComponent(t *testing.T) {
	const components = "SLURM_JOB_ID_HET_GROUP_0=7 SLURM_JOB_NODELIST_HET_GROUP_0=far[1-2] " +
		"SLURM_TASKS_PER_NODE_HET_GROUP_0=2(x2) SLURM_JOB_ID_HET_GROUP_1=8 SLURM_JOB_NODELIST_HET_GROUP_1=far3 " +
		"SLURM_NTASKS_HET_GROUP_1=3 SLURM_CPUS_PER_TASK_HET_GROUP_1=4 "
	for env, want := range map[string]string{
		// salloc sets no list without a number.
		"SLURM_JOB_ID=7 SLURM_NTASKS=3 SLURM_CPUS_PER_TASK=4":           "7 true [far1 far2] 0 []",
		"SLURM_JOB_ID=8 SLURM_JOB_NODELIST=far3":                        "7 true [far1 far2] 0 []",
		"SLURM_JOB_ID=9 SLURM_JOB_NODELIST=far9 SLURM_TASKS_PER_NODE=1": "9 false [far9] 0 []",
	} {
		a, err := readAllocation(strings.Fields(components + env))
		if a == nil || err != nil {
			t.Fatalf("%s: got %v, %v", env, a, err)
		}
		got := fmt.Sprintf("%s %v %v %d %v", a.id, a.heterogeneous, a.Names(), a.cpusPerTask, a.Order)
		if got != want {
			t.Errorf("%s: got %s, want %s", env, got, want)
		}
	}
}

func TestAJobsRecordIsFoundAmongOthers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		nodes := rapid.SliceOfN(rapid.StringMatching(`[cn][0-9]{1,2}(-ib)?`), 1, 9).Draw(t, "nodes")
		lines := rapid.Permutation([]string{
			"7|" + hostlist.Fold(nodes) + "|N/A|gres/gpu:6|N/A|N/A|N/A|", "70|x|N/A|N/A|N/A|N/A|N/A|", "a banner", "",
		}).Draw(t, "lines")

		got, found := parseRecord(strings.Join(lines, "\n"), "7")
		if !found || !slices.Equal(got.nodes, nodes) || got.wishes != (wishes{perJob: "gres/gpu:6"}) {
			t.Fatalf("got %+v", got)
		}
	})
}

func FuzzControllersAnswers(f *testing.F) {
	f.Add("7|n[1-2]|gres:gpu:2|N/A|N/A|N/A|gpu:closest|\nn1 host1 16 2 4\n")
	f.Fuzz(func(t *testing.T, answer string) {
		if r, found := parseRecord(answer, "7"); found && len(r.nodes) == 0 {
			t.Fatal("found a job with no nodes")
		}

		hosts, cpusPerCore := parseNodes(answer)
		for _, host := range hosts {
			if strings.HasPrefix(host, "-") {
				t.Fatalf("%q would be an option of ssh", host)
			}
		}
		for node, cpus := range cpusPerCore {
			if cpus < 1 {
				t.Fatalf("%s has %d CPUs in a core", node, cpus)
			}
		}
	})
}
