// Package jobfile runs a file of jobs in a pool, and keeps the log from which a later run resumes.
//
// One goroutine, the loop, owns the state. Each job that waits or runs has a goroutine of its own.
package jobfile

import (
	"cmp"
	"context"
	"io"
	"sync"
	"time"

	"tutti/internal/job"
	"tutti/internal/launcher"
	"tutti/internal/launcher/console"
	"tutti/internal/pool/queue"
	"tutti/internal/sys/sigaction"
)

// Launch is a job that is in a pool's queue.
type Launch interface {
	// Await waits for its turn.
	Await(ctx context.Context) error
	// Run returns its first failure, which has been explained on stderr, and the hosts of its ranks.
	Run(stdout, stderr io.Writer, signals <-chan launcher.Signal) (failure *job.Failure, hosts []string)
	// Report follows Run once the output is written. It writes any report, and returns the first failure.
	Report(failure *job.Failure) *job.Failure
	// Leave is the last call, and gives back its place in the queue or its cores.
	Leave()
}

// Options describe a sweep.
type Options struct {
	// File names the file of jobs in messages.
	File  string
	Lines []Line
	// Log is closed by Run.
	Log *Log
	// MaxFailures is 0 for no limit. MaxRunning bounds the jobs that wait or run.
	Retries, MaxFailures, MaxRunning int
	// Submit queues the job of a line.
	Submit func(ctx context.Context, line string) (Launch, error)
	// ReportRefusal writes any report of a line whose job the pool has refused. It is called off the loop.
	ReportRefusal func(line string, refusal *job.Failure)
	// Exhausted gives nil for as long as the pool has a node.
	Exhausted func() *job.Failure

	Screen *Screen
	// Quiet leaves out all of the sweep's own words but the summary of a failure.
	Quiet bool

	// Signals brings this process's, and Rules say which of them end the sweep.
	Signals <-chan launcher.Signal
	Rules   job.SignalRules
	// Suspend stops this process, and returns when it is continued.
	Suspend func()
}

// attempt is one try at one line.
type attempt struct {
	Line
	number                 int
	queued, Started, ended time.Time
	Hosts                  []string
	Failure                *job.Failure
}

// queued is an attempt that waits or runs. Until that has ended, its goroutine alone uses the times and the outcome.
type queued struct {
	attempt
	// launch is nil if the submission has failed.
	launch  Launch
	signals chan launcher.Signal
	// returned is closed when the launch no longer takes signals.
	returned chan struct{}
	// running is the loop's own.
	running bool
}

type runner struct {
	Options
	tally Tally
	// retries go before the lines that are due.
	retries []attempt
	due     []Line
	// jobs holds those that wait or run, of which running counts the latter.
	jobs           map[*queued]bool
	running        int
	started, ended chan *queued
	workers        sync.WaitGroup
	// interrupted ends at the first ending signal, and admitting also when no more jobs are to start.
	interrupted, admitting context.Context
	interrupt              context.CancelCauseFunc
	stopAdmitting          context.CancelFunc
}

// Run returns when every line has had its attempts, or when no more may start and the last has ended.
func Run(options Options) Tally {
	s := &runner{
		Options: options, tally: Tally{All: len(options.Lines), began: time.Now()},
		jobs: map[*queued]bool{}, started: make(chan *queued), ended: make(chan *queued),
	}
	s.interrupted, s.interrupt = context.WithCancelCause(context.Background())
	defer s.interrupt(nil)
	s.admitting, s.stopAdmitting = context.WithCancel(s.interrupted)
	defer s.stopAdmitting()

	for _, line := range s.Lines {
		if s.Log.claim(line) {
			s.tally.Skipped++
		} else {
			s.due = append(s.due, line)
		}
	}
	var warnings []string
	if !s.Quiet {
		warnings = s.Log.warnings()
	}

	narrator := newNarrator(s.Screen, warnings)
	s.loop(narrator)
	s.tally.logError = cmp.Or(s.tally.logError, withoutPath(s.Log.Close()))
	s.conclude(narrator)
	return s.tally
}

func (s *runner) loop(narrator *narrator) {
	redraw := time.NewTicker(time.Second)
	defer redraw.Stop()
	for s.fill(); len(s.jobs) > 0; s.fill() {
		if !s.Quiet {
			narrator.show(s.tally.progress(s.running, time.Now()))
		}

		select {
		case q := <-s.started:
			q.running = true
			s.running++
		case q := <-s.ended:
			s.retire(q)
		case signal := <-s.Signals:
			s.signalled(signal)
		case <-redraw.C:
		}
	}
	s.workers.Wait()
}

