package framework

import (
	"slices"
	"testing"

	"tutti/internal/job"
)

func TestLocalRankIsThePlaceOfARanksFirstGPU(t *testing.T) {
	here := job.NodePlan{Node: 0, Seats: []job.Seat{{Rank: 1, GPUs: []int{2, 3}}, {Rank: 3, GPUs: []int{0, 1}}, {Rank: 4, GPUs: []int{4}}}}
	group := GroupOf(job.LayoutOf([]int{5, 0, 5, 0, 0}), here, 2)
	for local, want := range []string{"0", "1", "2"} {
		env, gpus := group.Rank(job.Torch, local, nil)
		if env.Get("LOCAL_RANK") != want || !slices.Equal(gpus, []int{2, 0, 4, 3, 1}) {
			t.Errorf("got %q and %v", env, gpus)
		}
		if env.Get("GROUP_RANK") != "1" || env.Get("GROUP_WORLD_SIZE") != "2" || env.Get("TORCHELASTIC_RESTART_COUNT") != "2" {
			t.Errorf("got %q", env)
		}
	}

	env, gpus := group.Rank(job.JAX, 1, nil)
	if env.Get("JAX_LOCAL_DEVICE_IDS") != "0,1" || env.Get("OMPI_COMM_WORLD_RANK") != "3" || !slices.Equal(gpus, []int{0, 1}) {
		t.Errorf("got %q and %v", env, gpus)
	}
}
