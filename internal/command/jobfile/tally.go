package jobfile

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"tutti/internal/command/jobfile/agenda"
	"tutti/internal/command/poollog"
	"tutti/internal/job"
	"tutti/internal/job/wording"
	"tutti/internal/launcher/verdict"
)

// maxNamed bounds the causes in a summary, and the nodes.
const maxNamed = 10

// Tally is what a sweep has done, and says so in words.
type Tally struct {
	work     Work
	agenda   *agenda.Agenda
	failures poollog.Failures

	// Each of these, if set, is a reason why lines are left. stoppage is what the interrupted jobs were told.
	interruption, stoppage, exhaustion, shortOfTime *job.Failure
	logError                                        error
	drained                                         bool

	began, ended time.Time
	cores        int
	coreSeconds  float64
	// longest is the time of the slowest attempt, and longestLine its line.
	longest     time.Duration
	longestLine int
}

// add follows the agenda's End. revived lists the jobs that no longer count as failed.
func (t *Tally) add(a *attempt, record poollog.Record, revived []int) {
	t.coreSeconds += record.CoreSeconds
	if took := a.ended.Sub(a.started); a.running && took > t.longest {
		t.longest, t.longestLine = took, a.Number
	}

	switch state, _ := t.agenda.StateOf(a.Job); {
	case state == agenda.Failed:
		t.failures.Add(record)
	case state == agenda.Interrupted:
		t.stoppage = cmp.Or(t.stoppage, a.failure)
	case state == agenda.Postponed && a.failure.Cause == job.CauseNoTime && t.shortOfTime == nil:
		t.shortOfTime = new(*a.failure)
		t.shortOfTime.Message = a.subject + ": " + a.failure.Message
	}

	if len(revived) > 0 {
		lines := map[int]bool{}
		for _, number := range revived {
			lines[t.work.Due[number-1].Number] = true
		}
		t.failures.Remove(lines)
	}
}

func (t *Tally) done() int { return t.work.Done + t.agenda.Count(agenda.Succeeded) }

// left counts the lines that have yet to come to an end of any kind.
func (t *Tally) left() int {
	return t.agenda.Count(agenda.Due) + t.agenda.Count(agenda.Out) + t.agenda.Count(agenda.Postponed)
}

// Status is 0 only if every line has succeeded and is on record.
func (t *Tally) Status() int {
	switch {
	case t.interruption != nil:
		return t.interruption.Status
	case t.logError != nil, t.exhaustion != nil && t.left() > 0:
		return job.StatusTutti
	case t.agenda.Count(agenda.Failed)+t.agenda.Count(agenda.Cancelled) > 0:
		return 1
	case t.stoppage != nil:
		return t.stoppage.Status
	case t.left() > 0:
		return job.StatusTutti
	}
	return 0
}

func (t *Tally) progress(running int, now time.Time) string {
	failed := t.agenda.Count(agenda.Failed)
	text := fmt.Sprintf("%d of %d done, %d running, %d failed", t.done(), t.work.All(), running, failed)

	ended := t.agenda.Count(agenda.Succeeded) + failed
	if ended > 0 && !t.agenda.Stopped() {
		lines := t.left() - t.agenda.Count(agenda.Postponed)
		left := now.Sub(t.began) / time.Duration(ended) * time.Duration(lines)
		text += fmt.Sprintf(", about %v left", left.Round(time.Second))
	}
	return text
}

// Summary gives the counts, the failures by their cause, and why any lines are left.
func (t *Tally) Summary(width int) string {
	var text strings.Builder
	text.WriteString(verdict.Format(width, t.counts()))

	groups := t.failures.Groups()
	for _, g := range groups[:min(len(groups), maxNamed)] {
		text.WriteString(verdict.Format(width, g.String()))
		text.WriteString(t.example(g.Example))
	}

	var lines []string
	if len(groups) > maxNamed {
		lines = append(lines, "and "+wording.Count(len(groups)-maxNamed, "more cause"))
	}
	lines = append(append(lines, t.nodes()...), t.reasons()...)
	if t.longestLine > 0 {
		lines = append(lines, t.use())
	}
	return text.String() + verdict.Format(width, lines...)
}

func (t *Tally) counts() string {
	text := fmt.Sprintf("%d of %s succeeded", t.done(), wording.Count(t.work.All(), "job"))
	if t.work.Done > 0 {
		text += fmt.Sprintf(" (%d in an earlier run)", t.work.Done)
	}

	add := func(count int, fate string) {
		if count > 0 {
			text += fmt.Sprintf(", %d %s", count, fate)
		}
	}
	add(t.agenda.Count(agenda.Failed), "failed")
	add(t.agenda.Count(agenda.Cancelled), "cancelled")
	add(t.agenda.Count(agenda.Interrupted), "interrupted")
	add(t.left(), "left to run")
	return text
}

func (t *Tally) example(e poollog.Example) string {
	const longestText = 60
	if e.Line == 0 {
		return ""
	}

	cause := cmp.Or(e.Message, "its output was no longer read") // A launch says nothing of that.
	text := wording.Cut(wording.Show(e.Text), longestText)
	return fmt.Sprintf("  %s:%d: %s: %s\n", t.work.File, e.Line, text, wording.Shorten(cause))
}

func (t *Tally) nodes() (lines []string) {
	troubles := t.agenda.Troubled()
	for _, n := range troubles[:min(len(troubles), maxNamed)] {
		form := "all %[2]s on %[1]s failed; with --retries, a bad node is set aside"
		switch {
		case n.SetAside:
			form = "%[1]s was set aside, having failed %[2]s; check it with `tutti doctor -host %[1]s`"
		case t.agenda.Retries() > 0:
			form = "all %[2]s on %[1]s failed; check it with `tutti doctor -host %[1]s`"
		}
		lines = append(lines, fmt.Sprintf(form, n.Host, wording.Count(n.FailedLines, "line")))
	}

	if len(troubles) > maxNamed {
		lines = append(lines, "and "+wording.Count(len(troubles)-maxNamed, "more node"))
	}
	return lines
}

// reasons says why lines are left.
func (t *Tally) reasons() (lines []string) {
	if stoppage := cmp.Or(t.stoppage, t.interruption); stoppage != nil {
		lines = append(lines, stoppage.Lines()...)
	}
	if t.agenda.FailedTooOften() && t.left() > 0 {
		lines = append(lines, "no more lines started, since --max-failures was reached")
	}
	if t.drained && t.left() > 0 {
		lines = append(lines, "the pool was drained")
	}
	if t.shortOfTime != nil {
		lines = append(lines, t.shortOfTime.Lines()...)
	}
	if t.exhaustion != nil && t.left() > 0 {
		lines = append(lines, t.exhaustion.Lines()...)
	}
	if t.logError != nil {
		lines = append(lines, fmt.Sprintf("--log: cannot write: %v", t.logError))
	}
	return lines
}

// use says how much of the time the pool's cores were given to this run's jobs.
func (t *Tally) use() string {
	took := t.ended.Sub(t.began)
	busy := min(t.coreSeconds/(float64(t.cores)*took.Seconds()), 1)

	const form = "%s, %.0f%% busy for %s; the longest job took %s (line %d)"
	return fmt.Sprintf(form, wording.Count(t.cores, "core"), 100*busy, wording.Seconds(took.Seconds()),
		wording.Seconds(t.longest.Seconds()), t.longestLine)
}
