package launcher

import (
	"time"

	"tutti/internal/sys/deadlines"
)

const (
	// stallDelay is how long start-up may make no progress before the user is told.
	stallDelay = 10 * time.Second
	// The progress line appears after progressDelay, and is redrawn every progressInterval.
	progressDelay, progressInterval = time.Second, 200 * time.Millisecond
)

// startUp says when to look at a start that is slow.
type startUp struct {
	redrawAt, stalledAt time.Time
	// silent means that the user has been told of a stall, or wants to hear nothing.
	silent bool
}

func newStartUp(now time.Time, quiet bool) startUp {
	if quiet {
		return startUp{silent: true}
	}
	return startUp{redrawAt: now.Add(progressDelay), stalledAt: now.Add(stallDelay)}
}

// progressed notes that a node has become ready, or that a rank has begun MPI_Init.
func (s *startUp) progressed(now time.Time) {
	if !s.silent {
		s.stalledAt = now.Add(stallDelay)
	}
}

func (s *startUp) deadline() time.Time { return deadlines.Earliest(s.redrawAt, s.stalledAt) }

// tick returns what has become due. Neither is due again unless drawn or progressed is called.
func (s *startUp) tick(now time.Time) (redraw, stalled bool) {
	passed := func(due *time.Time) bool {
		if due.IsZero() || now.Before(*due) {
			return false
		}
		*due = time.Time{}
		return true
	}
	return passed(&s.redrawAt), passed(&s.stalledAt)
}

func (s *startUp) drawn(now time.Time) { s.redrawAt = now.Add(progressInterval) }

func (s *startUp) told() { s.silent = true }
