package launcher

import (
	"context"
	"time"

	"tutti/internal/job"
	"tutti/internal/launcher/control"
	"tutti/internal/launcher/restart"
	"tutti/internal/launcher/verdict"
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

// collectLaunches runs off the loop.
func (l *launcher) collectLaunches() {
	ctx, cancel := context.WithTimeout(l.tasks.life, control.CollectLimit-wayBack/2)
	defer cancel()
	l.tasks.post(event{whereabouts: new(l.options.Script.Whereabouts(ctx))})
}

// launchesCollected turns to the script's own processes if it has no launch.
func (l *launcher) launchesCollected(now time.Time, whereabouts string) {
	switch {
	case !l.core.Collecting():
	case whereabouts == "":
		l.collect(now, control.Collect{})
	default:
		l.messages.Say(verdict.LaunchesAtTimeLimit(whereabouts))
		l.core.Collected(now)
	}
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
