package sigaction

import (
	"syscall"

	"github.com/ebitengine/purego"
)

// Discard makes a signal do nothing, on any thread. Unlike ignoring it, that is not passed on to children.
//
// A signal.Notify that nobody reads would cost two switches of thread for each signal, and Go has no handler at all for
// signal 34. A later signal.Notify does not undo Discard.
func Discard(numbers ...syscall.Signal) {
	// The C library's getpid serves as the handler, since it is safe in one, cannot fail and changes nothing.
	doNothing, _ := purego.Dlsym(purego.RTLD_DEFAULT, "getpid")

	action := OfRuntime()
	action.Handler = doNothing
	for _, number := range numbers {
		Swap(number, &action)
	}
}
