package launcher

import (
	"cmp"
	"context"
	"io"
	"slices"
	"time"

	"tutti/internal/job"
	"tutti/internal/launcher/restart"
	"tutti/internal/launcher/verdict"
	"tutti/internal/signals"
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
	case !signals.IsEnding(signal.Number) && !signals.Ends(s.command.Signals, signal.Number):
		return nil
	case signal.Warns():
		return job.Evicted(s.options.Origin.Scheduler, signal.Number)
	}
	return job.Interrupted(signal.Number)
}

// cutoffs completes an attempt's losses. It must follow the method's Close, by which time that has heard all that the
// lost nodes' keepers have said.
func (s *series) cutoffs(cutoffs []restart.Cutoff, emptied []int, silent []string) ([]restart.Cutoff, restart.Tree) {
	for _, node := range s.nodesCalled(silent) {
		cutoffs = append(cutoffs, restart.Cutoff{At: time.Now(), Node: node})
	}

	method, remote := s.options.Method, s.command.Remote
	for i, cutoff := range cutoffs {
		explanation := method.Explain(s.options.Cluster.Nodes[cutoff.Node].Name)
		cutoffs[i].Confirmed = slices.Contains(emptied, cutoff.Node) || bootstrap.TellsOfDeath(explanation)
	}
	return cutoffs, restart.Tree{Timeout: cmp.Or(method.Traits().RelayTimeout, remote.Timeout), FanOut: remote.FanOut}
}

// explainWait gives the line for a step that waits for the ranks of lost nodes.
func (s *series) explainWait(step restart.Step, before string) string {
	return verdict.HoldBack(time.Until(step.At), before, s.hostsOf(step.Awaited))
}

// holdBack keeps a launch that its caller may start again from returning while any of its ranks may run.
func (s *series) holdBack(ctx context.Context, step restart.Step) {
	notice := verdict.About(s.command.Subject, verdict.Format(0, s.explainWait(step, "any retry")))
	_, _ = io.WriteString(cmp.Or(s.options.Messages, s.options.Stderr, io.Discard), notice) // The job has failed already.

	// A job that has reached its time limit is retried like any other, so that limit does not end this wait.
	s.command.Timeout = 0
	// A signal only ends the wait. The job's own failure came first, and the caller has had the signal too.
	_ = s.between(ctx, func(ctx context.Context) {
		select {
		case <-time.After(time.Until(step.At)):
		case <-ctx.Done():
		}
	})
}
