// Package jobfile runs a file of jobs in a pool, and keeps the log from which a later run resumes.
//
// One goroutine, the loop, owns the state. Each job that waits or runs has a goroutine of its own.
package jobfile

import (
	"cmp"
	"context"
	"sync"
	"time"

	"tutti/internal/command/jobfile/agenda"
	"tutti/internal/command/launch"
	"tutti/internal/command/poollog"
	"tutti/internal/job"
	"tutti/internal/job/wording"
	"tutti/internal/launcher"
	"tutti/internal/pool/queue"
	"tutti/internal/tree/output"
)

// Pool is what a sweep needs of the one that it runs in.
type Pool interface {
	// Cores counts all, and MaxJobs bounds the jobs that wait or run.
	Cores() int
	MaxJobs() int
	// Exhausted gives nil for as long as the pool has a node.
	Exhausted() *job.Failure
	SetAside(host string)
}

// Options describe a sweep.
type Options struct {
	Work
	// Log is closed by the sweep. Results may be nil.
	Log     *Log
	Results *Results
	// MaxFailures is 0 for no limit.
	Retries, MaxFailures int

	Pool Pool
	// Submit queues the job of a line. It is called off the loop, for one line after the other.
	Submit func(ctx context.Context, line string, terms launch.Terms) (Launch, error)
	// ReportRefusal writes any report of a line whose job the pool has refused. It is called off the loop.
	ReportRefusal func(line string, refusal *job.Failure)

	Screen *Screen
	// Quiet leaves out all of the sweep's own words but the summary of a failure.
	Quiet bool

	// Signals brings this process's, and Rules say which of them end the sweep.
	Signals <-chan launcher.Signal
	Rules   job.SignalRules
	// Suspend stops this process, and returns when it is continued.
	Suspend func()
}

// Sweep is one run of a file of jobs. Its due lines are its jobs, numbered from 1.
type Sweep struct {
	options  Options
	agenda   *agenda.Agenda
	tally    Tally
	narrator *narrator
	// jobs holds those that wait in the pool or run, by number, and running counts the latter.
	jobs           map[int]*attempt
	running        int
	started, ended chan *attempt
	workers        sync.WaitGroup
	// written holds the files of each job that has failed, since any may yet be retried.
	written map[int]*output.History
	// submitted is closed once the pool has answered the latest attempt's submission.
	submitted chan struct{}
	// requests brings work from other goroutines until settled is closed. done is closed after the summary.
	requests      chan func()
	settled, done chan struct{}
	// interrupted ends at the first ending signal, and admitting also when no more jobs are to start.
	interrupted, admitting context.Context
	interrupt              context.CancelCauseFunc
	stopAdmitting          context.CancelFunc
}

// Start begins a sweep. Wait must follow.
func Start(options Options) *Sweep {
	limits := agenda.Config{Jobs: len(options.Due), Retries: options.Retries, MaxFailures: options.MaxFailures}
	s := &Sweep{
		options: options, agenda: agenda.New(limits), jobs: map[int]*attempt{}, written: map[int]*output.History{},
		started: make(chan *attempt), ended: make(chan *attempt), submitted: make(chan struct{}),
		requests: make(chan func()), settled: make(chan struct{}), done: make(chan struct{}),
	}
	close(s.submitted)
	s.tally = Tally{work: options.Work, agenda: s.agenda, began: time.Now(), cores: options.Pool.Cores()}
	s.interrupted, s.interrupt = context.WithCancelCause(context.Background())
	s.admitting, s.stopAdmitting = context.WithCancel(s.interrupted)

	s.narrator = newNarrator(options.Screen, options.Quiet)
	s.narrator.say(options.Opening()...)
	go s.run()
	return s
}

// Wait returns when every line has had its attempts, or when no more may start and the last has ended.
func (s *Sweep) Wait() *Tally {
	<-s.done
	return &s.tally
}

func (s *Sweep) run() {
	defer close(s.done)
	defer s.interrupt(nil)

	s.loop()
	close(s.settled)
	s.workers.Wait()

	s.tally.ended = time.Now()
	s.tally.logError = cmp.Or(s.tally.logError, wording.WithoutPath(s.options.Log.Close()))
	s.conclude()
}

