package slurm

import (
	"cmp"
	"context"
	"strings"
	"time"

	"tutti/internal/job"
	"tutti/internal/start"
	"tutti/internal/sys/subprocess"
)

// reasonFor puts a kind of ending into the words of Slurm's users.
func reasonFor(kind job.Eviction) start.Reason {
	words := map[job.Eviction]string{
		job.EvictedByCancel:    "the Slurm job or its step was cancelled",
		job.EvictedByTime:      "the Slurm job reached its time limit",
		job.EvictedByPreempt:   "the Slurm job was preempted",
		job.EvictedByNodeFault: "Slurm ended the job because a node failed",
		job.EvictedByRequeue:   "the Slurm job was requeued",
	}
	return start.Reason{Kind: kind, Words: words[kind]}
}

// Inquire has no step of its own to listen to, so it goes by the controller.
func (d Dialer) Inquire(ctx context.Context) start.Reason { return Scheduler{}.WhyEnded(ctx, d.Config) }

// WhyEnded asks Slurm's controller. With no answer, the signal is all that is known.
func (Scheduler) WhyEnded(ctx context.Context, config start.Config) start.Reason {
	// The news may come from another node before this one is signalled. Some trackers then kill squeue too, and
	// Slurm may send its signal twice.
	const tries = 3
	env := queryEnv(config.Env)
	id := slurmJob(config.Env)

	for range tries {
		answer, err := subprocess.Query(ctx, config.Processes, env,
			"squeue", "--noheader", "--states=all", "--jobs="+id, "--Format=State:30,PreemptTime:30,Reason:100")
		if err == nil || ctx.Err() != nil {
			return reasonFor(evictionInQueue(answer))
		}
	}
	return start.OnlySignal()
}

// Inquire prefers what the step has told srun, since a job that is requeued loses its reason.
func (m *Method) Inquire(ctx context.Context) start.Reason {
	queued := m.Dialer.Inquire(ctx)
	if queued.Kind == job.EvictedByCancel { // which is also how a requeue looks at first
		m.awaitNotice(ctx)
	}

	// A step calls any SIGTERM a cancellation.
	said := m.notice()
	if said == "" || said == job.EvictedByCancel {
		return queued
	}
	return reasonFor(said)
}

func (m *Method) notice() job.Eviction {
	var lines []string
	for _, s := range m.running() {
		lines = append(lines, s.srun.LastLines()...)
	}
	return evictionInLines(lines)
}

// awaitNotice waits while one can still come. It goes by way of srun, and so can be later than the signal.
func (m *Method) awaitNotice(ctx context.Context) {
	const limit, interval = 2 * time.Second, 5 * time.Millisecond
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()

	for _, s := range m.running() {
		for ended := false; !ended && m.notice() == "" && ctx.Err() == nil; {
			ended = s.srun.EndsWithin(ctx, interval)
		}
	}
}

// evictionInQueue reads a job's state, time of preemption and reason. While it completes, its final state is hidden.
func evictionInQueue(answer string) job.Eviction {
	line, _, _ := strings.Cut(answer, "\n") // further lines are other parts of an array or a heterogeneous job
	fields := strings.Fields(line)
	if len(fields) < 3 {
		return job.EvictedBySignal
	}

	state, preempted, reason := fields[0], strings.ContainsAny(fields[1], "0123456789"), fields[2]
	switch {
	case state == "TIMEOUT" || reason == "TimeLimit":
		return job.EvictedByTime
	case state == "PREEMPTED" || preempted:
		return job.EvictedByPreempt
	case state == "NODE_FAIL" || reason == "NodeDown":
		return job.EvictedByNodeFault
	case state == "PENDING" || state == "REQUEUED" || reason == "BeginTime":
		return job.EvictedByRequeue
	case state == "CANCELLED" || state == "COMPLETING":
		return job.EvictedByCancel
	}
	return job.EvictedBySignal
}

// evictionInLines reads the last notice in srun's stderr, such as "*** STEP 1.0 ON n1 CANCELLED AT ... ***".
// It returns "" if there is none.
func evictionInLines(lines []string) (found job.Eviction) {
	for _, line := range lines {
		_, notice, isNotice := strings.Cut(line, " CANCELLED AT ")
		switch {
		case !isNotice:
		case strings.Contains(notice, "TIME LIMIT"):
			found = job.EvictedByTime
		case strings.Contains(notice, "PREEMPTION"):
			found = job.EvictedByPreempt
		case strings.Contains(notice, "NODE FAILURE"):
			found = job.EvictedByNodeFault
		case strings.Contains(notice, "REQUEUE"):
			found = job.EvictedByRequeue
		default:
			found = cmp.Or(found, job.EvictedByCancel)
		}
	}
	return found
}
