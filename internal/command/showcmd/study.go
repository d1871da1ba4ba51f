package showcmd

import (
	"fmt"

	"tutti/internal/command/poollog"
	"tutti/internal/job/wording"
)

// maxCauses bounds the groups of failures that are listed.
const maxCauses = 20

// outcomes are in the order in which they are counted, with success first.
var outcomes = [...]poollog.Outcome{poollog.Succeeded, poollog.Failed, poollog.Interrupted, poollog.Cancelled}

// study is all that a log says.
type study struct {
	runs   []run
	lines  []*line
	counts map[poollog.Outcome]int
	// causes has the largest groups of failed lines, and otherCauses counts the lines in the rest.
	causes      []poollog.Group
	otherCauses int
	// untried counts the lines that have not succeeded, and have no record in the last run.
	untried int
}

func newStudy(records []*poollog.Record) study {
	s := study{runs: splitRuns(records), counts: map[poollog.Outcome]int{}}
	s.lines = followLines(s.runs)

	var failures poollog.Failures
	for _, l := range s.lines {
		s.counts[l.Outcome()]++
		if l.Outcome() == poollog.Failed {
			failures.Add(*l.Record)
		}
		if !l.succeeded() && l.run < len(s.runs) {
			s.untried++
		}
	}

	for _, group := range failures.Groups() {
		if len(s.causes) < maxCauses {
			s.causes = append(s.causes, group)
		} else {
			s.otherCauses += len(group.Lines)
		}
	}
	return s
}

// tally says "in the log", since that knows nothing of the lines that run or wait.
func (s study) tally() string {
	if len(s.lines) == 0 {
		return "no attempt has been recorded yet"
	}

	text := fmt.Sprintf("%s in the log: %d succeeded", wording.Count(len(s.lines), "line"), s.counts[poollog.Succeeded])
	for _, outcome := range outcomes[1:] {
		if s.counts[outcome] > 0 {
			text += fmt.Sprintf(", %d %s", s.counts[outcome], outcome)
		}
	}
	return text
}

// caveat is empty unless some lines may have left the file, which a log cannot know.
func (s study) caveat() string {
	if s.untried == 0 {
		return ""
	}
	const form = "the last run has no record of %s that did not succeed before: edited, removed or not yet reached"
	return fmt.Sprintf(form, wording.Count(s.untried, "line"))
}

// effort sums up every attempt, and not only the last of each line.
type effort struct {
	attempts                      int
	seconds, longest, coreSeconds float64
	// capacity is the seconds of all the pool's cores. It is 0 unless each run has said how many it had.
	capacity float64
}

func (s study) effort() (e effort) {
	known := true
	for _, r := range s.runs {
		e.attempts += len(r.records)
		e.seconds += r.seconds()
		e.capacity += r.seconds() * float64(r.cores)
		known = known && r.cores > 0
		for _, record := range r.records {
			e.longest = max(e.longest, secondsOf(record))
			e.coreSeconds += record.CoreSeconds
		}
	}

	if !known {
		e.capacity = 0
	}
	return e
}

func (e effort) String() string {
	text := fmt.Sprintf("%s in %s, the longest %s", wording.Count(e.attempts, "attempt"),
		wording.Seconds(e.seconds), wording.Seconds(e.longest))
	if e.capacity > 0 {
		text += fmt.Sprintf("; the cores were %s busy", percent(e.coreSeconds, e.capacity))
	}
	return text
}
