// Package verdict words what tutti has to say of a launch: its verdict, its report, its plan and where its ranks are.
// Values go in, and text comes out.
//
// It is a pure core.
package verdict

import (
	"fmt"
	"iter"
	"strings"
	"syscall"
	"time"

	"tutti/internal/debug/diagnosis"
	"tutti/internal/job"
	"tutti/internal/job/hostlist"
	"tutti/internal/job/ranklist"
	"tutti/internal/job/wording"
	"tutti/internal/launcher/control"
	"tutti/internal/launcher/errscan"
)

const maxGroups = 40

const prefix = "tutti: "

// Format gives lines as tutti prints its own. On a terminal of some width they break between words, and in a log, whose
// width is 0, each stays whole.
func Format(width int, lines ...string) string {
	var text strings.Builder
	for _, line := range lines {
		if width > 0 && len(prefix+line) > width {
			text.WriteString(wording.Wrap(line, prefix, "       ", width))
		} else {
			text.WriteString(prefix + line + "\n")
		}
	}
	return text.String()
}

// About puts a subject, unless that is "", at the start of each line that Format has made in some text.
func About(subject, text string) string {
	if subject == "" {
		return text
	}

	var all strings.Builder
	for line := range strings.Lines(text) {
		rest, isOwn := strings.CutPrefix(line, prefix)
		if isOwn {
			line = prefix + subject + ": " + rest
		}
		all.WriteString(line)
	}
	return all.String()
}

// indent sets details off from tutti's own lines.
func indent(lines ...string) string {
	if more := len(lines) - maxGroups; more > 1 {
		lines = append(lines[:maxGroups], fmt.Sprintf("and %d more lines", more))
	}
	var text strings.Builder
	for _, line := range lines {
		text.WriteString(wording.Wrap(line, "  ", "      ", 80))
	}
	return text.String()
}

// Verdict is all that is known of a launch that has failed.
type Verdict struct {
	control.Result
	Ranks iter.Seq[control.RankState]
	// LastWords are the culprit's last lines of stderr, if other output has buried them.
	LastWords []string
	// Diagnosis is the cause and cure of an error that some rank has printed.
	Diagnosis []string
	// Crash is where the culprit crashed, and Abort what its library has said.
	Crash *diagnosis.Crash
	Abort errscan.Abort
	// Exceptions are those of all ranks. Labelled means that their lines said which rank they came from.
	Exceptions []errscan.Said
	Labelled   bool
	Raised     Raised
}

// Text gives the first cause, then the next step or what became of the other ranks, and then any details.
func (v Verdict) Text(width int) string {
	if v.Failure.Message == "" {
		return ""
	}
	var lines []string
	if !v.Announced {
		lines = v.Failure.Lines()
	}
	if others := v.others(); others != "" {
		lines = append(lines, others)
	}
	text := Format(width, lines...)

	culprit := v.Failure.Proc
	if v.Failure.Note != "" {
		text += indent(v.Failure.Note)
	}
	if culprit != nil {
		text += v.followers(*culprit) + v.lastWords(*culprit) + Crash(v.Crash)
	}
	text += v.exceptions()
	// The cure comes last, where the eye lands.
	if culprit != nil || v.Failure.Cause == job.CauseTimeLimit || v.Failure.Cause == job.CauseIdle {
		text += Format(width, v.Diagnosis...)
	}
	return text
}

func (v Verdict) others() string {
	switch {
	case v.Stuck > 0:
		return wording.Count(v.Stuck, "rank") + " survived SIGKILL, probably stuck in a file system or a driver"
	case v.Killed > 0 && v.Impatient:
		return fmt.Sprintf("killed %s that had not ended at the second SIGINT", wording.Count(v.Killed, "rank"))
	case v.Killed > 0:
		return fmt.Sprintf("killed %s that had not ended%s", wording.Count(v.Killed, "rank"), v.timeAllowed())
	case v.Deserted:
		return fmt.Sprintf("stopped %s that waited in MPI_Finalize for the dead", wording.Count(v.Stopped, "rank"))
	case v.Stopped == 0 || v.Failure.Cause == job.CauseStart:
		return ""
	case v.endedWellAfterSIGTERM():
		return "every rank then ended with status 0; --forward-signals TERM makes that the job's status"
	case v.Failure.Proc == nil:
		return "stopped " + wording.Count(v.Stopped, "rank")
	case v.Stopped == 1:
		return "stopped the other rank"
	}
	return fmt.Sprintf("stopped the other %d ranks", v.Stopped)
}

