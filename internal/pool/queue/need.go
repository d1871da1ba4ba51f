package queue

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"tutti/internal/job"
	"tutti/internal/job/leasing"
	"tutti/internal/job/wording"
)

// need is a job.Need whose hosts have been found.
type need struct {
	leasing.Need
	hosts []host
	// seesSpareGPUs means that if it asks for none, its ranks see those that are free.
	seesSpareGPUs bool
}

type host struct{ node, most int }

// holds is how many of its ranks fit in some cores and GPUs.
func (n need) holds(free stock) int {
	ranks := free.cores / n.Cores
	if n.GPUs > 0 {
		ranks = min(ranks, free.gpus/n.GPUs)
	}
	return ranks
}

// pattern is how many ranks each node but the last must get, or 0.
func (n need) pattern(s *shape) int {
	return cmp.Or(n.PerNode, n.PerObject*s.objects[n.Level])
}

// defaults are the allocation's, as far as a pool can keep to them: it leases whole GPUs, or none.
func (s *Scheduler) defaults() job.Defaults {
	defaults, asked := job.Defaults{Memory: s.Defaults.Memory}, s.Defaults.GPUs
	switch own := asked.OwnGPUs(); {
	case own == 0 || !s.hasGPUs:
	case asked.Kind == 0: // each rank is to see all of its job's
		defaults.GPUs.Pool.PerRank = own
	default:
		defaults.GPUs = job.GPUBinding{Kind: job.GPUsPerTask, Count: own}
	}
	return defaults
}

// withDefaults gives the allocation's GPUs for each task to ranks that say nothing of GPUs.
func (s *Scheduler) withDefaults(demand leasing.Demand) leasing.Demand {
	demand.Needs = slices.Clone(demand.Needs)
	for i, n := range demand.Needs {
		if n.GPUs == 0 && !n.AllGPUs {
			demand.Needs[i].GPUs = s.defaults().GPUs.OwnGPUs()
		}
	}
	return demand
}

func (s *Scheduler) resolve(demand leasing.Demand) ([]need, error) {
	var needs []need
	for _, asked := range s.withDefaults(demand).Needs {
		n := need{Need: asked, seesSpareGPUs: !s.OnlyLeasedGPUs}
		n.Cores = max(n.Cores, 1)
		seen := map[int]bool{}
		for _, named := range asked.Hosts {
			node, err := s.names.Find(named.Name)
			if err != nil {
				return nil, err
			}
			if !seen[node] {
				n.hosts = append(n.hosts, host{node, cmp.Or(named.Slots, math.MaxInt)})
			}
			seen[node] = true
		}
		if n.Ranks == 0 {
			n.Ranks = s.idle.capacity(n)
		}
		needs = append(needs, n)
	}
	return needs, nil
}

// settle returns needs that fit an idle pool.
func (s *Scheduler) settle(demand leasing.Demand) ([]need, error) {
	needs, err := s.resolve(demand)
	if err != nil || s.fitsWhenIdle(needs) {
		return needs, err
	}
	if demand.Shrinks {
		needs = s.everything(needs)
		if s.fitsWhenIdle(needs) {
			return needs, nil
		}
	}

	const form = "%s can never fit in the pool, which has %s"
	failure := job.Errorf(form, describe(s.withDefaults(demand)), s.idle.describe())
	failure.Cause = job.CauseNoSlots
	if s.idle.cores == 0 {
		return nil, failure.Advise("all its nodes are lost; start another pool")
	}
	if s.defaults().GPUs.OwnGPUs() > 0 {
		return nil, failure.Advise("ask for less, or add --oversubscribe; with --gpu-bind none, a job needs no GPU")
	}
	return nil, failure.Advise("ask for less, or add --oversubscribe")
}

func (s *Scheduler) fitsWhenIdle(needs []need) bool {
	parts := s.idle.take(needs, nil)
	s.idle.giveBack(parts)
	return parts != nil
}

// everything asks for all of each node that some needs could use.
func (s *Scheduler) everything(needs []need) []need {
	all := need{Need: leasing.Need{Cores: 1, Whole: true}}
	seen := map[int]bool{}
	for _, n := range needs {
		if n.hosts == nil {
			all.hosts = nil
			break
		}
		for _, h := range n.hosts {
			if !seen[h.node] {
				all.hosts = append(all.hosts, host{h.node, math.MaxInt})
			}
			seen[h.node] = true
		}
	}
	all.Ranks = s.idle.capacity(all)
	return []need{all}
}

func describe(demand leasing.Demand) string {
	var parts []string
	for _, n := range demand.Needs {
		text := "ranks"
		if n.Ranks > 0 {
			text = wording.Count(n.Ranks, "rank")
		}
		if n.Cores > 1 {
			text += " of " + wording.Count(n.Cores, "core")
		}
		if n.GPUs > 0 {
			text += " with " + wording.Count(n.GPUs, "GPU")
		}
		if n.GPUs > 0 && n.Ranks != 1 {
			text += " each"
		}
		if n.PerNode > 0 {
			text += fmt.Sprintf(", %d on each node,", n.PerNode)
		}
		if len(n.Hosts) > 0 {
			text += " on " + wording.Count(len(n.Hosts), "named host")
		}
		parts = append(parts, text)
	}
	return strings.Join(parts, " and ")
}
