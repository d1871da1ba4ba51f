package showcmd

import (
	"cmp"
	"fmt"
	"slices"

	"tutti/internal/command/poollog"
)

// line is a line of a file of jobs, followed through the runs. Its record is that of its last attempt.
type line struct {
	*poollog.Record
	attempts int
	// run is that of the last attempt, and counts from 1.
	run int
	// continued means that a line of a later run has taken this one's place.
	continued bool
}

func (l *line) succeeded() bool { return l.Outcome() == poollog.Succeeded }

// work is what a pool goes by when it resumes. Lines that do the same work can stand for each other.
type work struct{ text, dir, variables string }

// place tells lines apart within a run. Between runs the file may be edited, so there the number is only a hint.
type place struct {
	work
	number int
}

func placeOf(r *poollog.Record) place {
	p := place{work{text: *r.Text, dir: r.Dir}, r.Line}
	if len(r.Variables) > 0 {
		p.variables = fmt.Sprint(r.Variables) // fmt sorts the keys
	}
	return p
}

// followLines returns each line once, in the order of their numbers.
//
// A pool skips as many lines of some work as have succeeded, and runs the others. So a success is final, and each line
// of a run continues one of the same work that had not succeeded, if there is one.
func followLines(runs []run) (lines []*line) {
	open := unfinished{byPlace: map[place][]*line{}}
	for i, r := range runs {
		tried := linesOfRun(r.records, i+1)
		open.continueWith(tried)
		lines = append(lines, tried...)
	}

	lines = slices.DeleteFunc(lines, func(l *line) bool { return l.continued })
	slices.SortStableFunc(lines, func(a, b *line) int { return cmp.Compare(a.Line, b.Line) })
	return lines
}

func linesOfRun(records []*poollog.Record, run int) (lines []*line) {
	failed := map[place]*line{}
	for _, r := range records {
		at := placeOf(r)
		l := failed[at]
		if l == nil {
			l = &line{run: run}
			lines = append(lines, l)
		}
		l.Record = r
		l.attempts++

		if l.succeeded() {
			delete(failed, at)
		} else {
			failed[at] = l
		}
	}
	return lines
}

// anyNumber is the number of a place that stands for all those of its work.
const anyNumber = -1

// unfinished holds the lines of earlier runs that have not succeeded, each at its own place and at that of anyNumber.
type unfinished struct{ byPlace map[place][]*line }

// continueWith takes the lines of the next run. Those whose numbers have not changed choose first.
func (u unfinished) continueWith(lines []*line) {
	var moved []*line
	for _, l := range lines {
		if !u.continueAt(l, l.Line) {
			moved = append(moved, l)
		}
	}
	for _, l := range moved {
		u.continueAt(l, anyNumber)
	}

	for _, l := range withoutSuccesses(lines) {
		own := placeOf(l.Record)
		for _, at := range []place{own, {own.work, anyNumber}} {
			u.byPlace[at] = append(u.byPlace[at], l)
		}
	}
}

// continueAt reports whether a line has found an earlier one to continue.
func (u unfinished) continueAt(l *line, number int) bool {
	anywhere := work{text: *l.Text} // a record with no directory counts in any
	for _, w := range []work{placeOf(l.Record).work, anywhere} {
		before := u.take(place{w, number})
		if before != nil {
			l.attempts += before.attempts
			return true
		}
	}
	return false
}

func (u unfinished) take(at place) *line {
	for len(u.byPlace[at]) > 0 {
		first := u.byPlace[at][0]
		u.byPlace[at] = u.byPlace[at][1:]
		if !first.continued {
			first.continued = true
			return first
		}
	}
	return nil
}

func withoutSuccesses(lines []*line) []*line {
	return slices.DeleteFunc(slices.Clone(lines), (*line).succeeded)
}
