package start

import (
	"time"

	"tutti/internal/job"
)

// MissingTask is the failure of a step in which some task has not come.
func MissingTask(who string, limit time.Duration) *job.Failure {
	failure := job.Errorf("%s did not start tutti within %v (--node-timeout)", who, limit)
	failure.Cause = job.CauseNoJoin
	return failure
}