func (s *Sweep) loop() {
	redraw := time.NewTicker(time.Second)
	defer redraw.Stop()
	for s.fill(); len(s.jobs) > 0; s.fill() {
		s.narrator.show(s.tally.progress(s.running, time.Now()))

		select {
		case a := <-s.started:
			a.running = true
			s.running++
		case a := <-s.ended:
			s.retire(a)
		case request := <-s.requests:
			request()
		case signal := <-s.options.Signals:
			s.signalled(signal)
		case <-redraw.C:
		}
	}
}

func (s *Sweep) conclude() {
	var summary string
	if s.tally.Status() != 0 || !s.options.Quiet {
		summary = s.tally.Summary(s.options.Screen.Width())
	}
	s.narrator.conclude(summary)

	for s.interrupted.Err() == nil {
		select {
		case <-s.narrator.done:
			return
		case signal := <-s.options.Signals:
			s.signalled(signal)
		}
	}
	awaitReader(s.interrupted, s.narrator.done)
}

// stop lets the running jobs finish, withdraws the waiting ones, and starts no more.
func (s *Sweep) stop() {
	s.agenda.Stop()
	s.stopAdmitting()
}

// fill keeps as many jobs waiting as the scheduler looks at.
func (s *Sweep) fill() {
	most := s.options.Pool.MaxJobs()
	for len(s.jobs)-s.running < queue.Window && len(s.jobs) < most {
		try, found := s.agenda.Next()
		if !found {
			return
		}
		s.submit(s.newAttempt(try))
	}
}

// submit never waits for the pool. When that is full, it takes a job only after the loop has let another one leave.
func (s *Sweep) submit(a *attempt) {
	turn, submitted := s.submitted, make(chan struct{})
	s.jobs[a.Job], s.submitted = a, submitted

	s.workers.Go(func() {
		<-turn
		a.failure = job.AsFailure(s.enqueue(a))
		close(submitted)

		s.carryOut(a)
		s.ended <- a
	})
}

// retire frees a job's cores last, so that its outcome decides whether the next job starts.
func (s *Sweep) retire(a *attempt) {
	delete(s.jobs, a.Job)
	if a.running {
		s.running--
	}
	if a.launch != nil {
		defer a.launch.Leave()
	}

	s.tally.exhaustion = s.options.Pool.Exhausted()
	losesOutput := s.options.Screen.broken.Load() || s.options.Results.isBroken()
	if s.tally.exhaustion != nil || losesOutput { // Every further job would fail too.
		s.stop()
	}
	s.settle(a)
}

// settle tells the agenda, the log and the tally of an attempt's end.
func (s *Sweep) settle(a *attempt) {
	// Only the loop knows of a cancellation that has come after the job's failure, and that must prevent its retry.
	if a.state == agenda.Failed && a.wanted.Err() != nil {
		a.state = agenda.Cancelled
	}
	a.cancel(nil)

	if s.tally.exhaustion != nil && a.state == agenda.Failed && (isLossOfNode(a.failure) || !a.running) {
		a.state = agenda.Postponed
	}
	ending := agenda.Ending{State: a.state, Hosts: a.usage.Hosts}
	switch {
	case a.failure != nil:
		ending.Blamed = a.failure.Host
	case len(a.usage.LaunchHosts) > 0: // That a node has run a shell does not show that it can run ranks.
		ending.Hosts = a.usage.LaunchHosts
	}
	consequence := s.agenda.End(a.Job, ending)

	delete(s.written, a.Job)
	if a.state == agenda.Failed && !a.written.IsEmpty() {
		s.written[a.Job] = a.written
	}

	record := a.record()
	record.Run, record.PoolCores, record.SetAside = s.tally.began, s.tally.cores, consequence.Excused
	if a.running || a.state != agenda.Postponed {
		s.log(a.Line, record)
	}
	s.tally.add(a, record, consequence.Revived)

	for _, host := range consequence.SetAside {
		s.options.Pool.SetAside(host)
		s.narrator.say("warning: setting " + host + " aside, since lines that failed there have succeeded elsewhere")
	}
	if s.agenda.Stopped() {
		s.stop()
	}
}

func (s *Sweep) log(line Line, record poollog.Record) {
	err := s.options.Log.add(line, record)
	if err != nil && s.tally.logError == nil {
		s.tally.logError = wording.WithoutPath(err)
		s.stop() // A job that cannot be recorded would be run again.
	}
}

func isLossOfNode(failure *job.Failure) bool {
	return failure.Cause == job.CauseNodeLost || failure.Cause == job.CauseNodeSilent ||
		failure.Cause == job.CauseNodeStart
}
