package sigaction

import "syscall"

// discardAddress is set in discard_*.s.
var discardAddress uintptr

// Discard makes a signal do nothing, on any thread. Unlike ignoring it, that is not passed on to children.
//
// It does what a signal.Notify that nobody reads would, without two switches of thread for each signal. A later
// signal.Notify does not undo it.
func Discard(numbers ...syscall.Signal) {
	action := OfRuntime()
	action.Handler = discardAddress
	for _, number := range numbers {
		Swap(number, &action)
	}
}
