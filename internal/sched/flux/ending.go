package flux

import (
	"context"
	"sync"

	"tutti/internal/job"
	"tutti/internal/start"
)

// WhyEnded asks about a task's own job, or else about the job that the instance is. For that it goes straight to the
// instance above if it can, since this one shuts down as soon as its script has died.
func (s Scheduler) WhyEnded(ctx context.Context, config start.Config) start.Reason {
	if s.Task(config.Env) != nil {
		return taskOf(config.Env).job.whyEnded(ctx, config.Processes)
	}

	enclosing := fluxJob{id: config.Env.Get(enclosingID), env: config.Env, inside: true}
	if enclosing.id == "" {
		return start.OnlySignal()
	}
	if s.parentURI != "" {
		enclosing.env, enclosing.inside = config.Env.With(job.Env{"FLUX_URI=" + s.parentURI}), false
	}
	return enclosing.whyEnded(ctx, config.Processes)
}

// inJob is any method, inside a job of Flux's.
type inJob struct {
	start.Method
	scheduler Scheduler
	config    start.Config

	mu sync.Mutex
	// reason is kept, since all jobs of a pool ask for it, and Flux may be gone at a later signal.
	reason start.Reason
}

// Traits allow for Flux's killing nothing once the job's own brokers have exited.
func (m *inJob) Traits() start.Traits {
	traits := m.Method.Traits()
	traits.Lenient = true
	return traits
}

func (m *inJob) Inquire(ctx context.Context) start.Reason {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.reason.Words == "" {
		m.reason = m.scheduler.WhyEnded(ctx, m.config)
	}
	return m.reason
}
