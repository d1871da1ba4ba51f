package job

import (
	"slices"
	"syscall"
	"time"
)

// CatchersLimit is how long the children of dead ranks may go on handling a signal for which Slurm sets no deadline.
const CatchersLimit = 5 * time.Minute

// SignalRules are the user's wishes for signals.
type SignalRules struct {
	// ForwardOnly lists signals that are passed on, and have no other effect.
	ForwardOnly []syscall.Signal
	// GraceStated means that the grace period is the user's own, and so holds after a failure and for Slurm's
	// signals too.
	GraceStated bool
}

// Ends reports whether a signal ends the job.
func (r SignalRules) Ends(signal syscall.Signal) bool {
	return IsEnding(signal) && !slices.Contains(r.ForwardOnly, signal)
}

// IsEnding reports whether a signal ends the job by default.
func IsEnding(signal syscall.Signal) bool {
	switch signal {
	case syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT, syscall.SIGHUP:
		return true
	}
	return false
}

// Eviction is Slurm's reason for a signal that ends the job.
type Eviction string

// The reasons. EvictedBySignal leaves the Slurm job running, and also stands for a reason that is not known.
const (
	EvictedBySignal    Eviction = "signal"
	EvictedByCancel    Eviction = "cancelled"
	EvictedByTime      Eviction = "time-limit"
	EvictedByPreempt   Eviction = "preempted"
	EvictedByNodeFault Eviction = "node-failure"
	EvictedByRequeue   Eviction = "requeued"
)

// Failure is that of a launch that has got a signal for this reason.
func (e Eviction) Failure(signal syscall.Signal) *Failure {
	failure := &Failure{Cause: CauseCancelled, Status: StatusSignal + int(signal), Eviction: e}
	switch e {
	case EvictedByCancel:
		failure.Message = "the Slurm job or its step was cancelled"
	case EvictedByTime:
		failure.Message = "the Slurm job reached its time limit"
	case EvictedByPreempt:
		failure.Message = "the Slurm job was preempted"
	case EvictedByNodeFault:
		failure.Message = "Slurm ended the job because a node failed"
	case EvictedByRequeue:
		failure.Message = "the Slurm job was requeued"
	default:
		failure.Message = "Slurm sent " + SignalName(signal) + " to the job"
	}
	return failure
}
