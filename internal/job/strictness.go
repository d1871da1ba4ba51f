package job

import "time"

// Strictness departs from tutti's own rules for which failures stop a job, where a scheduler's or torchrun's rules are to hold.
type Strictness struct {
	// AfterFinalize has a rank's failure stop the others even when it has left MPI.
	AfterFinalize bool
	// SparesOutsiders lets the others run on after the failure of a rank that never entered MPI, unless they wait for it.
	SparesOutsiders bool
	// SparesInsiders lets them run on after a failure between MPI_Init and MPI_Finalize.
	SparesInsiders bool
	// LossDelay, if not zero, has the ranks killed that long after one has ended there, if its node still has others.
	LossDelay time.Duration
	// AbsenceDelay, if not zero, is how long ranks may wait for one that has left without MPI_Init.
	AbsenceDelay time.Duration
	// ExitWait, if not zero, has the ranks killed that long after the first has ended.
	ExitWait time.Duration
	// OutlivesNodes has the ranks go on when a node is lost, even the launcher's.
	OutlivesNodes bool
	// LeavesChildren means that of all that a rank leaves running, only its heir is waited for.
	LeavesChildren bool
	// SparesUnfinalized makes status 0 a success without MPI_Finalize too.
	SparesUnfinalized bool
	// SparesEvicted leaves out the verdict on a job that the scheduler has signalled, which its tasks' statuses judge.
	SparesEvicted bool
	// KillDelay, if not zero, is the time between SIGTERM and SIGKILL after a failure.
	KillDelay time.Duration
	// GraceAfterFailure makes that time the grace period, even if the user has not stated one.
	GraceAfterFailure bool
	// KillsOnAbort has MPI_Abort stop the ranks with SIGKILL alone.
	KillsOnAbort bool

	// ShowsStopped has a task die of the signal with which its rank was stopped after another's failure.
	ShowsStopped bool
	// HidesAbortCode makes MPI_Abort a death by SIGKILL, whatever its code.
	HidesAbortCode bool
}
