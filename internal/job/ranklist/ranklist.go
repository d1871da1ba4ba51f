// Package ranklist names many ranks in few words.
package ranklist

import (
	"fmt"
	"slices"
	"strings"

	"tutti/internal/job"
	"tutti/internal/job/topo"
)

// Groups folds ranks of which the same is said into ranges. Ranks must be added in rising order.
type Groups struct {
	order []groupKey
	ranks map[groupKey][]int
}

type groupKey struct {
	text string
	job  job.ID
}

// Add says something of a rank.
func (g *Groups) Add(text string, proc job.Proc) {
	key := groupKey{text, proc.Job}
	if g.ranks == nil {
		g.ranks = map[groupKey][]int{}
	}
	if g.ranks[key] == nil {
		g.order = append(g.order, key)
	}
	g.ranks[key] = append(g.ranks[key], proc.Rank)
}

// Lines gives "ranks 0-62: text" for each thing said, in the order of their first ranks.
func (g *Groups) Lines() []string { return g.LinesWith(RankList) }

// LinesWith is Lines with another way to name the ranks.
func (g *Groups) LinesWith(name func(id job.ID, ranks []int) string) []string {
	var lines []string
	for _, key := range g.order {
		lines = append(lines, name(key.job, g.ranks[key])+": "+key.text)
	}
	return lines
}

// RankList names rising ranks of one job, as in "ranks 0-3,8". A very long list is cut short.
func RankList(id job.ID, ranks []int) string {
	const maxLength = 200
	if len(ranks) == 1 {
		return job.Proc{Job: id, Rank: ranks[0]}.String()
	}
	list := topo.Ranges(slices.Values(ranks))
	if len(list) > maxLength {
		list = fmt.Sprintf("%s,... (%d in all)", list[:strings.LastIndex(list[:maxLength], ",")], len(ranks))
	}
	if id > job.First {
		return fmt.Sprintf("ranks %s of spawned job %d", list, id)
	}
	return "ranks " + list
}
