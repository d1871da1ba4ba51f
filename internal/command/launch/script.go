package launch

import (
	"context"
	"slices"
	"sync"
	"time"

	"tutti/internal/job"
	"tutti/internal/job/leasing"
	"tutti/internal/launcher"
	"tutti/internal/signals"
	"tutti/internal/tree/wire"
)

// makeScript turns a command of one rank into a script, and returns the terms for the pool.
func makeScript(command *job.Command) *wire.ScriptTerms {
	command.State.Script = leasing.NewScriptAddress()

	// What is meant for ranks is left to its launches.
	settings := &command.Settings
	settings.PMI, settings.Buffering = job.PMISettings{LibPMIx: job.NoLibrary}, job.BufferFully
	settings.Topology.Sharing = job.ShareOff
	command.Spec.Policy.Unthreaded = true

	return &wire.ScriptTerms{
		Address: command.State.Script, Grace: command.Grace, Signals: command.Signals,
		KeepDaemons: settings.KeepDaemons, Retried: command.State.Retried,
	}
}

// runScript keeps the time limit itself, since the time for which the script only waits for other jobs does not count.
func (s *Submission) runScript(ctx context.Context) launcher.Result {
	ctx, cancel := context.WithCancelCause(ctx)
	command, options := s.command, s.options
	command.Timeout = 0
	passed := make(chan launcher.Signal)
	options.Signals = passed

	var beside sync.WaitGroup
	ended, end := context.WithCancel(context.Background())
	beside.Go(func() { s.passSignals(ended, passed) })
	if limit := s.command.Timeout; limit > 0 {
		beside.Go(func() { keepTime(ended, limit, s.client.Stalls(), func() { cancel(job.TimeLimit(limit)) }) })
	}

	result := newSteering(ctx, command.Spec.Env, s.client).run(command, options)
	end()
	cancel(nil)
	beside.Wait()

	s.account, _ = s.client.Account(context.Background()) // A pool that has ended has ended the launches too.
	result.Failure = s.explain(result.Failure)
	return result
}

// passSignals tells the pool of the scheduler's, for the script's launchers will ask.
func (s *Submission) passSignals(ctx context.Context, to chan<- launcher.Signal) {
	for {
		select {
		case signal := <-s.options.Signals:
			if signal.Source == signals.FromScheduler {
				s.client.Tell(wire.Pool{Script: &wire.Script{Scheduled: signal.Number}})
			}
			select {
			case to <- signal:
			case <-ctx.Done():
			}
		case <-ctx.Done():
			return
		}
	}
}

// keepTime calls expire once a limit has passed outside of stalls.
func keepTime(ctx context.Context, left time.Duration, stalls <-chan bool, expire func()) {
	for stalled := false; ; {
		var due <-chan time.Time
		if !stalled {
			due = time.After(left)
		}
		began := time.Now()

		select {
		case next := <-stalls:
			if !stalled {
				left -= time.Since(began)
			}
			stalled = next
		case <-due:
			expire()
			return
		case <-ctx.Done():
			return
		}
	}
}

// explain replaces the failure of a script that has exited with the status of one of its launches.
func (s *Submission) explain(failure *job.Failure) *job.Failure {
	if failure == nil || failure.Cause != job.CauseExit || s.account.Failures[failure.Status] == nil {
		return failure
	}
	return s.account.Failures[failure.Status]
}

// withLaunches takes the usage of a job's own ranks, and adds that of its launches if it is a script.
func (s *Submission) withLaunches(own leasing.Usage) leasing.Usage {
	usage := s.account.Usage
	if len(usage.Hosts) == 0 {
		return own
	}
	usage.CPUTime += own.CPUTime
	usage.MaxRSS = max(usage.MaxRSS, own.MaxRSS)

	if failure := s.result.Failure; failure != nil && slices.Contains(usage.Hosts, failure.Host) {
		others := slices.DeleteFunc(slices.Clone(usage.Hosts), func(host string) bool { return host == failure.Host })
		usage.Hosts = append([]string{failure.Host}, others...)
	}
	return usage
}
