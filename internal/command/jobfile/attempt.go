package jobfile

import (
	"cmp"
	"context"
	"fmt"
	"syscall"
	"time"

	"tutti/internal/command/jobfile/agenda"
	"tutti/internal/command/launch"
	"tutti/internal/command/poollog"
	"tutti/internal/job"
	"tutti/internal/job/leasing"
	"tutti/internal/launcher"
	"tutti/internal/launcher/console"
	"tutti/internal/sys/sigaction"
	"tutti/internal/tree/output"
)

// Launch is a job that is in a pool's queue.
type Launch interface {
	// Await waits for its turn.
	Await(ctx context.Context) error
	// Run returns its first failure, which it has explained. When ctx ends, the job is stopped as by SIGTERM.
	Run(ctx context.Context, streams launch.Streams, signals <-chan launcher.Signal) *job.Failure
	// Usage follows Run.
	Usage() leasing.Usage
	// Report follows Run once the output is written. It writes any report, and returns the first failure.
	Report(failure *job.Failure) *job.Failure
	// Leave is the last call, and gives back its place in the queue or its cores.
	Leave()
}

// attempt is one try at one line.
type attempt struct {
	Line
	agenda.Try
	subject string
	queued  time.Time
	signals chan launcher.Signal
	written *output.History
	// wanted ends when the user cancels the job, and returned is closed when the launch no longer takes signals.
	wanted   context.Context
	cancel   context.CancelCauseFunc
	returned chan struct{}
	// running is the loop's own. started and folder do not change while it is set.
	running bool
	started time.Time
	folder  string

	// Until the attempt has ended, its goroutine alone uses these. launch is nil if the submission has failed.
	launch  Launch
	ended   time.Time
	usage   leasing.Usage
	failure *job.Failure
	state   agenda.State
}

func (s *Sweep) newAttempt(try agenda.Try) *attempt {
	a := &attempt{
		Line: s.options.Due[try.Job-1], Try: try, queued: time.Now(),
		signals: make(chan launcher.Signal, sigaction.Last), returned: make(chan struct{}),
		written: cmp.Or(s.written[try.Job], &output.History{}),
	}
	a.subject = fmt.Sprintf("%s:%d", s.options.File, a.Number)
	a.wanted, a.cancel = context.WithCancelCause(context.Background())
	return a
}

func (s *Sweep) enqueue(a *attempt) error {
	identity := leasing.Identity{Number: a.Job, Line: a.Number, Attempt: a.Attempt, Subject: a.subject}
	terms := launch.Terms{Identity: identity, Avoid: a.Avoid, Urgent: a.Urgent}
	queued, err := s.options.Submit(s.admitting, a.Text, terms)
	if err == nil {
		a.launch = queued
	}
	return err
}

// carryOut runs off the loop, from an attempt's submission to its end.
func (s *Sweep) carryOut(a *attempt) {
	if a.failure == nil {
		a.failure = job.AsFailure(s.await(a))
	}

	switch {
	case a.failure == nil:
		s.launch(a)
	case a.wanted.Err() != nil:
		a.cancelUnstarted()
	case s.admitting.Err() != nil, a.failure.Cause == job.CauseNoTime, a.failure.Cause == job.CauseDrained:
		a.state = agenda.Postponed
	default:
		a.state = agenda.Failed
		s.options.ReportRefusal(a.Text, a.failure)
		a.folder = s.options.Results.keepRefusal(a)
	}
	a.ended = time.Now()
}

func (s *Sweep) await(a *attempt) error {
	ctx, cancel := context.WithCancel(s.admitting)
	defer cancel()
	defer context.AfterFunc(a.wanted, cancel)()

	err := a.launch.Await(ctx)
	return cmp.Or(err, s.admitting.Err(), a.wanted.Err())
}

func (a *attempt) cancelUnstarted() {
	a.state, a.ended = agenda.Cancelled, time.Now()
	a.failure = &job.Failure{
		Cause: job.CauseCancelled, Status: job.StatusSignal + int(syscall.SIGTERM),
		Message: "the job was cancelled before it started",
	}
}

func (s *Sweep) launch(a *attempt) {
	folder, err := s.options.Results.open(a.Line)
	if err != nil {
		a.state, a.failure = agenda.Failed, job.AsFailure(err)
		return
	}

	stdout, stderr := s.options.Screen.writers()
	words := &transcript{stderr: stderr, interrupted: s.interrupted}
	streams := launch.Streams{Stdout: stdout, Stderr: stderr, Messages: words, Written: a.written}
	if folder != nil {
		a.folder = folder.path
		streams.Stdout, streams.Stderr = stream{folder.results, folder.stdout}, stream{folder.results, folder.stderr}
		streams.StdoutFile, streams.StderrFile = folder.stdout, folder.stderr
	}

	a.started = time.Now()
	s.started <- a
	a.failure = a.launch.Run(a.wanted, streams, a.signals)
	close(a.returned)
	a.usage = a.launch.Usage()

	a.failure = cmp.Or(a.failure, s.finish(stdout), s.finish(stderr), folder.close())
	a.failure = a.launch.Report(a.failure)
	a.state = a.outcome(s.interrupted.Err() != nil)

	if a.failure != nil && folder != nil {
		folder.keepVerdict(words.verdict(a.subject, a.failure))
	}
	if a.state != agenda.Interrupted { // The summary tells of all those at once.
		words.release()
		_ = s.finish(stderr)
	}
}

// outcome tells a job that was stopped from outside from one that had failed by itself.
func (a *attempt) outcome(sweepIsInterrupted bool) agenda.State {
	if a.failure == nil {
		return agenda.Succeeded
	}

	cause := a.failure.Cause
	stopped := cause == job.CauseInterrupted || cause == job.CauseCancelled
	if stopped && sweepIsInterrupted || a.failure.Eviction != "" {
		return agenda.Interrupted
	}
	return agenda.Failed
}

// finish writes a job's last line, which has no newline, and returns the failure of losing it.
func (s *Sweep) finish(w *lineWriter) *job.Failure {
	var err error
	written := make(chan struct{})
	go func() { // If it is left, it ends with the process.
		defer close(written)
		err = w.finish()
	}()

	if !awaitReader(s.interrupted, written) {
		return job.AsFailure(context.Cause(s.interrupted))
	}
	if err != nil {
		return console.Unwritable(w.stream, err)
	}
	return nil
}

// record follows the attempt's end.
func (a *attempt) record() poollog.Record {
	seconds := func(d time.Duration) float64 { return d.Round(time.Microsecond).Seconds() }
	r := poollog.Record{
		Text: &a.Text, Line: a.Number, Attempt: a.Attempt, Status: new(0), Name: a.Name, Results: a.folder,
		Queued: a.queued, Started: a.started, Ended: a.ended, Hosts: append([]string{}, a.usage.Hosts...),
		Ranks: a.usage.Ranks, Cores: a.usage.Cores, CoreSeconds: seconds(a.usage.CoreTime),
		CPUSeconds: seconds(a.usage.CPUTime), MaxRSS: a.usage.MaxRSS,
	}
	if !a.started.IsZero() {
		r.Seconds = seconds(a.ended.Sub(a.started))
	}
	if a.failure != nil {
		r.Status, r.Cause = &a.failure.Status, &poollog.Cause{Kind: a.failure.Cause, Message: a.failure.Message}
	}

	switch a.state {
	case agenda.Interrupted:
		r.Stopped = poollog.Interrupted
	case agenda.Cancelled:
		r.Stopped = poollog.Cancelled
	}
	return r
}
