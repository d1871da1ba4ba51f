package task

import (
	"sync"
	"syscall"

	"tutti/internal/job"
	"tutti/internal/sched"
)

// Adopted returns the role of a task that a scheduler's plug-in has put under tutti.
func Adopted(scheduler sched.TaskStarter, task sched.Task) *Role { return newRole(scheduler, task) }

// fate gathers how a task's rank and job have ended.
type fate struct {
	mu sync.Mutex
	// stopping means that the agent has had the rank told to end, and interrupted that the task itself has been told.
	stopping, interrupted bool
	// warned means that the rank was sent SIGTERM, as it is after any failure but MPI_Abort.
	warned bool

	exited bool
	status syscall.WaitStatus
	// stopped means that the rank has died of being told to end.
	stopped bool

	// failure is the job's, which only task 0 learns.
	failure *job.Failure
}

func (f *fate) note(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
}

func (f *fate) signalled(signal syscall.Signal) {
	f.note(func() {
		f.stopping = f.stopping || stops(signal)
		f.warned = f.warned || signal == syscall.SIGTERM
	})
}

func (f *fate) rankExited(status syscall.WaitStatus) {
	f.note(func() { f.exited, f.status, f.stopped = true, status, f.stopping && stops(status.Signal()) })
}

func stops(signal syscall.Signal) bool { return signal == syscall.SIGTERM || signal == syscall.SIGKILL }

// RanksEnding takes the status of Run, and gives that with which the task's own rank has ended, or its signal. So the
// scheduler reports what it would without tutti. Only a rank that tutti has stopped may count as a success, since its
// signal would hide the failure that was the cause.
func (r *Role) RanksEnding(ofRun int, rules job.Strictness) (status int, signal syscall.Signal) {
	f := &r.fate
	f.mu.Lock()
	defer f.mu.Unlock()

	aborted := f.failure != nil && f.failure.Cause == job.CauseAbort
	// Of all tasks' signals, the scheduler reports the highest.
	killed := f.failure != nil && f.failure.KilledStep && f.status.Signal() <= syscall.SIGKILL
	switch {
	case killed, aborted && (rules.HidesAbortCode || f.failure.Status == 0):
		return job.StatusSignal + int(syscall.SIGKILL), syscall.SIGKILL
	case !f.exited:
		return ofRun, 0
	case f.status.Signaled() && (!f.stopped || f.interrupted || f.warned && rules.ShowsStopped):
		return job.StatusSignal + int(f.status.Signal()), f.status.Signal()
	case f.status.ExitStatus() > 0:
		return f.status.ExitStatus(), 0
	case f.failure != nil && f.isShownByTasks():
		return 0, 0
	}
	return ofRun, 0
}

// isShownByTasks reports whether every rank that the job's failure has harmed has its own task end badly.
func (f *fate) isShownByTasks() bool {
	cause := f.failure.Cause
	return cause == job.CauseExit || cause == job.CauseSignal || f.failure.Eviction != ""
}
