package launcher

import (
	"fmt"
	"syscall"
	"time"

	"tutti/internal/control"
	"tutti/internal/hostlist"
	"tutti/internal/job"
	"tutti/internal/wire"
)

const (
	// stallDelay is how long start-up may make no progress before the user is told.
	stallDelay    = 10 * time.Second
	progressDelay = time.Second
)

// stall watches start-up.
type stall struct {
	progressed     time.Time
	watching, told bool
}

// progressed notes that a node has become ready, or that a rank has begun MPI_Init.
func (l *launcher) progressed() {
	if l.stall.progressed = time.Now(); !l.stall.watching {
		l.stall.watching = true
		l.after(stallDelay, l.checkStall)
	}
}

func (l *launcher) checkStall() {
	if wait := stallDelay - time.Since(l.stall.progressed); wait > 0 {
		l.after(wait, l.checkStall)
		return
	}
	if l.stall.watching = false; l.stall.told || l.core.Ending() || l.command.Quiet {
		return
	}
	waiting := map[job.ID]bool{}
	for r := range l.core.Ranks() {
		if r.Joined && !r.Finalized && !r.Ended {
			waiting[r.Proc.Job] = true
		}
	}
	late := l.rankList(func(r control.RankState) bool { return waiting[r.Proc.Job] && !r.Joined && !r.Ended })
	switch {
	case l.intake.unready > 0:
		l.console.say("still " + l.awaitedNodes())
	case late != "":
		l.console.say("still waiting for " + late + " to call MPI_Init; `tutti status --stacks` shows more")
	default:
		return
	}
	l.stall.told = true
}

func (l *launcher) awaitedNodes() string {
	var hosts []string
	for _, node := range l.cluster.Nodes {
		if node.Topology == nil {
			hosts = append(hosts, node.Name)
		}
	}
	return fmt.Sprintf("waiting for %.200s to start", hostlist.Fold(hosts))
}

// showProgress redraws the progress line until all nodes are ready.
func (l *launcher) showProgress() {
	const interval = 200 * time.Millisecond
	if in := &l.intake; in.unready > 0 && in.agents > 1 && !l.core.Ending() && !l.command.Quiet && terminalWidth() > 0 {
		l.console.setProgress(fmt.Sprintf("tutti: %d of %d nodes are ready", in.agents-in.unready, in.agents))
		l.after(interval, l.showProgress)
	}
}

// timeUp records where the ranks are, and then stops them.
func (l *launcher) timeUp() {
	if l.core.Ending() {
		return
	}
	l.ask(wire.Survey{Stacks: true, Limit: askLimit}, func(answers map[int]*wire.Findings) {
		if l.core.Ending() {
			return
		}
		l.console.show("at the time limit:\n" + l.whereabouts(answers))
		l.core.Cancel(time.Now(), syscall.SIGTERM, &job.Failure{
			Cause: job.CauseTimeLimit, Status: job.StatusTimeLimit, Message: fmt.Sprintf("the job reached its time limit of %v", l.command.Timeout),
		})
	})
}
