package verdict

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"tutti/internal/control"
	"tutti/internal/hostlist"
	"tutti/internal/job"
	"tutti/internal/wire"
)

// Snapshot is a launch at one moment.
type Snapshot struct {
	Program string
	Age     time.Duration
	Hosts   []string
	// Awaited lists the hosts that are not ready.
	Awaited []string
	Ranks   iter.Seq[control.RankState]
	// Answers holds, by node, what the agents have found.
	Answers map[int]*wire.Findings
	// Running tells the jobs that still have ranks, and Over counts the spawned ones that have none.
	Running func(job.ID) bool
	Over    int
}

// Status is the answer to tutti status.
func (s Snapshot) Status() string {
	heading := fmt.Sprintf("%s on %.100s, for %v\n", job.Show(s.Program), hostlist.Fold(s.Hosts),
		s.Age.Round(time.Second))
	return heading + s.whereabouts()
}

// AtTimeLimit is shown before the ranks are stopped.
func (s Snapshot) AtTimeLimit() string { return "at the time limit:\n" + s.whereabouts() }

// Stall says what a start-up that makes no progress is waiting for, or "".
func (s Snapshot) Stall() string {
	if len(s.Awaited) > 0 {
		return "still " + s.awaitedNodes()
	}

	waiting := map[job.ID]bool{}
	for r := range s.Ranks {
		if r.Joined && !r.Finalized && !r.Ended {
			waiting[r.Proc.Job] = true
		}
	}
	late := s.rankList(func(r control.RankState) bool { return waiting[r.Proc.Job] && !r.Joined && !r.Ended })
	if late == "" {
		return ""
	}
	return "still waiting for " + late + " to call MPI_Init; `tutti status --stacks` shows more"
}

// Progress is the line that a terminal shows while nodes start.
func Progress(ready, all int) string {
	return fmt.Sprintf("tutti: %d of %d nodes are ready", ready, all)
}

func (s Snapshot) awaitedNodes() string {
	return fmt.Sprintf("waiting for %.200s to start", hostlist.Fold(s.Awaited))
}

// whereabouts says where the ranks are, in ranges, and then gives any stacks.
func (s Snapshot) whereabouts() string {
	if len(s.Awaited) > 0 {
		return indent(s.awaitedNodes())
	}
	seen := map[job.Proc]wire.RankFindings{}
	for _, answer := range s.Answers {
		for _, rank := range answer.Ranks {
			seen[rank.Proc] = rank
		}
	}
	late := s.lateRanks(seen)

	var places, stacks job.Groups
	for r := range s.Ranks {
		if r.Proc.Job > job.First && !s.Running(r.Proc.Job) {
			continue
		}
		places.Add(placeOf(r, seen[r.Proc], s.Answers[r.Node] != nil, late), r.Proc)
		if stack := seen[r.Proc].Stack; stack != "" {
			stacks.Add(stack, r.Proc)
		}
	}

	text := indent(places.Lines()...)
	if s.Over > 0 {
		text += indent(job.Count(s.Over, "spawned job") + " ended before")
	}
	if lines := stacks.Lines(); len(lines) > 0 {
		text += "stacks:\n" + indent(lines...)
	}
	return text
}

// lateRanks names those for which some fence waits.
func (s Snapshot) lateRanks(seen map[job.Proc]wire.RankFindings) string {
	members := map[job.Proc]bool{}
	for _, answer := range s.Answers {
		for _, member := range answer.Members {
			members[member] = true
		}
	}
	isLate := func(r control.RankState) bool {
		return !seen[r.Proc].InFence && (members[r.Proc] || members[job.Proc{Job: r.Proc.Job, Rank: job.AllRanks}])
	}

	// libpmix tells only when all of a node's ranks are in a fence,
	// so those that have not joined are the surer culprits.
	unjoined := s.rankList(func(r control.RankState) bool { return isLate(r) && !r.Joined })
	if unjoined != "" {
		return unjoined
	}
	return s.rankList(isLate)
}

func placeOf(r control.RankState, seen wire.RankFindings, answered bool, late string) string {
	switch {
	case r.Ended:
		return "ended, " + end(r)
	case !answered:
		return "on a node that does not answer"
	case r.PID == 0:
		return "not yet started"
	case r.Finalized:
		return "finalised"
	case !r.Joined:
		return "started, no MPI_Init so far"
	case seen.InFence && late != "" && !seen.Met:
		return "in MPI_Init, in a fence that waits for " + late
	case seen.InFence && late != "":
		return "in a fence that waits for " + late
	case !seen.Met:
		return "in MPI_Init"
	}
	return "running"
}

// rankList names the chosen ranks of the first job that has any, with their hosts.
func (s Snapshot) rankList(chosen func(control.RankState) bool) string {
	var id job.ID
	var ranks []int
	nodes := map[int]bool{}
	for r := range s.Ranks {
		if (id == 0 || id == r.Proc.Job) && chosen(r) {
			id = r.Proc.Job
			ranks = append(ranks, r.Proc.Rank)
			nodes[r.Node] = true
		}
	}
	if id == 0 {
		return ""
	}

	var hosts []string
	for _, node := range slices.Sorted(maps.Keys(nodes)) {
		hosts = append(hosts, s.Hosts[node])
	}
	return fmt.Sprintf("%s on %.100s", job.RankList(id, ranks), hostlist.Fold(hosts))
}
