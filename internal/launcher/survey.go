package launcher

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"tutti/internal/control"
	"tutti/internal/hostlist"
	"tutti/internal/job"
	"tutti/internal/wire"
)

const (
	// askLimit is the time that agents get for a question, stacksLimit that for stacks, and answerDelay for the way back.
	askLimit    = 5 * time.Second
	stacksLimit = 45 * time.Second
	answerDelay = 2 * time.Second
	maxGroups   = 40
)

// survey is a question to which agents have yet to answer.
type survey struct {
	answers map[int]*wire.Findings
	done    func(map[int]*wire.Findings)
}

// ask calls done with the answers, by node, of the agents that give one in time.
func (l *launcher) ask(question wire.Survey, done func(map[int]*wire.Findings)) {
	if l.intake.unready > 0 || l.finished {
		done(nil)
		return
	}
	l.lastSurvey++
	question.Ticket = l.lastSurvey
	l.surveys[question.Ticket] = &survey{map[int]*wire.Findings{}, done}
	l.tree.Broadcast(&wire.Message{Survey: &question})
	l.after(question.Limit+answerDelay, func() { l.closeSurvey(question.Ticket) })
}

func (l *launcher) found(answer *wire.Findings) {
	if s := l.surveys[answer.Ticket]; s != nil {
		if s.answers[answer.Node] = answer; len(s.answers)+len(l.lost) >= l.intake.agents {
			l.closeSurvey(answer.Ticket)
		}
	}
}

func (l *launcher) closeSurvey(ticket uint64) {
	if s := l.surveys[ticket]; s != nil {
		delete(l.surveys, ticket)
		s.done(s.answers)
	}
}

// answerStatus serves tutti status, on its goroutine.
func (l *launcher) answerStatus(_ context.Context, stacks bool) string {
	question, answer := wire.Survey{Stacks: stacks, Limit: askLimit}, make(chan string, 1)
	if stacks {
		question.Limit = stacksLimit
	}
	l.post(func() {
		l.ask(question, func(answers map[int]*wire.Findings) {
			answer <- fmt.Sprintf("job %d: %s on %.100s, for %v\n%s", os.Getpid(), job.Show(l.command.Spec.Apps[0].Argv[0]),
				hostlist.Fold(l.cluster.Names()), time.Since(l.phases.began).Round(time.Second), l.whereabouts(answers))
		})
	})
	select {
	case text := <-answer:
		return text
	case <-l.quit:
		return ""
	}
}

// whereabouts says where the ranks are, in ranges, and then gives any stacks.
func (l *launcher) whereabouts(answers map[int]*wire.Findings) string {
	if l.intake.unready > 0 {
		return indent([]string{l.awaitedNodes()})
	}
	known, members := map[job.Proc]wire.RankFindings{}, map[job.Proc]bool{}
	for _, answer := range answers {
		for _, rank := range answer.Ranks {
			known[rank.Proc] = rank
		}
		for _, member := range answer.Members {
			members[member] = true
		}
	}
	isLate := func(r control.RankState) bool {
		return !known[r.Proc].InFence && (members[r.Proc] || members[job.Proc{Job: r.Proc.Job, Rank: job.AllRanks}])
	}
	// libpmix tells only when all of a node's ranks are in a fence, so those that have not joined are the surer culprits.
	late := l.rankList(func(r control.RankState) bool { return isLate(r) && !r.Joined })
	if late == "" {
		late = l.rankList(isLate)
	}
	var places, stacks job.Groups
	over := map[job.ID]bool{}
	for r := range l.core.Ranks() {
		if r.Proc.Job > job.First && l.jobs.running[r.Proc.Job] == nil {
			over[r.Proc.Job] = true
			continue
		}
		places.Add(placeOf(r, known[r.Proc], answers[r.Node] != nil, late), r.Proc)
		if stack := known[r.Proc].Stack; stack != "" {
			stacks.Add(stack, r.Proc)
		}
	}
	text := indent(places.Lines())
	if len(over) > 0 {
		text += indent([]string{job.Count(len(over), "spawned job") + " ended before"})
	}
	if lines := stacks.Lines(); len(lines) > 0 {
		text += "stacks:\n" + indent(lines)
	}
	return text
}

func placeOf(r control.RankState, seen wire.RankFindings, answered bool, late string) string {
	switch {
	case r.Ended:
		return "ended, " + r.End()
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
func (l *launcher) rankList(chosen func(control.RankState) bool) string {
	var id job.ID
	var ranks, nodes []int
	for r := range l.core.Ranks() {
		if (id == 0 || id == r.Proc.Job) && chosen(r) {
			id, ranks, nodes = r.Proc.Job, append(ranks, r.Proc.Rank), append(nodes, r.Node)
		}
	}
	if id == 0 {
		return ""
	}
	var hosts []string
	for _, node := range slices.Compact(slices.Sorted(slices.Values(nodes))) {
		hosts = append(hosts, l.cluster.Nodes[node].Name)
	}
	return fmt.Sprintf("%s on %.100s", job.RankList(id, ranks), hostlist.Fold(hosts))
}

// indent sets details off from tutti's own lines.
func indent(lines []string) string {
	if more := len(lines) - maxGroups; more > 1 {
		lines = append(lines[:maxGroups], fmt.Sprintf("and %d more lines", more))
	}
	var text strings.Builder
	for _, line := range lines {
		text.WriteString(job.Wrap(line, "  ", "      ", 80))
	}
	return text.String()
}
