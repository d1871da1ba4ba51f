package poollog

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"syscall"

	"tutti/internal/job"
	"tutti/internal/job/topo"
	"tutti/internal/job/wording"
)

// Failures groups failed lines by their cause. Of each line it keeps only the number.
type Failures struct{ groups []Group }

// Group is the lines that failed for one kind of cause, with one status.
type Group struct {
	Kind   job.Cause
	Status int
	Lines  []int
	// Example is the first of them in the file. It is zero once that one has been removed.
	Example Example
}

// Example is one failed line.
type Example struct {
	Line          int
	Text, Message string
}

// Add takes the last attempt of a line that has failed.
func (f *Failures) Add(r Record) {
	cause := *cmp.Or(r.Cause, &Cause{})
	i := slices.IndexFunc(f.groups, func(g Group) bool { return g.Kind == cause.Kind && g.Status == *r.Status })
	if i < 0 {
		i = len(f.groups)
		f.groups = append(f.groups, Group{Kind: cause.Kind, Status: *r.Status})
	}

	g := &f.groups[i]
	g.Lines = append(g.Lines, r.Line)
	if g.Example == (Example{}) || r.Line < g.Example.Line {
		g.Example = Example{Line: r.Line, Text: *r.Text, Message: cause.Message}
	}
}

// Remove takes back the lines that are to run again.
func (f *Failures) Remove(lines map[int]bool) {
	for i := range f.groups {
		g := &f.groups[i]
		g.Lines = slices.DeleteFunc(g.Lines, func(line int) bool { return lines[line] })
		if lines[g.Example.Line] {
			g.Example = Example{}
		}
	}
	f.groups = slices.DeleteFunc(f.groups, func(g Group) bool { return len(g.Lines) == 0 })
}

// Groups gives the largest first, each with its lines in order.
func (f *Failures) Groups() []Group {
	for _, g := range f.groups {
		slices.Sort(g.Lines)
	}
	return slices.SortedFunc(slices.Values(f.groups), func(a, b Group) int {
		return cmp.Or(cmp.Compare(len(b.Lines), len(a.Lines)), cmp.Compare(a.Lines[0], b.Lines[0]))
	})
}

// String gives the count, the cause and the first lines, as in "3 killed by SIGSEGV: lines 7,9-10".
func (g Group) String() string {
	const longest = 60
	numbers := slices.Compact(slices.Clone(g.Lines)) // After an edit of the file, two lines may have had one number.
	list := topo.Ranges(slices.Values(numbers))
	if len(list) > longest {
		list = list[:strings.LastIndex(list[:longest], ",")] + ",..."
	}

	noun := "lines"
	if len(numbers) == 1 {
		noun = "line"
	}
	return fmt.Sprintf("%d %s: %s %s", len(g.Lines), g.Title(), noun, list)
}

// Title names the cause in words that follow a count.
func (g Group) Title() string {
	switch g.Kind {
	case job.CauseExit:
		return fmt.Sprintf("exited with status %d", g.Status)
	case job.CauseSignal:
		return "killed by " + job.SignalName(syscall.Signal(g.Status-job.StatusSignal))
	case job.CauseAbort:
		return fmt.Sprintf("aborted with status %d", g.Status)
	case job.CauseOutOfMemory:
		return "ran out of memory"
	case job.CauseTimeLimit:
		return "reached the time limit"
	case job.CauseIdle:
		return "fell silent for too long"
	case job.CauseNoFinalize:
		return "ended without MPI_Finalize"
	case job.CauseNoSlots:
		return "did not fit"
	case job.CauseStart:
		return fmt.Sprintf("could not start (status %d)", g.Status)
	case job.CauseNodeLost, job.CauseNodeSilent, job.CauseNodeStart:
		return fmt.Sprintf("lost a node (%s)", g.Kind)
	case job.CauseOutput:
		return "lost output"
	}
	return fmt.Sprintf("failed with status %d (%s)", g.Status, wording.Show(string(g.Kind)))
}
