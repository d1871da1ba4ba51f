package control

import (
	"fmt"
	"path/filepath"
	"syscall"

	"tutti/internal/job"
	"tutti/internal/job/wording"
)

// killing words a rank's death by a signal.
func killing(event job.Event) (cause job.Cause, how, advice string) {
	const moreMemory = "run fewer ranks on each node, or ask for more memory"
	by := " by " + job.SignalName(event.Signal)
	switch {
	case event.Reason == job.OutOfMemory:
		return job.CauseOutOfMemory, " for running out of memory", moreMemory
	case event.Reason == job.ProbablyOutOfMemory:
		return job.CauseOutOfMemory, ", probably for running out of memory", moreMemory
	case event.Reason == job.SharedMemoryFull:
		advice = "/dev/shm is full there; remove old files from it, or enlarge it (Docker: --shm-size=1g)"
	case event.Reason == job.OutOfCPUTime:
		advice = "it reached its limit of CPU time (ulimit -t), as login nodes set; run it in a batch job"
	case event.Signal == syscall.SIGXFSZ:
		advice = "it wrote a file larger than ulimit -f allows"
	}
	return job.CauseSignal, by, advice
}

// underWrapper says what the exit of a shell, or of the rank's tools, may hide, or gives "".
func underWrapper(failure *job.Failure, tools []string) string {
	const lastSignal = 31
	switch signal := failure.Status - job.StatusSignal; {
	case failure.Cause == job.CauseNoFinalize && len(tools) > 0:
		const form = "it ran under %s; unless you quit that, see its output for how the program ended"
		return fmt.Sprintf(form, wording.Show(filepath.Base(tools[0])))
	case failure.Cause == job.CauseNoFinalize:
		return "the program under that wrapper may have crashed; `exec` in the wrapper passes its status on"
	case failure.Cause == job.CauseExit && signal > 0 && signal <= lastSignal:
		const form = "a wrapper gives status %d when its program is killed by %s"
		return fmt.Sprintf(form, failure.Status, job.SignalName(syscall.Signal(signal)))
	}
	return ""
}
