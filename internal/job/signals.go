package job

import (
	"cmp"
	"syscall"
)

// SignalRules are the user's wishes for signals.
type SignalRules struct {
	// ForwardOnly lists signals that are passed on, and have no other effect.
	ForwardOnly []syscall.Signal
	// GraceStated means that the grace period is the user's own, and so holds after a failure and for a
	// scheduler's signals too.
	GraceStated bool
	// Ending lists the signals that end the job beside the usual ones.
	Ending []syscall.Signal
}

// Eviction classifies a scheduler's reason for a signal that ends the job. Its values are those of the report.
type Eviction string

// The kinds. EvictedBySignal leaves the scheduler's job running, and also stands for a reason that is not known.
const (
	EvictedBySignal    Eviction = "signal"
	EvictedByCancel    Eviction = "cancelled"
	EvictedByTime      Eviction = "time-limit"
	EvictedByPreempt   Eviction = "preempted"
	EvictedByNodeFault Eviction = "node-failure"
	EvictedByRequeue   Eviction = "requeued"
)

// Evicted returns the failure of a launch to which the named scheduler has sent a signal, for no known reason.
func Evicted(scheduler string, signal syscall.Signal) *Failure {
	return &Failure{
		Cause: CauseCancelled, Status: StatusSignal + int(signal), Eviction: EvictedBySignal,
		Message: cmp.Or(scheduler, "the scheduler") + " sent " + SignalName(signal) + " to the job",
	}
}
