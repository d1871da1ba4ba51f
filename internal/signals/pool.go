package signals

import (
	"slices"
	"syscall"
	"time"
)

// Pool decides on the signals of a pool. Its zero value has seen none.
type Pool struct{ warnedAt time.Time }

// Warn takes a daemon's report of the scheduler's SIGTERM, and returns whether it is a new event.
func (p *Pool) Warn(now time.Time) bool {
	if within(ReportSpread, p.warnedAt, now) {
		return false
	}
	p.warnedAt = now
	return true
}

// ReachedCommand reports whether a signal to a pool has reached its command too. An interactive shell leaves the
// pool's process group, but a scheduler that reaches the pool's witness goes by descent.
func (s Signal) ReachedCommand(inPoolsGroup bool) bool {
	return s.ToGroup && (inPoolsGroup || s.Source == FromScheduler)
}

// ReachesLaunch reports whether a launch of its own would have heard a signal, given the further ones that it asks for.
// The jobs of a file share one process, which hears what any of them asks for.
func (s Signal) ReachesLaunch(further []syscall.Signal) bool {
	return s.Source == FromScheduler || slices.Contains(Usual(), s.Number) || slices.Contains(further, s.Number)
}