// timeAllowed ends the sentence that tells of a kill with what has set its time.
func (v Verdict) timeAllowed() string {
	if v.Overdue {
		return " in the time that the scheduler allows"
	}
	return "; --grace sets the time allowed"
}

func (v Verdict) endedWellAfterSIGTERM() bool {
	if v.Failure.Proc != nil || v.Failure.Status != job.StatusSignal+int(syscall.SIGTERM) {
		return false
	}
	seen := false
	for r := range v.Ranks {
		if !r.Exited || r.Status != 0 || r.Signal != 0 {
			return false
		}
		seen = true
	}
	return seen
}

// followers folds the other ranks that failed by themselves, and not of the signals that stopped the job or of
// a lost connection.
func (v Verdict) followers(culprit job.Proc) string {
	const maxKinds = 3
	var groups ranklist.Groups
	for r := range v.Ranks {
		failed := r.Exited && (r.Status != 0 || r.Signal != 0)
		stopped := r.Signal == syscall.SIGTERM || r.Signal == syscall.SIGKILL
		if failed && !stopped && !r.Announced && r.Proc != culprit && !v.Raised.isVictim(r.Proc) {
			groups.Add(end(r), r.Proc)
		}
	}

	lines := groups.Lines()
	for i := range lines {
		lines[i] = "also " + lines[i]
	}
	if len(lines) > maxKinds {
		lines = append(lines[:maxKinds], "and others, which --report lists")
	}
	return indent(lines...)
}

func (v Verdict) lastWords(culprit job.Proc) string {
	if v.Abort.Error != "" && v.Abort.Cause != "" { // its last lines are the same for every error
		return "  before that, the library said: " + v.Abort.Cause + "\n"
	}
	if len(v.LastWords) == 0 || v.Abort.Error != "" || v.sumsUp(culprit) || v.fatalException().Fatal {
		return ""
	}

	text := fmt.Sprintf("  the last stderr of %v:\n", culprit)
	for _, line := range v.LastWords {
		// The space keeps an empty line from being shown in quotes.
		line = strings.TrimRight(strings.ReplaceAll(line, "\t", " "), "\r") + " "
		text += strings.TrimSuffix("  | "+wording.Show(line), " ") + "\n"
	}
	return text
}

// Restart is all that is said between two attempts. lost lists the hosts that are left out.
func Restart(failure *job.Failure, number, most int, lost []string) string {
	line := fmt.Sprintf("%s; restart %d of %d", failure.Message, number, most)
	if len(lost) > 0 {
		line += fmt.Sprintf(", without %.200s", hostlist.Fold(lost))
	}
	return line
}

// HoldBack explains the wait for hosts that were cut off.
func HoldBack(wait time.Duration, before string, hosts []string) string {
	const form = "waiting %v before %s, until the ranks on %.200s have surely been killed (--node-timeout)"
	return fmt.Sprintf(form, wait.Round(time.Second), before, hostlist.Fold(hosts))
}

// NoReplay explains why a job that has read more than some bytes of a pipe is not started again.
func NoReplay(limit int) string {
	const form = "not restarted: the job has read over %d MiB of stdin from a pipe, which cannot be read again; " +
		"give it a file, as in <input"
	return fmt.Sprintf(form, limit>>20)
}

// Postscript gives the lines for what went wrong while the launch was ending.
func Postscript(result control.Result) (lines []string) {
	if len(result.Silent) > 0 {
		const form = "tutti's agent on %.200s stopped answering, and may have left processes or files"
		lines = append(lines, fmt.Sprintf(form, hostlist.Fold(result.Silent)))
	}
	if result.Dropped {
		lines = append(lines, "dropped the output that its reader had not yet taken")
	}
	return lines
}

// Exits lists how the ranks ended, in ranges.
func Exits(ranks iter.Seq[control.RankState]) []string {
	var groups ranklist.Groups
	for rank := range ranks {
		groups.Add(end(rank), rank.Proc)
	}
	return groups.Lines()
}

// end says in words how a rank ended.
func end(r control.RankState) string {
	switch {
	case r.Signal != 0:
		return "killed by " + job.SignalName(r.Signal)
	case r.Exited:
		return fmt.Sprintf("exited with status %d", r.Status)
	case r.PID == 0:
		return "not started"
	}
	return "lost"
}
