package jobfile

import (
	"fmt"
	"slices"

	"tutti/internal/job/wording"
)

// Work is the lines of a file, divided by a log into those that are done and those that are due.
type Work struct {
	// File is the name of the file as messages show it.
	File string
	Done int
	Due  []Line
	// unmatched counts the log's successes that stand for no line, and warnings say why where that is known.
	unmatched int
	warnings  []string
}

// All counts the lines.
func (w Work) All() int { return w.Done + len(w.Due) }

// Opening says how many lines are done and how many are left.
func (w Work) Opening() []string {
	counts := fmt.Sprintf("%s: %d of %s done, %d left", w.File, w.Done, wording.Count(w.All(), "line"), len(w.Due))
	switch {
	case w.unmatched == 1:
		counts += "; 1 success in the log matches no line"
	case w.unmatched > 1:
		counts += fmt.Sprintf("; %d successes in the log match no line", w.unmatched)
	}
	return slices.Concat([]string{counts}, w.warnings)
}
