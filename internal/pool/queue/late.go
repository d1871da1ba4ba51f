package queue

import (
	"math"
	"time"
)

// Endless is the time that is left in an allocation with no limit.
const Endless time.Duration = math.MaxInt64

// SetTimeLeft says how long the allocation will last. Start stops at a job that needs longer.
func (s *Scheduler) SetTimeLeft(left time.Duration) { s.timeLeft = max(left, 0) }

func (s *Scheduler) isLate(w *waiter) bool { return w.demand.Time > s.timeLeft }

// Late lists the jobs whose turn it would be, and that need more time than is left. It follows Start. The queue does
// not move on until they are released, or there is more time.
func (s *Scheduler) Late() (ids []int) {
	if s.now.cores == 0 {
		return nil
	}
	for _, w := range s.queue[:min(len(s.queue), Window)] {
		if s.isLate(w) {
			ids = append(ids, w.id)
		}
	}
	return ids
}
