package jobfile

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"tutti/internal/job"
	"tutti/internal/job/wording"
)

// maxNamed bounds the failed lines in a summary.
const maxNamed = 10

// Tally counts the lines of a file.
type Tally struct {
	// Skipped succeeded in an earlier run.
	All, Skipped, Succeeded, Failed int

	// Each of these, if set, is a reason why the sweep stopped.
	interruption, exhaustion *job.Failure
	logError                 error

	began time.Time
	// named holds the first failed lines.
	named []attempt
}

func (t *Tally) fail(a attempt) {
	t.Failed++
	t.named = append(t.named, a)
	slices.SortFunc(t.named, func(a, b attempt) int { return cmp.Compare(a.Number, b.Number) })
	t.named = t.named[:min(len(t.named), maxNamed)]
}

// Left counts the lines that have neither succeeded nor failed for good.
func (t Tally) Left() int { return t.All - t.Skipped - t.Succeeded - t.Failed }

// Status is 0 only if every line has succeeded and is on record.
func (t Tally) Status() int {
	switch {
	case t.interruption != nil:
		return t.interruption.Status
	case t.logError != nil, t.exhaustion != nil && t.Left() > 0:
		return job.StatusTutti
	case t.Failed > 0:
		return 1
	case t.Left() > 0:
		return job.StatusTutti
	}
	return 0
}

func (t Tally) progress(running int, now time.Time) string {
	text := fmt.Sprintf("%d of %d done, %d running, %d failed", t.Skipped+t.Succeeded, t.All, running, t.Failed)
	if ended := t.Succeeded + t.Failed; ended > 0 {
		left := now.Sub(t.began) / time.Duration(ended) * time.Duration(t.Left())
		text += fmt.Sprintf(", about %v left", left.Round(time.Second))
	}
	return text
}

// Summary gives the counts, and names the failed lines of a file.
func (t Tally) Summary(file string) []string {
	text := fmt.Sprintf("%d of %s succeeded", t.Skipped+t.Succeeded, wording.Count(t.All, "job"))
	if t.Skipped > 0 {
		text += fmt.Sprintf(" (%d in an earlier run)", t.Skipped)
	}
	if t.Failed > 0 {
		text += fmt.Sprintf(", %d failed", t.Failed)
	}
	if t.Left() > 0 {
		text += fmt.Sprintf(", %d left to run", t.Left())
	}

	lines := []string{text}
	for _, a := range t.named {
		cause := cmp.Or(a.Failure.Message, "its output was no longer read") // a launch says nothing of that
		lines = append(lines, fmt.Sprintf("%s:%d: %.60s: %s", wording.Show(file), a.Number, wording.Show(a.Text), cause))
	}
	if t.Failed > len(t.named) {
		lines = append(lines, fmt.Sprintf("and %d more", t.Failed-len(t.named)))
	}
	if t.exhaustion != nil && t.Left() > 0 {
		lines = append(lines, t.exhaustion.Lines()...)
	}
	if t.logError != nil {
		lines = append(lines, fmt.Sprintf("--log: cannot write: %v", t.logError))
	}
	return lines
}
