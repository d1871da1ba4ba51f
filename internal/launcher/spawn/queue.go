package spawn

import (
	"slices"
	"time"

	"tutti/internal/job"
	"tutti/internal/runtimes/exchange"
)

// spawning is a request to spawn that has not been answered.
type spawning struct {
	to           ticket
	request      exchange.Request
	spec         job.Spec
	patientUntil time.Time
	// added lists the hosts that must be made known before it is placed.
	added []job.Host
	// failure is why it is being withdrawn.
	failure *job.Failure
}

// spawns is the requests that have no plan yet. One is placed at a time, since each takes slots from the next.
type spawns struct {
	// due are to be placed in turn, and waiting found no slots. The latter are in the order of their deadlines.
	due, waiting []*spawning
	placing      *spawning
	// stale means that a job has ended since placing began.
	stale bool
	// warned and refused say that a warning about children, and a refusal to spawn, have been given.
	warned, refused bool
	// absent counts the failed nodes of which the user has been warned.
	absent int
}

// next returns the spawn to be placed now, or nil.
func (s *spawns) next() *spawning {
	if s.placing != nil || len(s.due) == 0 {
		return nil
	}
	s.placing, s.stale = s.due[0], false
	s.due[0] = nil
	s.due = s.due[1:]
	return s.placing
}

func (s *spawns) wait(spawn *spawning) {
	place, _ := slices.BinarySearchFunc(s.waiting, spawn.patientUntil, func(other *spawning, until time.Time) int {
		return other.patientUntil.Compare(until.Add(1))
	})
	s.waiting = slices.Insert(s.waiting, place, spawn)
}

func (s *spawns) slotsFreed() {
	s.due, s.waiting = append(s.waiting, s.due...), nil
	s.stale = true
}

func (s *spawns) deadline() time.Time {
	if len(s.waiting) == 0 {
		return time.Time{}
	}
	return s.waiting[0].patientUntil
}

// expire gives each spawn whose time is up its last try.
func (s *spawns) expire(now time.Time) {
	for len(s.waiting) > 0 && !now.Before(s.deadline()) {
		s.due = append(s.due, s.waiting[0])
		s.waiting = s.waiting[1:]
	}
}
