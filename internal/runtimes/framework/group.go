package framework

import (
	"strconv"
	"strings"

	"tutti/internal/job"
	"tutti/internal/job/topo"
)

// Group is one node's part of a job.
type Group struct {
	Seats []job.Seat
	// Index counts the nodes before it, in the order of their first ranks, and Count all of them.
	Index, Count   int
	Size, Restarts int

	// own holds each local rank's GPUs, and all is what a rank of PyTorch sees.
	own [][]int
	all []int
}

// GroupOf describes a node.
func GroupOf(layout job.Layout, here job.NodePlan, restarts int) Group {
	g := Group{Seats: here.Seats, Size: layout.Size(), Restarts: restarts}
	seen := map[int]bool{}
	for _, block := range layout {
		for node := block.Node; node < block.Node+block.Nodes; node++ {
			if node == here.Node && !seen[node] {
				g.Index = len(seen)
			}
			seen[node] = true
		}
	}
	g.Count = len(seen)

	g.own = ownGPUs(here.Seats)
	g.all = inOrder(g.own, here.Seats)
	return g
}

// Rank gives a local rank's variables, and the positions of the GPUs that it is to see.
func (g Group) Rank(kind job.Framework, local int, user job.Env) (env job.Env, gpus []int) {
	seat := g.Seats[local]
	set := func(value int, names ...string) {
		for _, name := range names {
			env = append(env, name+"="+strconv.Itoa(value))
		}
	}

	if kind == job.JAX {
		set(seat.Rank, "OMPI_COMM_WORLD_RANK")
		set(g.Size, "OMPI_COMM_WORLD_SIZE")
		set(local, "OMPI_COMM_WORLD_LOCAL_RANK")
		return append(env, ownDevices(len(g.own[local])).Without(user.Has)...), g.own[local]
	}

	set(seat.Rank, "RANK", "ROLE_RANK")
	set(g.Size, "WORLD_SIZE", "ROLE_WORLD_SIZE")
	set(local, "LOCAL_RANK")
	set(len(g.Seats), "LOCAL_WORLD_SIZE")
	set(g.Index, "GROUP_RANK")
	set(g.Count, "GROUP_WORLD_SIZE")
	set(g.Restarts, "TORCHELASTIC_RESTART_COUNT")
	if len(g.Seats) > 1 && !user.Has("OMP_NUM_THREADS") {
		set(threadsOf(seat.CPUs, seat.Bound), "OMP_NUM_THREADS")
	}
	return env, g.seenBy(local)
}

// ownDevices keeps JAX from picking by the local rank among the few that a rank sees.
func ownDevices(count int) job.Env {
	if count == 0 {
		return nil
	}
	numbers := make([]string, count)
	for i := range numbers {
		numbers[i] = strconv.Itoa(i)
	}
	return job.Env{"JAX_LOCAL_DEVICE_IDS=" + strings.Join(numbers, ",")}
}

// threadsOf is 1, as under torchrun, for a rank that has no CPUs of its own.
func threadsOf(cpus topo.Set, bound bool) int {
	if !bound {
		return 1
	}
	return max(cpus.Len(), 1)
}
