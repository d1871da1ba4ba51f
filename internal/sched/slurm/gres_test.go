package slurm

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"tutti/internal/job"
	"tutti/internal/job/topo"
	"tutti/internal/sched/schedtest"
)

func TestTheJobsVariablesSayHowGPUsAreDivided(t *testing.T) {
	perTask := job.GPUBinding{Kind: job.GPUsPerTask, Count: 2, Pool: job.GPUPool{PerRank: 2}}
	four := job.GPUPool{PerNode: 4}
	listed := func(lists ...topo.Set) job.GPUBinding {
		return job.GPUBinding{Pool: four, Kind: job.ListedGPUs, Lists: lists}
	}

	const node = "SLURM_GPUS_PER_NODE=4 "
	for _, c := range []struct {
		env  string
		want job.GPUBinding
	}{
		{"SLURM_GPUS_PER_TASK=2", perTask},
		{"SLURM_GPUS_PER_TASK=a100:1,v100:1", perTask},
		{"SLURM_TRES_PER_TASK=cpu=4,gres/gpu=2", perTask},
		{"SLURM_TRES_PER_TASK=cpu:4,gres:gpu:a100:2", perTask},
		{"SLURM_GPUS_PER_TASK=2 SLURM_GPU_BIND=none", job.GPUBinding{Pool: perTask.Pool}},
		{"SLURM_GPUS=6", job.GPUBinding{Pool: job.GPUPool{Total: 6}}},
		{node + "SLURM_NTASKS_PER_GPU=3", job.GPUBinding{Pool: four, Kind: job.TasksPerGPU, Count: 3}},
		{node + "SLURM_GPU_BIND=verbose", job.GPUBinding{Pool: four}},
		{node + "SLURM_GPU_BIND=verbose,closest", job.GPUBinding{Pool: four, Kind: job.NearestGPUs}},
		{
			node + "SLURM_TRES_BIND=gres/nic:closest+gres/gpu:single:2",
			job.GPUBinding{Pool: four, Kind: job.TasksPerGPU, Count: 2},
		},
		{node + "SLURM_GPU_BIND=map_gpu:3*2,0", listed(topo.SetOf(3), topo.SetOf(3), topo.SetOf(0))},
		{node + "SLURM_TRES_BIND=gres/gpu:mask:0x3,12", listed(topo.SetOf(0, 1), topo.SetOf(2, 3))},
	} {
		got := wishesIn(strings.Fields(c.env)).resources()
		if !reflect.DeepEqual(got, Resources{HasGPUs: true, GPUs: c.want}) {
			t.Errorf("%s: got %+v, want %+v", c.env, got, c.want)
		}
	}
}

func TestABindingAloneGivesNoGPUs(t *testing.T) {
	got := wishesIn(job.Env{"SLURM_GPU_BIND=closest", "SLURM_TRES_PER_TASK=cpu=4"}).resources()
	if !reflect.DeepEqual(got, Resources{}) {
		t.Errorf("got %+v", got)
	}
}

func TestAnUnknownBindingIsRefusedUnlessTheUserChooses(t *testing.T) {
	for _, bind := range []string{"farthest", "single:0", "per_task:", "map_gpu:1*0", "map_gpu:5000", "mask_gpu:x"} {
		env := append(inJob(t, "far1", 1), "SLURM_GPUS=1", "SLURM_GPU_BIND="+bind)
		command := schedtest.CommandOf(env, job.Automatic)
		expect(t, command, fmt.Sprintf("tutti does not know the job's GPU binding %q", bind))

		command.Spec.Policy.AllGPUs = true
		expect(t, command, "slurm, far1:4")
	}
}

func TestGPUsAddUpInEveryReleasesSpelling(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var items []string
		total := 0
		for range rapid.IntRange(1, 4).Draw(t, "items") {
			item := rapid.StringMatching(`(gres[:/])?(gpu|nic|gpux)(:a100)?[:=]`).Draw(t, "item")
			count := rapid.IntRange(1, 99).Draw(t, "count")
			items = append(items, fmt.Sprint(item, count))
			if !strings.Contains(item, "nic") && !strings.Contains(item, "gpux") {
				total += count
			}
		}

		if got := gpusIn(strings.Join(items, ",")); got != total {
			t.Fatalf("%q has %d GPUs, want %d", items, got, total)
		}
	})
}

func TestAMapOfGPUsReadsBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var items []string
		var want []topo.Set
		for _, gpu := range rapid.SliceOfN(rapid.IntRange(0, 63), 1, 8).Draw(t, "gpus") {
			times := rapid.IntRange(1, 3).Draw(t, "times")
			items = append(items, fmt.Sprintf("%d*%d", gpu, times))
			for range times {
				want = append(want, topo.SetOf(gpu))
			}
		}

		got, err := parseGPUBinding("map_gpu:" + strings.Join(items, ","))
		if err != nil || !reflect.DeepEqual(got.Lists, want) {
			t.Fatalf("%q gave %v, %v", items, got.Lists, err)
		}
	})
}

// Placement divides by Count and by the number of Lists.
func FuzzGPURequests(f *testing.F) {
	f.Add("gres/gpu:a100:2,gres/nic", "cpu=4,gres/gpu=1", "gres/gpu:verbose,mask:0x3*2,1")
	f.Add("gpu", "", "gpu:single:2")
	f.Fuzz(func(t *testing.T, perNode, perTask, bind string) {
		got := wishes{perNode: perNode, perTask: perTask, bind: bind}.resources().GPUs
		counted := got.Kind == job.GPUsPerTask || got.Kind == job.TasksPerGPU
		unlisted := got.Kind == job.ListedGPUs && len(got.Lists) == 0
		if counted && got.Count < 1 || unlisted || len(got.Lists) > job.MaxLocalRanks {
			t.Fatalf("got %+v", got)
		}
	})
}
