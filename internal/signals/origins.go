package signals

import (
	"syscall"
	"time"
)

// Origins tells who is behind a signal to one of a script's launchers. It comes from the script's agent, whoever has
// sent it, and the launch's ranks may have had a scheduler's by way of their own agents. Its zero value has seen none.
type Origins struct{ scheduledAt times }

// Note takes a signal that the scheduler has sent to a pool, or to its step.
func (o *Origins) Note(now time.Time, number syscall.Signal) {
	o.scheduledAt.note(Signal{Number: number, At: now})
}

// Of allows for the time for which the script's own launcher holds a scheduler's signal back.
func (o *Origins) Of(now time.Time, number syscall.Signal) Source {
	if within(Window+Hold, o.scheduledAt[number], now) {
		return FromScheduler
	}
	return FromUser
}
