package framework

import (
	"fmt"
	"maps"
	"slices"

	"tutti/internal/job"
	"tutti/internal/job/wording"
)

// usersOf counts the seats that have each GPU.
func usersOf(seats []job.Seat) map[int]int {
	users := map[int]int{}
	for _, seat := range seats {
		for _, gpu := range seat.GPUs {
			users[gpu]++
		}
	}
	return users
}

// ownGPUs gives each seat the GPUs that its rank is to use. If seats overlap, each gets one, and no two get the same
// while another is unused.
func ownGPUs(seats []job.Seat) [][]int {
	users, own := usersOf(seats), make([][]int, len(seats))
	all := slices.Sorted(maps.Keys(users))
	if !slices.ContainsFunc(all, func(gpu int) bool { return users[gpu] > 1 }) {
		for local, seat := range seats {
			own[local] = seat.GPUs
		}
		return own
	}

	taken := map[int]int{}
	leastTaken := func(gpus []int) int {
		return slices.MinFunc(gpus, func(a, b int) int { return taken[a] - taken[b] })
	}
	take := func(local, gpu int) {
		own[local] = []int{gpu}
		taken[gpu]++
	}

	for local, seat := range seats {
		if len(seat.GPUs) > 0 && taken[leastTaken(seat.GPUs)] == 0 {
			take(local, leastTaken(seat.GPUs))
		}
	}
	for local, seat := range seats {
		if own[local] == nil {
			take(local, leastTaken(slices.Concat(seat.GPUs, all)))
		}
	}
	return own
}

// inOrder lists each rank's first GPU in the ranks' order, and then the seats' others. None comes twice, since CUDA
// shows no GPU at all for such a list.
func inOrder(own [][]int, seats []job.Seat) (gpus []int) {
	add := func(some []int) {
		for _, gpu := range some {
			if !slices.Contains(gpus, gpu) {
				gpus = append(gpus, gpu)
			}
		}
	}

	for _, some := range own {
		add(some[:min(1, len(some))])
	}
	for _, seat := range seats {
		add(seat.GPUs)
	}
	return gpus
}

// seenBy has a rank's own GPU at the place of its local rank, or with too few GPUs at that modulo their number.
func (g Group) seenBy(local int) []int {
	if len(g.own[local]) == 0 {
		return g.all
	}

	gpus := slices.Clone(g.all)
	from, to := slices.Index(gpus, g.own[local][0]), local%len(gpus)
	gpus[from], gpus[to] = gpus[to], gpus[from]
	return gpus
}

// Shortage is a node whose seats have some GPUs, but fewer than one for each.
type Shortage struct{ Node, Ranks, GPUs int }

// FirstShortage looks for one in a plan.
func FirstShortage(plan *job.Plan) (shortage Shortage, found bool) {
	for _, node := range plan.Nodes {
		gpus := len(usersOf(node.Seats))
		if gpus > 0 && gpus < len(node.Seats) {
			return Shortage{Node: node.Node, Ranks: len(node.Seats), GPUs: gpus}, true
		}
	}
	return Shortage{}, false
}

// Warning takes the name of the node.
func (s Shortage) Warning(kind job.Framework, host string) string {
	text := fmt.Sprintf("%d ranks share %s on %s", s.Ranks, wording.Count(s.GPUs, "GPU"), host)
	if kind == job.Torch {
		text += ", so a rank's own is LOCAL_RANK % torch.cuda.device_count()"
	}
	return text + " (--oversubscribe hides this)"
}
