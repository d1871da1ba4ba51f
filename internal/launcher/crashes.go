package launcher

import (
	"syscall"

	"tutti/internal/debug/diagnosis"
	"tutti/internal/job"
)

// maxCrashes bounds those that are kept. The one that the verdict wants is among the first.
const maxCrashes = 4096

// crashes holds where ranks have crashed, as their agents have found.
type crashes struct {
	byRank map[job.Proc]*diagnosis.Crash
	// shown means that the culprit's frames have been.
	shown bool
}

func (c *crashes) add(crash *diagnosis.Crash) {
	if c.byRank == nil {
		c.byRank = map[job.Proc]*diagnosis.Crash{}
	}
	earlier := c.byRank[crash.Proc]
	traced := crash.Signal != 0 && len(crash.Frames) > 0 // and so known to be the rank's last, unlike a printed one
	if earlier == nil && len(c.byRank) < maxCrashes || earlier != nil && (traced || len(earlier.Frames) == 0) {
		c.byRank[crash.Proc] = crash
	}
}

// take gives the crash behind a failure once, or nil.
func (c *crashes) take(failure *job.Failure) *diagnosis.Crash {
	if failure == nil || failure.Proc == nil || c.shown {
		return nil
	}
	crash := c.byRank[*failure.Proc]
	delete(c.byRank, *failure.Proc)
	if crash == nil {
		return nil
	}
	c.shown = len(crash.Frames) > 0
	return new(relate(*crash, failure))
}

// takeSurvived gives the crash behind a failure that the launch has outlived, or nil.
func (c *crashes) takeSurvived(failure *job.Failure) *diagnosis.Crash {
	shown := c.shown
	c.shown = false
	crash := c.take(failure)
	c.shown = shown
	return crash
}

// relate says how a crash stands to its rank's end. A wrapper that passes its child's signal on stands for that child.
func relate(crash diagnosis.Crash, failure *job.Failure) diagnosis.Crash {
	signal := syscall.Signal(failure.Status - job.StatusSignal)
	killed := failure.Cause == job.CauseSignal || failure.Cause == job.CauseOutOfMemory
	switch crash.Signal {
	case 0:
		crash.Earlier = killed && !diagnosis.IsCrash(signal)
	case signal:
		crash.Child = nil
	default:
		crash.Earlier = killed && crash.Child != nil
	}
	return crash
}
