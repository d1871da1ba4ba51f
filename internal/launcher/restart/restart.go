// Package restart decides whether a launch that has failed starts again, when, and without which nodes.
// It is a pure core.
//
// The launcher carries out one Step at a time, and gets the next by reporting the outcome:
//
//	Start ──► Run ──End──► Replace ──Replaced──► Run ...
//	               └─End──► HoldBack, or Finish
//
// Three things hold whatever fails:
//   - No attempt starts while ranks of an earlier one may run, except on nodes whose new agents end those first.
//   - At most Max restarts follow the first attempt. A restart that never came as far as starting ranks is not counted.
//   - The steps end, because such a restart is tried again only without a further node, or within StartLimit,
//     and a lost node is taken back only once for each restart.
package restart

import (
	"slices"
	"time"

	"tutti/internal/job"
)

const (
	// Two attempts in a row that fail within quickTime are followed by a pause, which doubles while that goes on.
	quickTime                = 10 * time.Second
	firstPause, longestPause = 250 * time.Millisecond, 4 * time.Second
	// startPause is the time between two tries to start a restart's agents.
	startPause = 2 * time.Second
)

// Config holds the limits of a series.
type Config struct {
	// Max is how many restarts are allowed.
	Max int
	// StartLimit is how long a restart is tried again while the scheduler does not start its agents.
	StartLimit time.Duration
	// Retried means that the caller may run the launch again, so a failed one must not return while its ranks may run.
	Retried bool
}

// Attempt is one run of the job.
type Attempt struct {
	Began, Ended time.Time
	// Failure is nil for a success.
	Failure *job.Failure
	// Lost lists the nodes that failed in it.
	Lost []int
}

// Kind says what a Step asks for.
type Kind uint8

const (
	// Run asks for an attempt, which starts nothing before At. End must follow.
	Run Kind = iota
	// Replace asks for the nodes that the scheduler has withdrawn, and for spares. Replaced must follow.
	Replace
	// HoldBack ends the launch at At, or earlier if a signal comes.
	HoldBack
	// Finish ends the launch.
	Finish
)

// Step is what the launcher is to do next.
type Step struct {
	Kind Kind
	At   time.Time
	// Awaited lists the nodes, if any, whose ranks may run until At.
	Awaited []int
	// Cancellation, if set, fails the attempt before it starts anything. The user was promised a restart, and is owed
	// the verdict of one.
	Cancellation *job.Failure
}

// Series is the attempts of one launch. The launcher reads its fields, and only its methods change them.
type Series struct {
	Config
	// Attempts are those that have ended, and Lost is the sorted list of the nodes that no later one may use.
	Attempts []Attempt
	Lost     []int
	// Plan is the last one with which ranks were started, or nil.
	Plan *job.Plan

	// ran and ruling belong to the present attempt. ran means that it has come as far as starting ranks.
	ran    bool
	ruling Ruling
	// opensAt is the end of the pause before the next attempt.
	opensAt time.Time
	// refusedSince is when the present restart first failed to start its agents, or zero.
	refusedSince time.Time
	cancelled    bool

	// used holds the nodes that have had ranks, and goneAt says by when one that was cut off has killed them.
	used   map[int]bool
	goneAt map[int]time.Time
	// readmitted holds, for each node that was lost and is taken back, the number of Attempts when that last happened.
	readmitted map[int]int
}

// New returns a series in which nothing has run.
func New(config Config) *Series {
	return &Series{Config: config, used: map[int]bool{}, goneAt: map[int]time.Time{}, readmitted: map[int]int{}}
}

// Start returns the first step.
func (s *Series) Start(now time.Time) Step {
	s.opensAt = now
	return Step{Kind: Run, At: now}
}

// Begin records that the present attempt starts its ranks.
func (s *Series) Begin(plan *job.Plan) { s.Plan, s.ran = plan, true }

// isStartingAgain reports whether the present attempt is a restart that has started no rank, and so costs nothing.
func (s *Series) isStartingAgain() bool { return s.Plan != nil && !s.ran }

// End takes an attempt whose agents have all gone or been given up.
func (s *Series) End(now time.Time, ending Ending) Step {
	attempt := Attempt{Began: ending.Began, Ended: now, Failure: ending.Failure, Lost: s.LostIn(ending)}
	s.lose(attempt.Lost)
	if s.ran {
		for _, cutoff := range ending.Cutoffs {
			s.cut(cutoff, ending.Tree)
		}
	}

	if s.ruling == Final {
		s.Attempts = append(s.Attempts, attempt)
		return s.conclude(now, ending)
	}

	switch {
	case !s.isStartingAgain():
		s.Attempts = append(s.Attempts, attempt)
		s.opensAt, s.refusedSince = now.Add(s.pause()), time.Time{}
	case len(attempt.Lost) == 0:
		s.opensAt = now.Add(startPause)
	}
	s.ran, s.ruling = false, Final

	if ending.Cancellation != nil {
		return s.cancel(ending.Cancellation)
	}
	return Step{Kind: Replace}
}

// Replaced takes the end of a Replace. cancellation is a signal or the time limit that came meanwhile, or nil.
func (s *Series) Replaced(now time.Time, cancellation *job.Failure) Step {
	if cancellation != nil {
		return s.cancel(cancellation)
	}

	awaited, until := s.awaited(now)
	if !until.After(s.opensAt) {
		return Step{Kind: Run, At: s.opensAt}
	}
	s.opensAt = until
	return Step{Kind: Run, At: until, Awaited: awaited}
}

func (s *Series) cancel(cancellation *job.Failure) Step {
	s.cancelled = true
	return Step{Kind: Run, At: s.opensAt, Cancellation: cancellation}
}

// conclude holds back a launch that may be retried. One that has reached its time limit is retried like any other.
func (s *Series) conclude(now time.Time, last Ending) Step {
	interrupted := last.Cancellation != nil && last.Cancellation.Cause != job.CauseTimeLimit
	awaited, until := s.awaited(now)
	if !s.Retried || last.Failure == nil || interrupted || len(awaited) == 0 {
		return Step{Kind: Finish}
	}
	return Step{Kind: HoldBack, At: until, Awaited: awaited}
}

// pause spaces out quick failures in a row, so that a job which cannot run does not flood its nodes. The first of them
// costs no time.
func (s *Series) pause() (pause time.Duration) {
	next := time.Duration(0)
	for _, earlier := range slices.Backward(s.Attempts) {
		if earlier.Ended.Sub(earlier.Began) >= quickTime || pause == longestPause {
			break
		}
		pause, next = next, min(max(2*next, firstPause), longestPause)
	}
	return pause
}
