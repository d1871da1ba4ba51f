package console

import (
	"errors"
	"syscall"

	"tutti/internal/job"
)

// Unwritable returns the failure of a job whose output has met an error.
func Unwritable(stream job.Stream, err error) *job.Failure {
	failure := job.Errorf("cannot write the job's %v: %v", stream, err)
	failure.Cause = job.CauseOutput
	if errors.Is(err, syscall.EPIPE) {
		// The reader has had enough, as head does. Any other command would die of SIGPIPE, in silence.
		failure.Status, failure.Message = job.StatusSignal+int(syscall.SIGPIPE), ""
	}
	return failure
}
