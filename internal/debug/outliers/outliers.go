// Package outliers reduces the ranks of a launch or a pool to the few that a screen can show, the unusual ones first.
//
// It is a pure core.
package outliers

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"tutti/internal/debug/diagnosis"
	"tutti/internal/debug/profile"
	"tutti/internal/job"
)

// entry is a rank that has not ended.
type entry struct {
	diagnosis.RankLoad
	degrees [len(rules)]float64
	// alike counts the ranks of which its Note is true, and degree says how true it is of this one.
	alike  int
	degree float64
}

// OfLaunch takes ranks in the order of their jobs.
func OfLaunch(ranks []diagnosis.RankOverview) *diagnosis.Load { return reduce(entriesOf("", ranks)) }

// OfPool compares each rank only with those of its own job. A script that has launches stands back for them.
func OfPool(jobs []diagnosis.PoolJob) *diagnosis.Load {
	var entries []entry
	for _, j := range jobs {
		if len(j.Launches) == 0 {
			entries = append(entries, entriesOf(j.ID, j.Ranks)...)
		}
		for _, launch := range j.Launches {
			entries = append(entries, entriesOf(j.ID, launch.Ranks)...)
		}
	}
	return reduce(entries)
}

func entriesOf(launch string, ranks []diagnosis.RankOverview) (entries []entry) {
	ranks = slices.DeleteFunc(slices.Clone(ranks), func(r diagnosis.RankOverview) bool { return r.State == "ended" })
	for len(ranks) > 0 {
		size := slices.IndexFunc(ranks, func(r diagnosis.RankOverview) bool { return r.Job != ranks[0].Job })
		if size < 0 {
			size = len(ranks)
		}

		name, usual := jobName(launch, ranks[0].Job), normOf(ranks[:size])
		for _, r := range ranks[:size] {
			entries = append(entries, entryOf(name, r, usual))
		}
		ranks = ranks[size:]
	}
	return entries
}

func jobName(launch string, id job.ID) string {
	switch {
	case id <= job.First:
		return launch
	case launch == "":
		return strconv.Itoa(int(id))
	}
	return fmt.Sprintf("%s/%d", launch, id)
}

func entryOf(name string, r diagnosis.RankOverview, usual norm) entry {
	e := entry{RankLoad: diagnosis.RankLoad{Job: name, Rank: r.Rank, PID: r.PID, Host: r.Host, Live: r.Live}}
	for i, rule := range rules {
		e.degrees[i] = rule.degree(r, usual)
	}
	return e
}

func reduce(entries []entry) *diagnosis.Load {
	load := &diagnosis.Load{Notes: giveNotes(entries), Total: sum("", entries)}
	load.Nodes = nodesOf(entries)
	load.NodeCount = len(load.Nodes)
	load.Nodes = load.Nodes[:min(len(load.Nodes), diagnosis.MaxLoadNodes)]

	slices.SortStableFunc(entries, oddestFirst)
	for _, e := range entries[:min(len(entries), diagnosis.MaxLoadRanks)] {
		load.Ranks = append(load.Ranks, e.RankLoad)
	}
	return load
}

// giveNotes gives each rank the rarest note that is true of it, so that what all ranks have hides no outlier.
func giveNotes(entries []entry) (notes []diagnosis.NoteCount) {
	var counts [len(rules)]int
	for _, e := range entries {
		for i, degree := range e.degrees {
			if degree >= 1 {
				counts[i]++
			}
		}
	}

	for at := range entries {
		e := &entries[at]
		e.alike = math.MaxInt
		for i, degree := range e.degrees {
			if degree >= 1 && counts[i] < e.alike {
				e.Note, e.alike, e.degree = rules[i].note, counts[i], degree
			}
		}
	}

	for i, count := range counts {
		if count > 0 {
			notes = append(notes, diagnosis.NoteCount{Note: rules[i].note, Ranks: count})
		}
	}
	slices.SortStableFunc(notes, func(a, b diagnosis.NoteCount) int { return a.Ranks - b.Ranks })
	return notes
}

// oddestFirst finds all ranks without a note equal, so that they keep their places from one screen to the next.
func oddestFirst(a, b entry) int {
	return cmp.Or(cmp.Compare(a.alike, b.alike), cmp.Compare(a.Note, b.Note), cmp.Compare(b.degree, a.degree))
}

// nodesOf orders them by their oddest ranks.
func nodesOf(entries []entry) (nodes []diagnosis.NodeLoad) {
	var oddest []entry
	byHost := map[string][]entry{}
	for _, e := range entries {
		if byHost[e.Host] == nil {
			oddest = append(oddest, e)
		}
		byHost[e.Host] = append(byHost[e.Host], e)
	}
	for i, first := range oddest {
		oddest[i] = slices.MinFunc(byHost[first.Host], oddestFirst)
	}

	slices.SortStableFunc(oddest, oddestFirst)
	for _, e := range oddest {
		nodes = append(nodes, sum(e.Host, byHost[e.Host]))
	}
	return nodes
}

func sum(host string, entries []entry) diagnosis.NodeLoad {
	node := diagnosis.NodeLoad{Host: host, Ranks: len(entries)}
	var total profile.Live
	var measured, sampled, inMPI float64
	for _, e := range entries {
		if e.Note != "" {
			node.Outliers++
		}
		if e.Live == nil {
			continue
		}

		measured++
		total.CPUPercent += e.Live.CPUPercent
		total.DelayPercent += e.Live.DelayPercent
		total.RSS += e.Live.RSS
		total.RSSTrend += e.Live.RSSTrend
		total.Threads += e.Live.Threads
		total.BusyThreads += e.Live.BusyThreads
		if e.Live.MPIShare != nil {
			sampled++
			inMPI += *e.Live.MPIShare
		}
	}

	if sampled > 0 {
		total.MPIShare = new(inMPI / sampled)
	}
	if measured > 0 {
		total.CPUPercent /= measured
		total.DelayPercent /= measured
		node.Live = &total
	}
	return node
}
