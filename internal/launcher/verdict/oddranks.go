package verdict

import (
	"fmt"
	"maps"
	"slices"

	"tutti/internal/job"
	"tutti/internal/job/hostlist"
	"tutti/internal/job/ranklist"
)

// oddWithHosts returns a way to name ranks that adds the hosts of up to half of a job, if the launch has several.
func (s Snapshot) oddWithHosts() func(job.ID, []int) string {
	if len(s.hostsInUse()) < 2 {
		return ranklist.RankList
	}

	nodeOf, sizes := map[job.Proc]int{}, map[job.ID]int{}
	for r := range s.Ranks {
		nodeOf[r.Proc] = r.Node
		sizes[r.Proc.Job]++
	}
	return func(id job.ID, ranks []int) string {
		if len(ranks) > max(1, sizes[id]/2) {
			return ranklist.RankList(id, ranks)
		}
		nodes := map[int]bool{}
		for _, rank := range ranks {
			nodes[nodeOf[job.Proc{Job: id, Rank: rank}]] = true
		}
		return s.onHosts(ranklist.RankList(id, ranks), nodes)
	}
}

func (s Snapshot) onHosts(ranks string, nodes map[int]bool) string {
	var hosts []string
	for _, node := range slices.Sorted(maps.Keys(nodes)) {
		hosts = append(hosts, s.Hosts[node])
	}
	return fmt.Sprintf("%s on %.100s", ranks, hostlist.Fold(hosts))
}
