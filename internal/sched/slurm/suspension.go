package slurm

import (
	"context"
	"strings"
	"sync"
	"time"

	"tutti/internal/start"
	"tutti/internal/sys/subprocess"
)

// MindSuspension gives a method the knowledge of whether Slurm has suspended a job. Under salloc the launcher goes on
// meanwhile. It is for ssh too, since a site may move each login into the job.
func MindSuspension(method start.Method, config start.Config, jobID string) start.Method {
	return &suspendable{Method: method, config: config, jobID: jobID}
}

type suspendable struct {
	start.Method
	config start.Config
	jobID  string

	// mu is held during a question, since all links fall silent together and one answer serves them all.
	mu        sync.Mutex
	askedAt   time.Time
	suspended bool
}

// Suspended keeps to the last answer while the controller is away, which can then neither suspend nor resume a job.
func (s *suspendable) Suspended(ctx context.Context) bool {
	const fresh, limit = time.Second, 5 * time.Second
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.askedAt) < fresh {
		return s.suspended
	}

	asking, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	state, err := subprocess.Query(asking, s.config.Processes, queryEnv(s.config.Env),
		"squeue", "--noheader", "--states=all", "--jobs="+s.jobID, "--format=%T")
	if err == nil {
		s.suspended = strings.Contains(state, "SUSPENDED") || strings.Contains(state, "STOPPED")
	}
	if ctx.Err() == nil {
		s.askedAt = time.Now()
	}
	return s.suspended
}
