package verdict

import (
	"fmt"
	"iter"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"tutti/internal/debug/diagnosis"
	"tutti/internal/debug/outliers"
	"tutti/internal/job"
	"tutti/internal/job/hostlist"
	"tutti/internal/job/ranklist"
	"tutti/internal/job/wording"
	"tutti/internal/launcher/control"
	"tutti/internal/tree/wire"
)

// Snapshot is a launch at one moment.
type Snapshot struct {
	Origin  diagnosis.Origin
	Command []string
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
	// MeetsUnseen is set for ranks that meet without tutti, as those of a framework and of Cray MPICH do.
	MeetsUnseen bool
}

// Overview is the answer to tutti status.
func (s Snapshot) Overview(question diagnosis.Question) *diagnosis.Overview {
	const form = "job %s: %.200s on %.100s, for %v (%v)\n"
	heading := fmt.Sprintf(form, s.Origin.Name(), wording.CommandLine(s.Command), hostlist.Fold(s.hostsInUse()),
		s.Age.Round(time.Second), s.Origin)
	overview := diagnosis.NewOverview(s.Origin, "running", heading+s.whereabouts())
	overview.Command, overview.Seconds = s.Command, s.Age.Round(time.Millisecond).Seconds()
	if question.Ranks {
		overview.Ranks = slices.AppendSeq(overview.Ranks, s.rankOverviews())
	}
	if question.WantsLoad() {
		overview.Load = outliers.OfLaunch(slices.Collect(s.rankOverviews()))
	}
	return overview
}

// AtTimeLimit is shown before the ranks are stopped.
func (s Snapshot) AtTimeLimit() string { return "at the time limit:\n" + s.whereabouts() }

// WhenIdle is AtTimeLimit for --idle-timeout.
func (s Snapshot) WhenIdle() string {
	return "at the limit of time without output:\n" + s.whereabouts()
}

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

// hostsInUse gives all of them while some are awaited, or no rank has been placed.
func (s Snapshot) hostsInUse() []string {
	used := make([]bool, len(s.Hosts))
	for r := range s.Ranks {
		used[r.Node] = true
	}
	if len(s.Awaited) > 0 || !slices.Contains(used, true) {
		return s.Hosts
	}

	var hosts []string
	for node, host := range s.Hosts {
		if used[node] {
			hosts = append(hosts, host)
		}
	}
	return hosts
}

// whereabouts says where the ranks are, in ranges, and then gives any stacks.
func (s Snapshot) whereabouts() string {
	if len(s.Awaited) > 0 {
		return indent(s.awaitedNodes())
	}

	var places, stacks, others ranklist.Groups
	states := map[string]bool{}
	for r := range s.rankOverviews() {
		proc := job.Proc{Job: r.Job, Rank: r.Rank}
		places.Add(r.Detail, proc)
		states[r.State] = true
		if len(r.Stack) > 0 {
			stacks.Add(strings.Join(r.Stack, arrow), proc)
		}
		for _, threads := range r.Threads {
			others.Add(describeThreads(threads), proc)
		}
	}

	text := indent(places.Lines()...)
	if s.Over > 0 {
		text += indent(wording.Count(s.Over, "spawned job") + " ended before")
	}
	if states["finalizing"] && states["running"] && s.isBarePython() {
		text += indent("a rank that raises an exception waits in MPI_Finalize; `python -m mpi4py` ends the job instead")
	}

	name := s.oddWithHosts()
	if lines := stacks.LinesWith(name); len(lines) > 0 {
		text += "stacks:\n" + indentStacks(lines)
	}
	if lines := others.LinesWith(name); len(lines) > 0 {
		text += "other threads:\n" + indentStacks(lines)
	}
	if s.lacksPySpy() {
		text += "to see Python's own frames, put py-spy on the ranks' PATH\n"
	}
	return text + s.mismatch()
}

func (s Snapshot) lacksPySpy() bool {
	for _, answer := range s.Answers {
		if slices.ContainsFunc(answer.Ranks, func(r wire.RankFindings) bool { return r.LacksPySpy }) {
			return true
		}
	}
	return false
}

