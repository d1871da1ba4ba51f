package launcher

import (
	"slices"
	"time"

	"tutti/internal/job"
	"tutti/internal/tree/wire"
)

const (
	// waitLimit is how long all ranks must stay in their MPI calls to count as deadlocked.
	waitLimit = 5 * time.Second
	// The pause between two surveys grows between these.
	firstPause, longestPause = time.Second, time.Minute
)

// deadlock is the search for one. It begins only after something that may have caused it, since a healthy job must
// never be ended on a guess.
type deadlock struct {
	// leaver is a rank's notice that it is about to fail, or nil.
	leaver *job.Event
	// finalized means that the leaver is through MPI_Finalize, after which its exit ends no other rank.
	finalized bool
	// cutOff means that a rank has said that it cannot reach a peer.
	cutOff bool

	// due is when to ask next, or zero while nothing is suspected or the agents have been asked.
	due    time.Time
	pause  time.Duration
	asking bool
}

func (d *deadlock) suspect(now time.Time) {
	d.pause = firstPause
	if !d.asking && (d.due.IsZero() || d.due.After(now.Add(firstPause))) {
		d.due = now.Add(firstPause)
	}
}

// follow takes a step in a rank's life.
func (d *deadlock) follow(now time.Time, event job.Event) {
	isLeaver := d.leaver != nil && d.leaver.Proc == event.Proc
	switch {
	case event.Kind == job.Leaving && d.leaver == nil:
		d.leaver, d.finalized = &event, false
		d.suspect(now)
	case event.Kind == job.Joined && isLeaver: // Its script has gone on to another program.
		d.leaver = nil
	case event.Kind == job.Finalized && isLeaver:
		d.finalized = true
	case event.Kind == job.Exited && isLeaver && !d.finalized: // That is a death like any other.
		d.leaver = nil
	}
}

func (d *deadlock) connectionFailed(now time.Time) {
	d.cutOff = true
	d.suspect(now)
}

// searchDeadlock asks the agents, if that is due.
func (l *launcher) searchDeadlock(now time.Time) {
	d := &l.deadlock
	if d.due.IsZero() || now.Before(d.due) {
		return
	}
	d.due = time.Time{}
	if l.core.Ending() || d.leaver == nil && !d.cutOff {
		return
	}

	d.asking = true
	l.fleet.Ask(now, wire.Survey{Waits: waitLimit}, waitLimit+askLimit, l.judgeWaits)
}

func (l *launcher) judgeWaits(answers map[int]*wire.Findings) {
	d, now := &l.deadlock, time.Now()
	d.asking, d.due = false, now.Add(d.pause)
	d.pause = min(2*d.pause, longestPause)

	var ranks []wire.RankFindings
	for _, answer := range answers {
		ranks = append(ranks, answer.Ranks...)
	}
	if l.core.Ending() || len(ranks) != l.core.Live() || !allWait(ranks) {
		return
	}

	switch {
	case d.leaver != nil && (isAmong(ranks, d.leaver.Proc) || l.core.HasLosses()):
		l.core.FailLeaver(now, *d.leaver)
	case d.cutOff:
		const form = "a connection between ranks failed, and all ranks have since waited in one MPI call for %v"
		l.core.Fail(now, job.Errorf(form, waitLimit))
	}
}

// allWait is false if all ranks are in MPI_Finalize, where they wait for nobody who will not come.
func allWait(ranks []wire.RankFindings) bool {
	works := func(r wire.RankFindings) bool { return !r.Waiting && !r.Finalizing }
	waits := func(r wire.RankFindings) bool { return r.Waiting }
	return slices.ContainsFunc(ranks, waits) && !slices.ContainsFunc(ranks, works)
}

func isAmong(ranks []wire.RankFindings, proc job.Proc) bool {
	return slices.ContainsFunc(ranks, func(r wire.RankFindings) bool { return r.Proc == proc })
}
