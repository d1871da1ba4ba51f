package start

import "tutti/internal/job"

// Absent is the failure to reach a host that may not be up yet. No login has begun, so another try does no harm.
type Absent struct{ Failure *job.Failure }

func (a Absent) Error() string { return a.Failure.Error() }

func (a Absent) Unwrap() error { return a.Failure }
