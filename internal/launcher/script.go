package launcher

import (
	"context"

	"tutti/internal/job"
	"tutti/internal/launcher/restart"
)

// Script is what a pool knows of a job whose only rank has launches of its own.
type Script interface {
	// Stalls brings the word on whether it only waits for other jobs. That time does not count towards its limit.
	Stalls() <-chan bool
	// Whereabouts says where the ranks of its launches are, or "" if none runs.
	Whereabouts(context.Context) string
	// End returns when the processes of its launches are gone, but for those on the nodes that it lists.
	End(context.Context) []restart.Cutoff
}

func stallsOf(script Script) <-chan bool {
	if script == nil {
		return nil
	}
	return script.Stalls()
}

// endScript returns the losses of a script's launches, for which a retry must wait as for the job's own.
func (s *series) endScript(ctx context.Context) (cutoffs []restart.Cutoff) {
	if s.options.Script == nil {
		return nil
	}

	s.command.Timeout = 0 // A script has no further attempt, and its limit must not end this wait.
	_ = s.between(context.WithoutCancel(ctx), func(ctx context.Context) { cutoffs = s.options.Script.End(ctx) })
	for _, cutoff := range cutoffs {
		s.Use(job.LayoutOf([]int{cutoff.Node}))
	}
	return cutoffs
}
