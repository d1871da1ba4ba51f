package tracer

import (
	"time"

	"golang.org/x/sys/unix"
)

// This file holds the decisions about one call that a stop has cut short. It does no I/O and reads no clock.

const (
	interrupted = -int64(unix.EINTR)
	// A tracer sees these results in the place of EINTR, where the kernel has yet to decide on a restart.
	firstRestartCode, lastRestartCode = -512, -516

	// maxHandlerStops bounds how far a handler is followed, since one may jump away and never return.
	maxHandlerStops = 1000
)

// position is the instruction after a system call, and the stack there.
type position struct{ pc, stack uint64 }

// call is a system call that a thread is leaving, or is to make.
type call struct {
	number    uint64
	arguments [6]uint64
	result    int64
	position  position
}

// limit is how long a system call may wait, and what it then returns.
type limit struct {
	length time.Duration
	result int64
	// renews means that the time begins anew whenever the call has done a part of its work.
	renews bool
}

const endless time.Duration = -1

// step is a call that goes on with another's work.
type step struct {
	call
	// onlyWaits means that it does none of that work, and ends when the next step can.
	onlyWaits bool
	// counter is the address of a count in the thread's memory. If it is set, the result is added to that alone.
	counter uint64
	// takesReset means that it may take its socket's ECONNRESET, which the first call would have left there.
	takesReset bool
}

// remainder gives the next step of a work of which some bytes, messages or events are done.
type remainder func(done int64) (next step, more bool)

func (rest remainder) follows(done int64) bool {
	if rest == nil {
		return false
	}
	_, more := rest(done)
	return more
}

type phase uint8

const (
	// prepared means that the thread's next instruction makes the call, and running that the thread is in that.
	prepared phase = iota
	running
	// handling means that the call has its result, to which a handler will return. returned means that the thread is
	// there, or has made no call since. On arm64 it looks just like one that is leaving a new call.
	handling
	returned
	over
)

// repair makes a call again, or makes the rest of it, until it ends as it would have with no tracer.
type repair struct {
	original call
	limit    limit
	// rest is nil for a call that does all or nothing.
	rest remainder

	// made is the latest call that the thread was given.
	made     step
	phase    phase
	deadline time.Time
	// done is what the call has achieved. It is the result from the time that isPartial is set.
	done      int64
	isPartial bool
	// hurried means that the thread has been told to stop, since its time is up.
	hurried      bool
	handlerStops int
}

// remedy is what to do to a stopped thread. It is to make a call, to return from one, or to stop again.
type remedy struct {
	make, leave *call
	stop        bool
}

// newRepair takes a call that has failed with EINTR, or one that has a remainder.
func newRepair(c call, l limit, rest remainder, began time.Time) (*repair, remedy) {
	r := &repair{original: c, limit: l, rest: rest, done: max(c.result, 0), isPartial: c.result >= 0}
	r.startTime(began)
	return r, r.again()
}

func (r *repair) startTime(now time.Time) {
	if r.limit.length >= 0 && !r.hurried {
		r.deadline = now.Add(r.limit.length)
	}
}

func (r *repair) isActive() bool { return r.phase == prepared || r.phase == running }

func (r *repair) isLate(now time.Time) bool { return !r.deadline.IsZero() && !now.Before(r.deadline) }

// covers reports whether a stop at some position concerns this call, and not a later one.
func (r *repair) covers(at position) bool { return r.isActive() || at == r.original.position }

// atSignal takes any stop but those at a call's entry and exit. caught means that a handler is about to run.
func (r *repair) atSignal(caught bool, now time.Time) remedy {
	switch {
	case r.phase == prepared && caught:
		return r.end(interrupted, handling)
	case r.phase == prepared && r.isLate(now):
		return r.end(r.limit.result, returned)
	case r.phase == returned && caught:
		r.phase = handling
	}
	return remedy{}
}

// atCall takes a stop at a call's entry or exit. signalled means that a signal is pending.
func (r *repair) atCall(at position, result int64, signalled bool, now time.Time) remedy {
	switch r.phase {
	case prepared:
		r.phase = running
		return remedy{stop: r.isLate(now)} // This stop has used up any earlier such order.
	case running:
		return r.atExit(result, signalled, now)
	}

	r.handlerStops++
	switch {
	case r.phase == returned, r.handlerStops > maxHandlerStops:
		r.phase = over
	case at == r.original.position:
		r.phase = returned
	}
	return remedy{}
}

func (r *repair) atExit(result int64, signalled bool, now time.Time) remedy {
	switch {
	case result == interrupted, result <= firstRestartCode && result >= lastRestartCode:
	case r.original.number == unix.SYS_CONNECT && result == -int64(unix.EALREADY): // Only a second call says that.
		return r.end(r.limit.result, returned)
	case result < 0, r.rest == nil:
		return r.end(result, returned)
	case r.made.onlyWaits:
	default:
		r.isPartial = true
		if r.made.counter == 0 {
			r.done += result
		}
		if !r.goesOn(result, signalled) {
			return r.end(r.done, returned)
		}
		if r.limit.renews {
			r.startTime(now)
		}
	}

	if r.isLate(now) {
		return r.end(r.limit.result, returned)
	}
	return r.again()
}

// goesOn allows for io_uring_enter, whose result does not show whether its wait is over.
func (r *repair) goesOn(result int64, signalled bool) bool {
	return r.rest.follows(r.done) && (result > 0 || signalled && r.original.number == unix.SYS_IO_URING_ENTER)
}

func (r *repair) again() remedy {
	next, more := step{call: r.original}, true
	if r.isPartial {
		next, more = r.rest(r.done)
	}
	if !more {
		return r.end(r.done, returned)
	}

	r.made, r.phase = next, prepared
	return remedy{make: &next.call}
}

// end gives the program its own arguments back. Work that is done counts for more than an error, as in the kernel.
// Only a reset that a step has taken counts for more still, since the program would never hear of it.
func (r *repair) end(result int64, then phase) remedy {
	last := r.original
	last.result = result
	if r.isPartial && (!r.made.takesReset || result != -int64(unix.ECONNRESET)) {
		last.result = r.done
	}
	r.phase = then
	return remedy{leave: &last}
}
