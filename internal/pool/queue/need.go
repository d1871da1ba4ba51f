package queue

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sort"
	"strings"

	"tutti/internal/job"
	"tutti/internal/job/leasing"
	"tutti/internal/job/topo"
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

// request is a demand as the pool means to meet it.
type request struct {
	needs []need
	// avoided holds the nodes that it waits to keep off.
	avoided topo.Set
}

func (r request) scope() scope { return scope{avoided: r.avoided} }

// holds is how many of its ranks fit in a stock.
func (n need) holds(free stock) int {
	ranks := free.cores / n.Cores
	if n.GPUs > 0 {
		ranks = min(ranks, free.gpus/n.GPUs)
	}
	if n.Memory > 0 {
		ranks = min(ranks, int(free.memory/n.Memory))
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
			n.Ranks = s.fill(n)
		}
		needs = append(needs, n)
	}
	return needs, nil
}

// fill counts the ranks of a need that has no count. Unless it says where they go, it does without the nodes that are
// set aside.
func (s *Scheduler) fill(n need) int {
	if n.hosts == nil && !n.AllNodes {
		if ranks := s.idle.capacity(n, s.inService()); ranks > 0 {
			return ranks
		}
	}
	return s.idle.capacity(n, scope{})
}

func (s *Scheduler) inService() scope { return scope{avoided: topo.SetOf(s.aside...)} }

// settle returns a request that fits an idle pool.
func (s *Scheduler) settle(demand leasing.Demand) (request, error) {
	needs, err := s.resolve(demand)
	if err != nil {
		return request{}, err
	}

	r := request{needs: needs}
	fits := s.idle.fits(r)
	if !fits && demand.Shrinks && s.idle.hasMemoryFor(needs, scope{}) {
		r.needs = s.everything(needs)
		fits = s.idle.fits(r)
	}
	if !fits {
		return request{}, s.neverFits(demand, needs)
	}
	return s.refine(s.idle, r, demand), nil
}

// refine meets the wishes of a request that fits, as far as there is room. Each gives way to those before it.
func (s *Scheduler) refine(v *inventory, r request, demand leasing.Demand) request {
	r = v.keepOff(r, s.aside)
	r = v.withCoresForThreads(r)
	return v.keepOff(r, s.nodesCalled(demand.Avoid))
}

// withCoresForThreads gives each rank of a request that fits a core for each thread, or as many as there is room for.
func (v *inventory) withCoresForThreads(r request) request {
	most := 0
	for _, n := range r.needs {
		if n.Threads > n.Cores {
			most = max(most, n.Threads)
		}
	}
	if most == 0 {
		return r
	}

	upTo := func(cores int) request {
		needs := slices.Clone(r.needs)
		for i, n := range needs {
			needs[i].Cores = max(n.Cores, min(n.Threads, cores))
		}
		return request{needs, r.avoided}
	}
	if all := upTo(most); v.fits(all) {
		return all
	}
	return upTo(sort.Search(most-1, func(cores int) bool { return !v.fits(upTo(cores + 1)) }))
}

func (s *Scheduler) neverFits(demand leasing.Demand, needs []need) *job.Failure {
	const form = "%s can never fit in the pool, which has %s"
	has := s.idle.describe()
	if asksForMemory(demand) {
		has += ", and " + s.idle.describeMemory()
	}
	failure := job.Errorf(form, describe(s.withDefaults(demand)), has)
	failure.Cause = job.CauseNoSlots

	switch {
	case s.idle.cores == 0:
		return failure.Advise("all its nodes are lost; start another pool")
	case !s.idle.hasMemoryFor(needs, scope{}):
		return failure.Advise("ask for fewer ranks or a lower --mem-per-rank, or give the pool more memory")
	case s.defaults().GPUs.OwnGPUs() > 0:
		return failure.Advise("ask for less, or add --oversubscribe; with --gpu-bind none, a job needs no GPU")
	}
	return failure.Advise("ask for less, or add --oversubscribe")
}

func asksForMemory(demand leasing.Demand) bool {
	return slices.ContainsFunc(demand.Needs, func(n leasing.Need) bool { return n.Memory > 0 })
}

// everything asks for all of each node that some needs could use. It does without those that are set aside if the
// ranks can be anywhere.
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

	isTied := func(n need) bool { return n.hosts != nil || n.AllNodes || n.PerNode+n.PerObject+n.GPUs > 0 }
	all.AllNodes = slices.ContainsFunc(needs, isTied) || !s.idle.hasMemoryFor(needs, s.inService())
	all.Ranks = s.fill(all)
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
		var further []string
		if n.GPUs > 0 {
			further = append(further, wording.Count(n.GPUs, "GPU"))
		}
		if n.Memory > 0 {
			further = append(further, wording.Size(n.Memory))
		}
		if len(further) > 0 {
			text += " with " + strings.Join(further, " and ")
		}
		if len(further) > 0 && n.Ranks != 1 {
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
