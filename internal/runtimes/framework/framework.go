// Package framework holds what the processes of PyTorch and JAX need to find each other. It does no I/O.
//
// It is a pure core.
package framework

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"tutti/internal/job"
	"tutti/internal/job/topo"
)

// Site is where a node could host the meeting.
type Site struct {
	// Port is kept free for it.
	Port uint16
	// Addresses are those that the user allows, with their networks.
	Addresses []netip.Prefix
}

// Address picks one of rank 0's node that the others reach: the first in a network that they are all in. One that
// another node has too, as with docker0, is no use. Failing that, the node goes by its name.
func Address(name string, first Site, others []Site) string {
	if len(others) == 0 {
		return "127.0.0.1"
	}
	for _, own := range first.Addresses {
		apart := func(other Site) bool {
			near := func(theirs netip.Prefix) bool { return own.Contains(theirs.Addr()) }
			return !slices.ContainsFunc(other.Addresses, near) || slices.Contains(other.Addresses, own)
		}
		if own.Addr().IsGlobalUnicast() && !slices.ContainsFunc(others, apart) {
			return own.Addr().String()
		}
	}
	return name
}

// Meeting gives the variables that are the same for all ranks, less those that the user has set. series names the
// attempts of a launch that may be restarted.
func Meeting(settings job.Settings, series, address string, port uint16, user job.Env) job.Env {
	number := strconv.Itoa(int(port))
	switch settings.Framework {
	case job.Torch:
		chosen := job.Env{"MASTER_ADDR=" + address, "MASTER_PORT=" + number, "TORCH_NCCL_ASYNC_ERROR_HANDLING=1"}
		return append(chosen.Without(user.Has),
			"ROLE_NAME=default", "TORCHELASTIC_USE_AGENT_STORE=False",
			"TORCHELASTIC_MAX_RESTARTS="+strconv.Itoa(settings.MaxRestarts),
			"TORCHELASTIC_RUN_ID="+cmp.Or(series, "none"))
	case job.JAX:
		// JAX has no variables of its own for a rank and a size. It reads Open MPI's if this one of version 4 is there.
		if strings.Contains(address, ":") {
			address = "[" + address + "]"
		}
		endpoint := address + ":" + number
		chosen := job.Env{"JAX_COORDINATOR_ADDRESS=" + endpoint}
		return append(chosen.Without(user.Has), "OMPI_MCA_orte_hnp_uri=0.0;tcp://"+endpoint)
	}
	return nil
}

// Variables lists those that a framework's ranks may get from the user in the place of tutti.
func Variables(kind job.Framework) []string {
	switch kind {
	case job.Torch:
		return strings.Fields(`MASTER_ADDR MASTER_PORT TORCH_NCCL_ASYNC_ERROR_HANDLING OMP_NUM_THREADS
			RANK WORLD_SIZE LOCAL_RANK LOCAL_WORLD_SIZE GROUP_RANK GROUP_WORLD_SIZE ROLE_RANK ROLE_WORLD_SIZE`)
	case job.JAX:
		return []string{"JAX_COORDINATOR_ADDRESS", "JAX_LOCAL_DEVICE_IDS"}
	}
	return nil
}

// Group is one node's part of a job.
type Group struct {
	Seats []job.Seat
	// Index counts the nodes before it, in the order of their first ranks, and Count all of them.
	Index, Count   int
	Size, Restarts int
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
		return append(env, ownDevices(len(seat.GPUs)).Without(user.Has)...), seat.GPUs
	}

	gpus, index := g.allGPUs(), local
	if len(seat.GPUs) > 0 {
		index = slices.Index(gpus, seat.GPUs[0])
	}
	set(seat.Rank, "RANK", "ROLE_RANK")
	set(g.Size, "WORLD_SIZE", "ROLE_WORLD_SIZE")
	set(index, "LOCAL_RANK")
	set(len(g.Seats), "LOCAL_WORLD_SIZE")
	set(g.Index, "GROUP_RANK")
	set(g.Count, "GROUP_WORLD_SIZE")
	set(g.Restarts, "TORCHELASTIC_RESTART_COUNT")
	if len(g.Seats) > 1 && !user.Has("OMP_NUM_THREADS") {
		set(threadsOf(seat.CPUs, seat.Bound), "OMP_NUM_THREADS")
	}
	return env, gpus
}

// allGPUs lists each rank's first GPU in the ranks' order, and then their others. A program picks its own by
// LOCAL_RANK.
func (g Group) allGPUs() (gpus []int) {
	var firsts, others []int
	for _, seat := range g.Seats {
		split := min(1, len(seat.GPUs))
		firsts, others = append(firsts, seat.GPUs[:split]...), append(others, seat.GPUs[split:]...)
	}
	for _, gpu := range append(firsts, others...) {
		if !slices.Contains(gpus, gpu) {
			gpus = append(gpus, gpu)
		}
	}
	return gpus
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
