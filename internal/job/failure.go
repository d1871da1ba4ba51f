package job

import (
	"errors"
	"fmt"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// The exit statuses that are tutti's own.
const (
	StatusLeftEarly = 1
	StatusTimeLimit = 124
	StatusTutti     = 125
	StatusCannotRun = 126
	StatusNotFound  = 127
	StatusSignal    = 128
)

// Cause classifies a Failure.
type Cause string

// The causes of failure.
const (
	CauseExit        Cause = "exit"
	CauseSignal      Cause = "signal"
	CauseOutOfMemory Cause = "out-of-memory"
	CauseAbort       Cause = "abort"
	CauseNoFinalize  Cause = "no-finalize"
	CauseNoInit      Cause = "no-init"
	CauseSingletons  Cause = "singletons"
	CauseInterrupted Cause = "interrupted"
	CauseCancelled   Cause = "cancelled"
	CauseTimeLimit   Cause = "time-limit"
	CauseIdle        Cause = "idle-timeout"
	CauseNoSlots     Cause = "no-slots"
	CauseNoTime      Cause = "no-time"
	CauseDrained     Cause = "drained"
	CauseNoJoin      Cause = "no-join"
	CauseStart       Cause = "start"
	CauseNodeLost    Cause = "node-lost"
	CauseNodeSilent  Cause = "node-silent"
	CauseNodeStart   Cause = "node-start"
	CauseOutput      Cause = "output"
	CauseSetup       Cause = "setup"
)

// Failure says why a job ended badly, in words for its user.
type Failure struct {
	Cause  Cause
	Status int
	// Proc is the rank at fault, or nil.
	Proc    *Proc
	Host    string
	Message string
	// Advice is the next step, when one is known.
	Advice string
	// Note is a detail that is shown below the verdict.
	Note string
	// Deed is the part of Message that says what the rank did, and Code is what it gave to MPI_Abort.
	Deed string
	Code int
	// Fate is the part of Message that says why the link to a node ended, if that is the failure.
	Fate string
	// Eviction is set if Slurm ended the job.
	Eviction Eviction
	// OutOfSteps means that Slurm will start no further step of the job.
	OutOfSteps bool
	// KilledStep means that the other ranks got SIGKILL for it, because they would have had that from the scheduler.
	KilledStep bool
}

func (f *Failure) Error() string { return f.Message }

// Errorf returns a failure of tutti's own, one that no rank caused.
func Errorf(format string, args ...any) *Failure {
	return &Failure{Cause: CauseSetup, Status: StatusTutti, Message: fmt.Sprintf(format, args...)}
}

// Interrupted returns the failure of a launch that the user has ended with a signal.
func Interrupted(signal syscall.Signal) *Failure {
	message := "interrupted by " + SignalName(signal)
	return &Failure{Cause: CauseInterrupted, Status: StatusSignal + int(signal), Message: message}
}

// Cancelled returns the failure of a job that its user has ended with tutti cancel.
func Cancelled() *Failure {
	const message = "the job was cancelled with `tutti cancel`"
	return &Failure{Cause: CauseCancelled, Status: StatusSignal + int(syscall.SIGTERM), Message: message}
}

// TimeLimit returns the failure of a launch that has lasted as long as --timeout allows.
func TimeLimit(limit time.Duration) *Failure {
	message := fmt.Sprintf("the job reached its time limit of %v", limit)
	return &Failure{Cause: CauseTimeLimit, Status: StatusTimeLimit, Message: message}
}

// Advise sets the next step.
func (f *Failure) Advise(format string, args ...any) *Failure {
	f.Advice = fmt.Sprintf(format, args...)
	return f
}

// Lines gives the cause and the next step.
func (f *Failure) Lines() []string {
	if f.Advice == "" {
		return []string{f.Message}
	}
	return []string{f.Message, f.Advice}
}

// AsFailure returns the Failure within err, or makes one of it. Nil stays nil.
func AsFailure(err error) *Failure {
	if err == nil {
		return nil
	}
	if failure, ok := errors.AsType[*Failure](err); ok {
		whole := *failure
		if whole.Message = err.Error(); whole != *failure {
			return &whole // with the context that was wrapped around it
		}
		return failure
	}
	return Errorf("%v", err)
}

// String names the rank for a message.
func (p Proc) String() string {
	if p.Job > First {
		return fmt.Sprintf("rank %d of spawned job %d", p.Rank, p.Job)
	}
	return fmt.Sprintf("rank %d", p.Rank)
}

// SignalName gives a name such as SIGSEGV.
func SignalName(signal syscall.Signal) string {
	if name := unix.SignalName(signal); name != "" {
		return name
	}
	return fmt.Sprintf("signal %d", int(signal))
}

// Fate says how a process ended, as the end of a sentence about it.
func Fate(status syscall.WaitStatus) string {
	if status.Signaled() {
		return "was killed by " + SignalName(status.Signal())
	}
	return fmt.Sprintf("exited with status %d", status.ExitStatus())
}
