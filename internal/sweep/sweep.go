// Package sweep runs a file of jobs in a pool, and keeps the log from which a later run resumes.
package sweep

import (
	"cmp"
	"context"
	"io"
	"sync"
	"time"

	"tutti/internal/job"
	"tutti/internal/schedule"
)

// Launch is a job that is in a pool's queue.
type Launch interface {
	// Await waits for its turn. After an error, Run is not called.
	Await(ctx context.Context) error
	// Run returns its first failure, which has been explained on stderr, and the hosts of its ranks.
	Run(ctx context.Context, stdout, stderr io.Writer) (failure *job.Failure, hosts []string)
}

// Options describe a sweep.
type Options struct {
	Lines []Line
	Log   *Log
	// MaxFailures is 0 for no limit. MaxRunning bounds the jobs that wait or run.
	Retries, MaxFailures, MaxRunning int
	// Submit queues the job of a line.
	Submit func(ctx context.Context, line string) (Launch, error)
	Screen *Screen
	// Warn tells the user, and must not block.
	Warn func(lines []string)
}

// attempt is one try at one line.
type attempt struct {
	Line
	number                 int
	queued, Started, ended time.Time
	Hosts                  []string
	Failure                *job.Failure
}

// news is that an attempt has started, or has ended.
type news struct {
	attempt
	over bool
}

type sweep struct {
	Options
	tally Tally
	// retries go before the lines that are due.
	retries          []attempt
	due              []Line
	waiting, running int
	news             chan news
	workers          sync.WaitGroup
	// admitting ends when no more jobs are to start.
	admitting     context.Context
	stopAdmitting context.CancelFunc
}

// Run returns when every line has had its attempts. When ctx ends, it stops the jobs that run and starts no more.
func Run(ctx context.Context, options Options) Tally {
	s := &sweep{Options: options, news: make(chan news), tally: Tally{All: len(options.Lines), began: time.Now()}}
	s.admitting, s.stopAdmitting = context.WithCancel(ctx)
	defer s.stopAdmitting()
	for _, line := range s.Lines {
		if s.Log.claim(line) {
			s.tally.Skipped++
		} else {
			s.due = append(s.due, line)
		}
	}

	s.Warn(s.Log.warnings())

	redraw := time.NewTicker(time.Second)
	defer redraw.Stop()
	for s.fill(ctx); s.waiting+s.running > 0; s.fill(ctx) {
		s.Screen.progress(s.tally.progress(s.running, time.Now()))
		select {
		case n := <-s.news:
			s.take(n)
		case <-redraw.C:
		}
	}
	s.workers.Wait()
	s.tally.LogError = cmp.Or(s.tally.LogError, withoutPath(s.Log.Close()))
	s.Screen.progress("")
	return s.tally
}

// fill keeps as many jobs waiting as the scheduler looks at.
func (s *sweep) fill(ctx context.Context) {
	for s.admitting.Err() == nil && s.waiting < schedule.Window && s.waiting+s.running < s.MaxRunning {
		var a attempt
		switch {
		case len(s.retries) > 0:
			a, s.retries = s.retries[0], s.retries[1:]
		case len(s.due) > 0:
			a, s.due = attempt{Line: s.due[0], number: 1}, s.due[1:]
		default:
			return
		}

		a.queued = time.Now()
		launch, err := s.Submit(s.admitting, a.Text)
		s.waiting++
		s.workers.Go(func() { s.news <- news{s.try(ctx, a, launch, err), true} })
	}
}

// try runs off the loop. err is that of the submission.
func (s *sweep) try(ctx context.Context, a attempt, launch Launch, err error) attempt {
	if err == nil {
		err = launch.Await(s.admitting)
	}
	if err != nil {
		a.Failure, a.ended = job.AsFailure(err), time.Now()
		return a
	}

	a.Started = time.Now()
	s.news <- news{attempt: a}
	stdout, stderr := s.Screen.writers()
	a.Failure, a.Hosts = launch.Run(ctx, stdout, stderr)
	stdout.finish()
	stderr.finish()
	a.ended = time.Now()
	return a
}

func (s *sweep) take(n news) {
	switch {
	case !n.over:
		s.waiting--
		s.running++
	case !n.Started.IsZero():
		s.running--
		s.settle(n.attempt)
	case s.admitting.Err() != nil: // it was withdrawn, and so was no attempt
		s.waiting--
	default:
		s.waiting--
		s.settle(n.attempt)
	}
}

func (s *sweep) settle(a attempt) {
	err := s.Log.add(a)
	if err != nil && s.tally.LogError == nil {
		s.tally.LogError = withoutPath(err)
		s.stopAdmitting() // a job that cannot be recorded would be run again
	}
	if a.Failure != nil && s.Screen.broken.Load() { // every further job would fail too
		s.stopAdmitting()
	}

	switch {
	case a.Failure == nil:
		s.tally.Succeeded++
	case a.number <= s.Retries && !a.Started.IsZero() && s.admitting.Err() == nil:
		s.retries = append(s.retries, attempt{Line: a.Line, number: a.number + 1})
	default:
		s.tally.fail(a)
	}
	if s.MaxFailures > 0 && s.tally.Failed >= s.MaxFailures {
		s.stopAdmitting()
	}
}