func describeThreads(threads diagnosis.Threads) string {
	count := wording.Count(threads.Count, "thread")
	if len(threads.Stack) == 0 {
		return count + " not shown"
	}
	return count + " in " + strings.Join(threads.Stack, arrow)
}

func (s Snapshot) isBarePython() bool {
	isPython := strings.HasPrefix(filepath.Base(s.Command[0]), "python") || strings.HasSuffix(s.Command[0], ".py")
	return isPython && !slices.Contains(s.Command, "mpi4py")
}

const arrow = " ← "

// indentStacks breaks lines only between frames.
func indentStacks(stacks []string) (text string) {
	const width = 80
	for _, stack := range stacks[:min(len(stacks), maxGroups)] {
		frames := strings.Split(stack, arrow)
		line := "  " + frames[0]
		for _, frame := range frames[1:] {
			if utf8.RuneCountInString(line+arrow+frame) > width {
				text, line = text+line+"\n", "     "
			}
			line += arrow + frame
		}
		text += line + "\n"
	}
	if more := len(stacks) - maxGroups; more > 0 {
		text += "  and " + wording.Count(more, "other stack") + "\n"
	}
	return text
}

// rankOverviews yields the ranks of the first job, and those of the spawned ones that still run.
func (s Snapshot) rankOverviews() iter.Seq[diagnosis.RankOverview] {
	seen := map[job.Proc]wire.RankFindings{}
	for _, answer := range s.Answers {
		for _, rank := range answer.Ranks {
			seen[rank.Proc] = rank
		}
	}
	late, expectsMPI := s.lateRanks(seen), s.expectsMPI()

	return func(yield func(diagnosis.RankOverview) bool) {
		for r := range s.Ranks {
			if r.Proc.Job > job.First && !s.Running(r.Proc.Job) {
				continue
			}
			found := seen[r.Proc]
			rank := diagnosis.RankOverview{Job: r.Proc.Job, Rank: r.Proc.Rank, Host: s.Hosts[r.Node], PID: r.PID,
				Stack: found.Stack, Threads: found.Threads, Live: found.Live}
			rank.State, rank.Detail = placeOf(r, found, s.Answers[r.Node] != nil, expectsMPI, late)
			if found.HoldsStdin {
				rank.Detail += "; not reading stdin, which holds up the others' (--stdin all)"
			}
			if !yield(rank) {
				return
			}
		}
	}
}

// expectsMPI is false for a job that meets unseen, as any Python program may, until one of its ranks has been seen in
// MPI_Init.
func (s Snapshot) expectsMPI() bool {
	return !s.MeetsUnseen && !s.isBarePython() || s.rankList(func(r control.RankState) bool { return r.Joined }) != ""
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

func placeOf(r control.RankState, seen wire.RankFindings, answered, expectsMPI bool, late string) (state, detail string) {
	fence := ""
	if seen.InFence && late != "" {
		fence = ", in a fence that waits for " + late
	}
	inCall := func(name string) bool { return len(seen.Stack) > 0 && strings.HasPrefix(seen.Stack[0], name) }

	switch {
	case r.Ended:
		return "ended", "ended, " + end(r)
	case !answered:
		return "unknown", "on a node that does not answer"
	case r.PID == 0:
		return "pending", "not yet started"
	case seen.Stopped:
		return "stopped", "stopped by a signal or a debugger"
	case r.Finalized:
		return "finalized", "finalised"
	case !expectsMPI:
		return "running", "running"
	case !r.Joined:
		return "running", "started, no MPI_Init so far"
	case seen.Finalizing:
		return "finalizing", "in MPI_Finalize" + fence
	case !seen.Met || inCall("MPI_Init"):
		return "initializing", "in MPI_Init" + fence
	case fence != "":
		return "running", strings.TrimPrefix(fence, ", ")
	}
	return "running", "running"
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
	return s.onHosts(ranklist.RankList(id, ranks), nodes)
}
