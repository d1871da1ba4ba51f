package control

import (
	"syscall"
	"time"

	"tutti/internal/job"
	"tutti/internal/signals"
)

// Action is something that the launcher must do. It carries them out in order.
type Action interface{ isAction() }

type action struct{}

func (action) isAction() {}

// While the ranks run.
type (
	// JobStarted is a job all of whose ranks now run.
	JobStarted struct {
		action
		Job job.ID
	}
	// JobEnded is a job of which no rank is left.
	JobEnded struct {
		action
		Job job.ID
	}
	// Announce tells the user of a failure that does not end the launch.
	Announce struct {
		action
		Failure *job.Failure
	}
	// Bury tells the agents of ranks for which nobody should wait.
	Bury struct {
		action
		Procs []job.Proc
	}
)

// To stop the ranks.
type (
	// Collect shows where the ranks are. Collected follows.
	Collect struct {
		action
		// Idle means that it is not for the time limit.
		Idle bool
	}
	// Stop sends a signal to all ranks, and those that have not started never will.
	Stop struct {
		action
		Signal syscall.Signal
		// These say which ranks have it by another way, as they do in a signals.Signal.
		Source  signals.Source
		ToGroup bool
	}
	// Inquire asks the scheduler why it sent SIGTERM. Inquired follows.
	Inquire struct{ action }
	// RollCall asks which agents still answer. Present follows.
	RollCall struct{ action }
)

// When no rank is left to wait for.
type (
	// ShutDown has the agents clean up and leave. AgentsGone follows.
	ShutDown struct {
		action
		// Failed means that the ranks were stopped. Grace is what remains of an interrupted job's time.
		Failed bool
		Grace  time.Duration
		// Hurried means that nothing may be waited for beyond Grace.
		Hurried bool
	}
	// CutLinks gives the agents up. If they are Overdue through no fault of the reader's, Unfinished follows.
	CutLinks struct {
		action
		Overdue bool
	}
	// Drain writes the ranks' remaining output. Drained follows.
	Drain struct{ action }
	// Summarise comes once, before any Verdict.
	Summarise struct{ action }
	// Explain asks why a host was lost. Explained may follow, before the next action.
	Explain struct {
		action
		Host string
	}
	// Verdict tells the user of the first failure. It comes at most once. It and the later actions go by Core.Result,
	// since the answer to an earlier one may have put the failure in better words.
	Verdict struct{ action }
	// Flush adds what has gone wrong since, and writes tutti's own remaining lines. Flushed follows.
	Flush struct{ action }
	// Exit is the last action, and comes exactly once.
	Exit struct{ action }
)

// Result is the outcome of a launch.
type Result struct {
	// Failure is the first one, or nil. Announced means that the user was told of it when it happened.
	Failure   *job.Failure
	Announced bool
	// Cancellation is the first signal or time limit, even if a failure came before it.
	Cancellation *job.Failure
	// Stopped counts the other ranks that were still running when the job was stopped.
	Stopped int
	// Deserted means that they were stopped for waiting in MPI_Finalize for a dead rank.
	Deserted bool
	// Killed counts those of them that were still there when the grace period ended.
	Killed int
	// Impatient means that a second SIGINT ended it early.
	Impatient bool
	// Overdue means that it was the scheduler's, which no flag makes longer.
	Overdue bool
	// Stuck counts the ranks that survived SIGKILL, on nodes that still answered.
	Stuck int
	// Silent lists the hosts that stopped answering after the first failure.
	Silent []string
	// Dropped means that the launch stopped waiting for the reader of its output.
	Dropped bool
}

// Status returns the launch's exit status.
func (r Result) Status() int {
	if r.Failure == nil {
		return 0
	}
	return r.Failure.Status
}
