package signals

import "syscall"

// BreakIns decides on the user's signals to a job in which a debugger may run. Its zero value has seen none.
//
// Only the agents can tell whether one does, so each SIGINT waits for their answer.
type BreakIns struct {
	// waiting is in the order of arrival.
	waiting []Signal
	// taken means that a debugger has had a SIGINT, and that the user has been told of SIGQUIT.
	taken bool
}

// Hold keeps a SIGINT back, and reports whether the agents are to be asked. Those that come meanwhile share the answer.
func (b *BreakIns) Hold(signal Signal) (ask bool) {
	if len(b.waiting) < maxHeld {
		b.waiting = append(b.waiting, signal)
	}
	return len(b.waiting) == 1
}

// Release gives up the signals that wait, which then end the job.
func (b *BreakIns) Release() (ending []Signal) {
	ending, b.waiting = b.waiting, nil
	return ending
}

// Taken drops the signals that wait, since a debugger has had one, and reports whether it is the first to.
func (b *BreakIns) Taken() (first bool) {
	first = !b.taken
	b.waiting, b.taken = nil, true
	return first
}

// StandsForTerm reports whether a signal is the one that ends a debugged job. The ranks get SIGTERM in its place, since
// gdb ignores SIGQUIT and the others would dump core.
func (b *BreakIns) StandsForTerm(number syscall.Signal) bool {
	return b.taken && number == syscall.SIGQUIT
}
