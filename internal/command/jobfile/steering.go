package jobfile

import (
	"maps"
	"slices"
	"time"

	"tutti/internal/command/jobfile/agenda"
	"tutti/internal/debug/diagnosis"
	"tutti/internal/job"
)

// State is how far a sweep has got.
type State struct {
	// Counts has the successes of earlier runs among those that are done.
	diagnosis.Counts
	// Jobs holds all that run, and then the first that wait.
	Jobs []JobState
}

// JobState is a line that runs or waits.
type JobState struct {
	Number, Line, Attempt int
	Text, Dir             string
	// Results is its folder, or "".
	Results string
	Running bool
	// Since is when it started, or began to wait.
	Since time.Time
}

// call has the loop run a request, and reports false if that has ended. It may wait for a suspension to end.
func (s *Sweep) call(request func()) bool {
	done := make(chan struct{})
	served := func() {
		request()
		close(done)
	}

	select {
	case s.requests <- served:
		<-done
		return true
	case <-s.settled:
		return false
	}
}

// State lists at most limit of the jobs that wait.
func (s *Sweep) State(limit int) (state State) {
	if !s.call(func() { state = s.state(limit) }) {
		return s.state(limit) // Nothing that it reads changes any more.
	}
	return state
}

func (s *Sweep) state(limit int) State {
	count := s.agenda.Count
	state := State{Counts: diagnosis.Counts{
		Done: s.options.Done + count(agenda.Succeeded), Failed: count(agenda.Failed), Cancelled: count(agenda.Cancelled),
		Running: s.running, Waiting: count(agenda.Due) + count(agenda.Out) - s.running,
		Left: count(agenda.Postponed) + count(agenda.Interrupted),
	}}

	var waiting []JobState
	for _, number := range slices.Sorted(maps.Keys(s.jobs)) {
		a := s.jobs[number]
		described := s.describe(a.Try, a.queued)
		if a.running {
			described.Running, described.Since, described.Results = true, a.started, a.folder
			state.Jobs = append(state.Jobs, described)
		} else {
			waiting = append(waiting, described)
		}
	}
	if s.agenda.Stopped() {
		state.Waiting, state.Left = 0, state.Left+state.Waiting
		return state
	}

	for try := range s.agenda.Upcoming() {
		if len(waiting) >= limit {
			break
		}
		waiting = append(waiting, s.describe(try, s.tally.began))
	}
	state.Jobs = append(state.Jobs, waiting[:min(len(waiting), limit)]...)
	return state
}

func (s *Sweep) describe(try agenda.Try, since time.Time) JobState {
	line := s.options.Due[try.Job-1]
	return JobState{
		Number: try.Job, Line: line.Number, Attempt: try.Attempt, Text: line.Text, Dir: line.dir, Since: since,
	}
}

// Cancel ends a job as SIGTERM would, or takes it off the list. It reports false if the job neither runs nor waits.
func (s *Sweep) Cancel(number int) (found bool) {
	s.call(func() { found = s.cancel(number) })
	return found
}

func (s *Sweep) cancel(number int) bool {
	state, known := s.agenda.StateOf(number)
	switch {
	case known && state == agenda.Out:
		s.jobs[number].cancel(job.Cancelled())
	case known && state == agenda.Due:
		a := s.newAttempt(s.agenda.Take(number))
		a.cancelUnstarted()
		s.settle(a)
	default:
		return false
	}
	return true
}

// Drain lets the running jobs finish, and leaves all other lines for the next run.
func (s *Sweep) Drain() {
	s.call(func() {
		s.tally.drained = true
		s.stop()
	})
}
