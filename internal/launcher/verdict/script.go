package verdict

import (
	"fmt"

	"tutti/internal/job"
	"tutti/internal/launcher/control"
)

// OfScript words a verdict for a pool's script, whose only rank is a shell command. Whatever that has started has
// spoken for itself.
func (v Verdict) OfScript() Verdict {
	failure := *v.Failure
	if failure.Proc != nil && failure.Deed != "" {
		failure.Proc, failure.Note = nil, ""
		failure.Message = fmt.Sprintf("the script on %s %s", failure.Host, failure.Deed)
	}
	if v.Killed > 0 && !v.Impatient {
		failure.Advice = "killed the script, which had not ended" + v.timeAllowed()
	}
	if failure.Cause == job.CauseStart {
		failure.Proc = nil
	}
	return Verdict{Result: control.Result{Failure: &failure, Announced: v.Announced, Stuck: v.Stuck}, Ranks: v.Ranks}
}

// LaunchesAtTimeLimit takes what the launches of a script have said of their ranks.
func LaunchesAtTimeLimit(whereabouts string) string { return "at the time limit:\n" + whereabouts }
