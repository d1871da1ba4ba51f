package job

import "time"

// Strictness departs from tutti's own rules for which failures stop a job, where a scheduler's rules are to hold.
type Strictness struct {
	// AfterFinalize has a rank's failure stop the others even when it has left MPI.
	AfterFinalize bool
	// SparesOutsiders lets the others run on after the failure of a rank that never entered MPI, unless they wait for it.
	SparesOutsiders bool
	// SparesUnfinalized makes status 0 a success without MPI_Finalize too.
	SparesUnfinalized bool
	// SparesEvicted leaves out the verdict on a job that the scheduler has signalled, which its tasks' statuses judge.
	SparesEvicted bool
	// KillDelay, if not zero, is the time between SIGTERM and SIGKILL after a failure.
	KillDelay time.Duration
	// KillsOnAbort has MPI_Abort stop the ranks with SIGKILL alone.
	KillsOnAbort bool

	// ShowsStopped has a task die of the signal with which its rank was stopped after another's failure.
	ShowsStopped bool
	// HidesAbortCode makes MPI_Abort a death by SIGKILL, whatever its code.
	HidesAbortCode bool
}
