// Package restart decides whether a launch that has failed starts again, when, and without which nodes.
// It does no I/O and reads no clock.
//
// It is a pure core.
package restart

import (
	"slices"
	"time"

	"tutti/internal/job"
)

const (
	// An attempt that fails within quickTime is followed by a pause, which doubles while such failures go on.
	quickTime                = 10 * time.Second
	firstPause, longestPause = 250 * time.Millisecond, 4 * time.Second
)

// Attempt is one run of the job.
type Attempt struct {
	Began, Ended time.Time
	// Failure is nil for a success.
	Failure *job.Failure
	// Lost lists the nodes that failed in it.
	Lost []int
}

// Series is the attempts of one launch.
type Series struct {
	// Max is how many restarts are allowed.
	Max int
	// Attempts are those that have ended, and Lost is all of their lost nodes.
	Attempts []Attempt
	Lost     []int
	// Plan is the last one with which ranks were started, or nil.
	Plan *job.Plan

	// used holds the nodes that have had ranks, and goneAt says by when one that was cut off has killed them.
	used   map[int]bool
	goneAt map[int]time.Time
	// refusedSince is when the present restart first failed to start its agents, or zero.
	refusedSince time.Time
}

// Allows reports whether the present attempt's failure is to be followed by another attempt.
func (s *Series) Allows(failure *job.Failure) bool {
	if len(s.Attempts) >= s.Max {
		return false
	}
	switch failure.Cause {
	case job.CauseExit: // these two are a wrapper's or the loader's words for a missing program
		return failure.Status != job.StatusCannotRun && failure.Status != job.StatusNotFound
	case job.CauseSignal, job.CauseOutOfMemory, job.CauseAbort, job.CauseNoFinalize, job.CauseNoInit,
		job.CauseNodeLost, job.CauseNodeSilent:
		return true
	}
	return false
}

// StartPause is the time between two tries to start a restart's agents.
const StartPause = 2 * time.Second

// MayStartAgain takes a restart whose agents the scheduler has not started, as while its controller is away. It
// reports whether to try again, which costs no restart, and is done for at least some time.
func (s *Series) MayStartAgain(now time.Time, limit time.Duration) bool {
	if s.refusedSince.IsZero() {
		s.refusedSince = now
	}
	return now.Sub(s.refusedSince) < limit
}

// Lose leaves nodes out of all later attempts.
func (s *Series) Lose(nodes ...int) {
	s.Lost = slices.Compact(slices.Sorted(slices.Values(append(s.Lost, nodes...))))
}

// End records an attempt, and returns when the next may begin.
func (s *Series) End(attempt Attempt) time.Time {
	s.Attempts = append(s.Attempts, attempt)
	s.Lose(attempt.Lost...)
	s.refusedSince = time.Time{}

	pause := time.Duration(0)
	for _, earlier := range slices.Backward(s.Attempts) {
		if earlier.Ended.Sub(earlier.Began) >= quickTime || pause == longestPause {
			break
		}
		pause = min(max(2*pause, firstPause), longestPause)
	}
	return attempt.Ended.Add(pause)
}
