package launcher

import (
	"cmp"
	"context"
	"io"
	"slices"
	"syscall"
	"time"

	"tutti/internal/job"
	"tutti/internal/launcher/control"
	"tutti/internal/launcher/restart"
	"tutti/internal/launcher/verdict"
	"tutti/internal/start/bootstrap"
)

// between does some work while no attempt runs, and so no loop hears signals. The work's context ends at an ending
// signal or at the time limit, whose failure is then returned.
func (s *series) between(ctx context.Context, work func(context.Context)) *job.Failure {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var timeUp <-chan time.Time
	if s.command.Timeout > 0 {
		timeUp = time.After(time.Until(s.began.Add(s.command.Timeout)))
	}

	done := make(chan struct{})
	go func() {
		defer close(done)
		work(ctx)
	}()

	var failure *job.Failure
	for failure == nil {
		select {
		case <-done:
			return nil
		case <-timeUp:
			failure = job.TimeLimit(s.command.Timeout)
		case signal := <-s.options.Signals:
			failure = s.withoutRanks(signal)
		}
	}
	cancel()
	<-done
	return failure
}

// withoutRanks takes a signal for which there is no rank, and returns a failure if it ends the launch.
func (s *series) withoutRanks(signal Signal) *job.Failure {
	if signal.Paused != nil {
		close(signal.Paused)
	}

	switch {
	case !job.IsEnding(signal.Number):
		return nil
	case signal.FromSlurm && signal.Number == syscall.SIGTERM:
		return job.Evicted(s.options.Origin.Scheduler, signal.Number)
	}
	return job.Interrupted(signal.Number)
}

// noteCutoffs follows the method's Close, by which time it has heard all that the lost nodes' keepers have said.
func (s *series) noteCutoffs(cutoffs []restart.Cutoff, emptied []int, ended control.Result) {
	for _, node := range s.nodesCalled(ended.Silent) {
		cutoffs = append(cutoffs, restart.Cutoff{At: time.Now(), Node: node})
	}

	method, remote := s.options.Method, s.command.Remote
	tree := restart.Tree{Timeout: cmp.Or(method.Traits().RelayTimeout, remote.Timeout), FanOut: remote.FanOut}
	for _, cutoff := range cutoffs {
		explanation := method.Explain(s.options.Cluster.Nodes[cutoff.Node].Name)
		cutoff.Confirmed = slices.Contains(emptied, cutoff.Node) || bootstrap.TellsOfDeath(explanation)
		s.Cut(cutoff, tree)
	}
}

// awaitedNodes returns by when the lost nodes have killed their ranks, or zero, and the line that explains the wait.
func (s *series) awaitedNodes(before string) (notice string, until time.Time) {
	now := time.Now()
	nodes, until := s.Awaited(now)
	var hosts []string
	for _, node := range nodes {
		hosts = append(hosts, s.options.Cluster.Nodes[node].Name)
	}
	return verdict.HoldBack(until.Sub(now), before, hosts), until
}

// holdBackRetry keeps a launch that its caller may start again from returning while any of its ranks may run.
func (s *series) holdBackRetry(ctx context.Context, last attemptEnd) {
	if !s.command.Settings.Retried || last.Failure == nil {
		return
	}
	s.Lose(last.lost...)
	notice, until := s.awaitedNodes("any retry")
	if until.IsZero() || last.cancellation != nil && last.cancellation.Cause != job.CauseTimeLimit {
		return
	}

	// A job that has reached its time limit is retried like any other, so that limit does not end this wait.
	s.command.Timeout = 0
	if s.options.Stderr != nil {
		_, _ = io.WriteString(s.options.Stderr, verdict.Format(0, notice)) // The job has failed already.
	}
	// A signal only ends the wait. The job's own failure came first, and the caller has had the signal too.
	_ = s.between(ctx, func(ctx context.Context) {
		select {
		case <-time.After(time.Until(until)):
		case <-ctx.Done():
		}
	})
}
