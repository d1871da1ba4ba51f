package verdict

import (
	"fmt"
	"slices"
	"strings"

	"tutti/internal/debug/diagnosis"
	"tutti/internal/job"
	"tutti/internal/job/ranklist"
	"tutti/internal/job/wording"
	"tutti/internal/launcher/control"
	"tutti/internal/launcher/errscan"
)

const maxExceptions = 3

// Sharpen tells an error of the MPI library from the program's own MPI_Abort or exit, which look the same to a
// launcher.
func Sharpen(failure job.Failure, abort errscan.Abort) job.Failure {
	// MPICH's error codes have high bits that users' codes lack.
	const leastErrorCode = 1 << 19
	ended := slices.Contains([]job.Cause{job.CauseAbort, job.CauseExit, job.CauseNoFinalize}, failure.Cause)
	switch {
	case !ended || abort.Deliberate:
		return failure
	case abort.Error != "":
		failure.Message = strings.Replace(failure.Message, failure.Deed, "was aborted by its MPI library", 1)
		failure.Message += ": " + abort.Error
		failure.Note = ""
	case failure.Code >= leastErrorCode:
		failure.Message = strings.Replace(failure.Message, failure.Deed, "was aborted, probably by its MPI library", 1)
	default:
		return failure
	}

	if failure.Cause == job.CauseAbort && failure.Code != failure.Status {
		failure.Note = fmt.Sprintf("its error code %d gives the exit status %d", failure.Code, failure.Status)
	}
	return failure
}

// Crash shows where a rank crashed, with a line for each frame. It gives "" for nil.
func Crash(crash *diagnosis.Crash) string {
	if crash == nil {
		return ""
	}
	if len(crash.Frames) == 0 {
		return indent(fmt.Sprintf("%v has no backtrace, since %s", crash.Proc, crash.Problem))
	}

	who, child := crash.Proc.String(), ""
	if crash.Child != nil {
		child = fmt.Sprintf("child %s (pid %d)", wording.Show(crash.Child.Name), crash.Child.PID)
	}
	switch {
	case crash.Earlier && child != "":
		who = fmt.Sprintf("before that, %s's %s", who, child)
	case crash.Earlier:
		who = "before that, a process of " + who
	}

	text := fmt.Sprintf("  %s crashed in:\n    %s\n", who, strings.Join(crash.Frames, "\n    "))
	if child != "" && !crash.Earlier {
		text += "  that was its " + child + "\n"
	}
	if crash.NoLines {
		text += "  compile with -g to see files and lines\n"
	}
	return text
}

// exceptions sums up what several ranks have raised. One rank's traceback speaks for itself.
func (v Verdict) exceptions() (text string) {
	raised := 0
	for _, said := range v.Exceptions {
		raised += len(said.Ranks)
	}
	if raised < 2 {
		return ""
	}

	for _, said := range v.Exceptions[:min(len(v.Exceptions), maxExceptions)] {
		text += fmt.Sprintf("  %s: %s\n", ranklist.RankList(said.Job, said.Ranks), said.Text)
	}
	if more := len(v.Exceptions) - maxExceptions; more > 0 {
		text += "  and " + wording.Count(more, "other error") + "\n"
	}
	if !v.Labelled {
		text += "  -l starts each line of output with its rank\n"
	}
	return text
}

func (v Verdict) sumsUp(proc job.Proc) bool {
	shown := v.Exceptions[:min(len(v.Exceptions), maxExceptions)]
	return v.exceptions() != "" && slices.ContainsFunc(shown, func(said errscan.Said) bool {
		return said.Job == proc.Job && slices.Contains(said.Ranks, proc.Rank)
	})
}

// Folded accounts for the banners whose repeats were not shown. After a failure, those that the rank at fault has not
// printed are details, since they may be only the others' reaction.
func Folded(width int, banners []errscan.Folded, failure *job.Failure) (text string) {
	for _, b := range banners[:min(len(banners), maxGroups)] {
		const form = "%s printed this %d times, and it is shown once: %s"
		line := fmt.Sprintf(form, ranklist.RankList(b.Job, b.Ranks), b.Times, b.Text)
		byCulprit := failure != nil && failure.Proc != nil && failure.Proc.Job == b.Job &&
			slices.Contains(b.Ranks, failure.Proc.Rank)
		if failure == nil || byCulprit {
			text += Format(width, line)
		} else {
			text += "  " + line + "\n"
		}
	}
	if more := len(banners) - maxGroups; more > 0 {
		text += "  the repeats of " + wording.Count(more, "other message") + " of Open MPI's were left out too\n"
	}
	return text
}

// Held tells how to reach the ranks of --stop-in-init, and how to go on.
func Held(width int, origin diagnosis.Origin, hosts []string, ranks []control.RankState) string {
	text := Format(width, "holding "+wording.Count(len(ranks),
		"rank")+" at the start; attach on a rank's host with `gdb -p PID`")
	for _, r := range ranks[:min(len(ranks), maxGroups)] {
		text += fmt.Sprintf("  %v on %s: pid %d\n", r.Proc, hosts[r.Node], r.PID)
	}
	if len(ranks) > maxGroups {
		text += "  `tutti status --json` lists the others\n"
	}
	return text + Format(width, fmt.Sprintf("to go on, run `kill -CONT %d` on %s", origin.PID, origin.Host))
}
