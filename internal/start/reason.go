package start

import (
	"context"
	"syscall"
	"time"

	"tutti/internal/job"
)

// Reason says why a scheduler has ended a job. The zero value means that it has not.
type Reason struct {
	Kind job.Eviction
	// Words is the verdict, as that scheduler's users would put it. It is "" if only the signal is known.
	Words string
	// Allowance, if set, is how long after the signal the ranks may run. The scheduler kills all of tutti a little
	// later, which could then neither give its verdict nor remove the job's files.
	Allowance time.Duration
}

// OnlySignal is the reason of a scheduler that has said nothing beyond its signal.
func OnlySignal() Reason { return Reason{Kind: job.EvictedBySignal} }

// Failure is that of a launch to which the named scheduler has sent a signal for this reason.
func (r Reason) Failure(scheduler string, signal syscall.Signal) *job.Failure {
	failure := job.Evicted(scheduler, signal)
	if r.Words != "" {
		failure.Eviction, failure.Message = r.Kind, r.Words
	}
	return failure
}

// Inquire asks for a reason under a time limit, because the verdict waits for it. A scheduler is at its busiest when
// many jobs end at once, so the limit is long. One that kills tutti sooner than that sets a shorter one.
func Inquire(ctx context.Context, ask func(context.Context) Reason) Reason {
	const limit = 15 * time.Second
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return ask(ctx)
}
