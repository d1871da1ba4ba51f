package pool

import (
	"fmt"
	"time"

	"tutti/internal/job"
	"tutti/internal/pool/queue"
	"tutti/internal/sys/deadlines"
)

const (
	// askLimit bounds a question for the allocation's end, since the queue waits for the answer.
	askLimit = 10 * time.Second
	// answerLife is for how long an answer serves to refuse jobs. The limit may be raised at any time.
	answerLife = 10 * time.Second
)

// allocationEnd is what a pool knows of its allocation's time limit.
type allocationEnd struct {
	// at is zero if there is no limit. It means nothing unless known is set.
	at            time.Time
	known, asking bool
	// confirmed is when the scheduler last answered a question that a late job had caused.
	confirmed time.Time
}

func newAllocationEnd(options Options) allocationEnd {
	allocation := options.Cluster.Allocation
	if allocation == nil {
		return allocationEnd{known: true}
	}
	return allocationEnd{at: allocation.End, known: !allocation.End.IsZero()}
}

// left gives no time while the end is unknown, so that only a job with a time limit causes a question.
func (e *allocationEnd) left(now time.Time) time.Duration {
	switch {
	case !e.known:
		return 0
	case e.at.IsZero():
		return queue.Endless
	}
	return max(e.at.Sub(now), 0)
}

// answered keeps what was known if the question has failed.
func (e *allocationEnd) answered(now, end time.Time, err error) {
	if err == nil {
		e.at = end
	}
	if e.known {
		e.confirmed = now
	}
	e.known, e.asking = true, false
}

// timeLimit holds a pool's jobs to the end of its allocation.
type timeLimit struct{ pool *Pool }

// refuseLate refuses the jobs that could not end before the allocation does, once the scheduler has confirmed its end.
func (l timeLimit) refuseLate(now time.Time) {
	p := l.pool
	late := p.scheduler.Late()
	if len(late) == 0 || p.end.asking {
		return
	}
	if now.Sub(p.end.confirmed) > answerLife {
		p.end.asking = true
		p.workers.Go(l.askForEnd)
		return
	}

	for _, id := range late {
		p.scheduler.Release(id)
		p.jobs.refuse(id, tooLate(p.jobs.clients[id].Demand.Time, p.end.left(now)))
	}
	p.jobs.stale = true
}

// askForEnd runs off the loop.
func (l timeLimit) askForEnd() {
	p := l.pool
	ctx, cancel := deadlines.WithLimit(p.life, askLimit)
	defer cancel()
	end, err := p.options.AskForEnd(ctx)

	p.post(func() {
		if err != nil && !p.end.known {
			p.options.Warn(fmt.Sprintf("warning: cannot tell when the allocation ends: %v", err),
				"jobs start whatever their --timeout")
		}
		p.end.answered(time.Now(), end, err)
		p.jobs.stale = true
	})
}

func tooLate(limit, left time.Duration) *job.Failure {
	const form = "not started: its --timeout is %v, and the allocation ends in %v"
	failure := job.Errorf(form, limit, left.Truncate(time.Second))
	failure.Cause = job.CauseNoTime
	return failure.Advise("run it in another allocation, or lower its --timeout")
}
