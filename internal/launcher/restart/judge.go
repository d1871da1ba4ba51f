package restart

import (
	"slices"
	"time"

	"tutti/internal/job"
)

// Ending is what is known of an attempt that ends. More may be known at End than at Judge.
type Ending struct {
	Began time.Time
	// Failure is the first, or nil for a success. Cancellation is a signal or the time limit that came after it.
	Failure, Cancellation *job.Failure
	// Stuck means that some ranks have outlived SIGKILL.
	Stuck bool
	// Lost lists the nodes that have failed or fallen silent, and Blamed those that have the name of Failure's host.
	Lost, Blamed []int
	// Whole means that the scheduler starts the agents together or not at all.
	Whole bool

	// Cutoffs are the losses after which ranks may still run, and Tree says for how long. Judge needs neither.
	Cutoffs []Cutoff
	Tree    Tree
}

// Ruling says what follows a failure.
type Ruling uint8

const (
	// Final ends the launch.
	Final Ruling = iota
	// Restart uses up one of the restarts.
	Restart
	// StartWithout tries the same restart again, without the nodes on which it could not start.
	StartWithout
	// StartAgain tries the same restart again, since the scheduler's controller may only be away for a while.
	StartAgain
)

// Judge decides whether a failure is followed by another attempt. It comes before End, since the user is told at once.
// An attempt that is never judged is the last.
func (s *Series) Judge(now time.Time, ending Ending) Ruling {
	failure := ending.Failure
	// A time limit that only prevents the restart must give its own verdict, as it would a moment earlier or later.
	interrupted := ending.Cancellation != nil && ending.Cancellation.Cause != job.CauseTimeLimit
	cancelled := s.cancelled || interrupted || failure.Cause == job.CauseCancelled
	refused := failure.Cause == job.CauseNodeStart && ending.Whole

	s.ruling = Final
	switch {
	case cancelled, ending.Stuck, failure.OutOfSteps:
	case !s.isStartingAgain():
		if len(s.Attempts) < s.Max && mayPass(failure) {
			s.ruling = Restart
		}
	case ending.Cancellation != nil:
	case len(s.LostIn(ending)) > 0:
		s.ruling = StartWithout
	case refused:
		if s.refusedSince.IsZero() {
			s.refusedSince = now
		}
		if now.Sub(s.refusedSince) < s.StartLimit {
			s.ruling = StartAgain
		}
	}
	return s.ruling
}

// Waive makes the present attempt the last after all, as when its stdin cannot be read again.
func (s *Series) Waive() { s.ruling = Final }

// mayPass reports whether another attempt could go better.
func mayPass(failure *job.Failure) bool {
	switch failure.Cause {
	case job.CauseExit: // A wrapper or the loader gives these two for a program that is missing.
		return failure.Status != job.StatusCannotRun && failure.Status != job.StatusNotFound
	case job.CauseSignal, job.CauseOutOfMemory, job.CauseAbort, job.CauseNoFinalize, job.CauseNoInit,
		job.CauseIdle, job.CauseNodeLost, job.CauseNodeSilent:
		return true
	}
	return false
}

// LostIn returns, in order, the nodes that the present attempt adds to Lost.
func (s *Series) LostIn(ending Ending) []int {
	lost := slices.Clone(ending.Lost)
	if s.blamesDeadNode(ending) {
		lost = append(lost, ending.Blamed...)
	}
	slices.Sort(lost)
	return slices.DeleteFunc(slices.Compact(lost), s.isLost)
}

// blamesDeadNode reports whether a restart has failed to start because of one node. Agents that fail as a whole blame
// their first node, so there the blame counts only for a spare, which has not yet shown that it works.
func (s *Series) blamesDeadNode(ending Ending) bool {
	if s.Plan == nil || len(ending.Blamed) == 0 || ending.Failure.Cause != job.CauseNodeStart {
		return false
	}
	node := ending.Blamed[0]
	return !s.isLost(node) && (!ending.Whole || !s.Plan.Layout.Has(node))
}