// conclude says nothing of a run that did every line well, unless someone is watching.
func (s *runner) conclude(narrator *narrator) {
	var summary []string
	notable := s.tally.Skipped > 0 || s.Screen.Width() > 0
	if s.tally.Status() != 0 || notable && !s.Quiet {
		summary = s.tally.Summary(s.File)
	}
	narrator.conclude(summary)

	for s.interrupted.Err() == nil {
		select {
		case <-narrator.done:
			return
		case signal := <-s.Signals:
			s.signalled(signal)
		}
	}
	awaitReader(s.interrupted, narrator.done)
}

// fill keeps as many jobs waiting as the scheduler looks at.
func (s *runner) fill() {
	for s.admitting.Err() == nil && len(s.jobs)-s.running < queue.Window && len(s.jobs) < s.MaxRunning {
		var a attempt
		switch {
		case len(s.retries) > 0:
			a, s.retries = s.retries[0], s.retries[1:]
		case len(s.due) > 0:
			a, s.due = attempt{Line: s.due[0], number: 1}, s.due[1:]
		default:
			return
		}
		s.submit(a)
	}
}

func (s *runner) submit(a attempt) {
	a.queued = time.Now()
	q := &queued{attempt: a, signals: make(chan launcher.Signal, sigaction.Last), returned: make(chan struct{})}
	launch, err := s.Submit(s.admitting, a.Text)
	if err == nil {
		q.launch = launch
	}

	s.jobs[q] = true
	s.workers.Go(func() {
		q.Failure = job.AsFailure(err)
		if err == nil {
			s.try(q)
		}
		if q.Started.IsZero() && s.admitting.Err() == nil {
			s.ReportRefusal(q.Text, q.Failure)
		}
		q.ended = time.Now()
		s.ended <- q
	})
}

// try runs off the loop.
func (s *runner) try(q *queued) {
	err := cmp.Or(q.launch.Await(s.admitting), s.admitting.Err())
	if err != nil {
		q.Failure = job.AsFailure(err)
		return
	}

	q.Started = time.Now()
	s.started <- q
	stdout, stderr := s.Screen.writers()
	q.Failure, q.Hosts = q.launch.Run(stdout, stderr, q.signals)
	close(q.returned)

	q.Failure = cmp.Or(q.Failure, s.finish(stdout), s.finish(stderr))
	q.Failure = q.launch.Report(q.Failure)
}

// finish writes a job's last line, which has no newline, and returns the failure of losing it.
func (s *runner) finish(w *lineWriter) *job.Failure {
	var err error
	written := make(chan struct{})
	go func() { // if it is left, it ends with the process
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

// retire frees a job's cores last, so that its outcome decides whether the next job starts.
func (s *runner) retire(q *queued) {
	delete(s.jobs, q)
	if q.running {
		s.running--
	}
	if q.launch != nil {
		defer q.launch.Leave()
	}

	s.tally.exhaustion = s.Exhausted()
	if s.tally.exhaustion != nil || s.Screen.broken.Load() { // every further job would fail too
		s.stopAdmitting()
	}
	withdrawn := !q.running && s.admitting.Err() != nil
	if !withdrawn {
		s.settle(q.attempt)
	}
}

func (s *runner) settle(a attempt) {
	err := s.Log.add(a)
	if err != nil && s.tally.logError == nil {
		s.tally.logError = withoutPath(err)
		s.stopAdmitting() // a job that cannot be recorded would be run again
	}

	switch {
	case a.Failure == nil:
		s.tally.Succeeded++
	case s.tally.exhaustion != nil && isLossOfNode(a.Failure): // the line is not at fault, and is left to run
	case a.number <= s.Retries && !a.Started.IsZero() && s.admitting.Err() == nil:
		s.retries = append(s.retries, attempt{Line: a.Line, number: a.number + 1})
	default:
		s.tally.fail(a)
	}
	if s.MaxFailures > 0 && s.tally.Failed >= s.MaxFailures {
		s.stopAdmitting()
	}
}

func isLossOfNode(failure *job.Failure) bool {
	return failure.Cause == job.CauseNodeLost || failure.Cause == job.CauseNodeSilent ||
		failure.Cause == job.CauseNodeStart
}
