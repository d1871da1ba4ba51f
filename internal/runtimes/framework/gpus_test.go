package framework

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"tutti/internal/job"
)

func TestRanksShareAGPUOnlyIfThereAreTooFew(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		here := job.NodePlan{Seats: make([]job.Seat, 1+random.IntN(6))}
		for i := range here.Seats {
			here.Seats[i] = job.Seat{Rank: i, GPUs: random.Perm(5)[:1+random.IntN(3)]}
		}
		ranks, gpus := len(here.Seats), len(usersOf(here.Seats))
		group := GroupOf(job.LayoutOf(make([]int, ranks)), here, 0)

		ofTorch, ofJAX, claims := map[int]bool{}, map[int]bool{}, 0
		for local := range ranks {
			env, seen := group.Rank(job.Torch, local, nil)
			distinct := len(slices.Compact(slices.Sorted(slices.Values(seen))))
			if env.Get("LOCAL_RANK") != strconv.Itoa(local) || len(seen) != gpus || distinct != gpus {
				t.Fatalf("in %v, local rank %d has %q and sees %v", here.Seats, local, env, seen)
			}
			ofTorch[seen[local%gpus]] = true

			_, seen = group.Rank(job.JAX, local, nil)
			claims += len(seen)
			for _, gpu := range seen {
				ofJAX[gpu] = true
			}
		}

		_, isShort := FirstShortage(&job.Plan{Nodes: []job.NodePlan{here}})
		if len(ofTorch) != min(ranks, gpus) || len(ofJAX) != min(claims, gpus) || isShort != (gpus < ranks) ||
			claims > max(ranks, gpus) {
			t.Fatalf("in %v, PyTorch uses %v and JAX %v; a shortage: %v", here.Seats, ofTorch, ofJAX, isShort)
		}
	}
}

func TestRanksThatMustShareKeepTheGPUsOfTheirSeats(t *testing.T) {
	here := job.NodePlan{Seats: []job.Seat{{GPUs: []int{0}}, {GPUs: []int{0}}, {GPUs: []int{1}}, {GPUs: []int{1}}}}
	group := GroupOf(job.LayoutOf(make([]int, 4)), here, 0)
	for local, seat := range here.Seats {
		_, seen := group.Rank(job.Torch, local, nil)
		if seen[local%2] != seat.GPUs[0] {
			t.Errorf("local rank %d sees %v", local, seen)
		}
	}
}
