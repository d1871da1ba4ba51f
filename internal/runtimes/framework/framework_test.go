package framework

import (
	"net/netip"
	"slices"
	"testing"

	"tutti/internal/job"
)

func at(addresses ...string) (s Site) {
	for _, address := range addresses {
		s.Addresses = append(s.Addresses, netip.MustParsePrefix(address))
	}
	return s
}

func TestTheAddressIsOneThatAllNodesReach(t *testing.T) {
	first := at("127.0.0.1/8", "172.17.0.1/16", "192.168.0.1/24", "10.0.0.1/16")
	near := at("127.0.0.1/8", "172.17.0.1/16", "192.168.0.2/24", "10.0.0.2/16")
	for want, others := range map[string][]Site{
		"127.0.0.1": nil, "192.168.0.1": {near}, "10.0.0.1": {near, at("10.0.9.9/16")}, "n1": {near, at("10.1.0.2/16")},
	} {
		if got := Address("n1", first, others); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestLocalRankIsThePlaceOfARanksFirstGPU(t *testing.T) {
	here := job.NodePlan{Node: 0, Seats: []job.Seat{{Rank: 1, GPUs: []int{2, 3}}, {Rank: 3, GPUs: []int{0, 1}}, {Rank: 4, GPUs: []int{2}}}}
	group := GroupOf(job.LayoutOf([]int{5, 0, 5, 0, 0}), here, 2)
	for local, want := range []string{"0", "1", "0"} {
		env, gpus := group.Rank(job.Torch, local, nil)
		if env.Get("LOCAL_RANK") != want || !slices.Equal(gpus, []int{2, 0, 3, 1}) {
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
