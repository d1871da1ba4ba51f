package crash

import (
	"fmt"
	"os"
	"runtime/debug"
	"syscall"
	"unsafe"

	"tutti/internal/sys/sigaction"

	"golang.org/x/sys/unix"
)

// will is all that the handler in guard_*.s needs. It runs when Go no longer can, perhaps for want of a thread or of
// memory, so everything is prepared beforehand.
type will struct {
	pid       uintptr
	goHandler uintptr
	file      *byte
	// dumpRead is how far the dump has been copied.
	dumpRead int64 //nolint:unused // the handler's
	stderr   uintptr
	text     *byte
	length   uintptr
	// executed lets only the first thread that crashes carry it out.
	executed uintptr //nolint:unused // the handler's
}

var lastWill will

// handlerAddress is set in guard_*.s.
var handlerAddress uintptr

// Guard is the crash handling of a process whose parent is not tutti. There is at most one in a process.
type Guard struct {
	Notice
	capture Capture
}

// NewGuard makes any crash of this process write its dump in folder, print farewell's text and exit with 125.
// From now on os.Stderr is no longer descriptor 2.
//
// Told to "crash", the runtime ends a dump by sending itself SIGABRT or SIGQUIT, and C's abort does the same. A handler
// in front of Go's takes these two when the sender is the process itself. It also takes a SIGSEGV that interrupts
// Go's own handler, since the runtime can fault while it reads the stacks for a dump.
func NewGuard(folder string, farewell func(fate string) string) (Guard, error) {
	capture, err := NewCapture()
	if err != nil {
		return Guard{}, err
	}
	stderr, err := unix.FcntlInt(2, unix.F_DUPFD_CLOEXEC, 3)
	if err != nil {
		return Guard{}, fmt.Errorf("duplicate stderr: %w", err)
	}
	err = unix.Dup3(int(capture.Fd()), 2, 0)
	if err != nil {
		return Guard{}, fmt.Errorf("replace stderr: %w", err)
	}
	// The File that os.Stderr was must not be collected, which would close descriptor 2.
	capture.Close()
	guard := Guard{Notice: newNotice(folder), capture: Capture{os.Stderr}}
	os.Stderr = os.NewFile(uintptr(stderr), "/dev/stderr")

	text := farewell(guard.Fate())
	lastWill = will{
		pid: uintptr(os.Getpid()), file: unsafe.StringData(guard.File + "\x00"),
		stderr: uintptr(stderr), text: unsafe.StringData(text), length: uintptr(len(text)),
	}
	lastWill.goHandler = goHandler()
	debug.SetTraceback("crash")
	replaceHandler(unix.SIGABRT, handlerAddress)
	replaceHandler(unix.SIGQUIT, handlerAddress)
	giveToRuntime(faults...)
	replaceHandler(unix.SIGSEGV, handlerAddress)
	letFaultsInterrupt(unix.SIGABRT, unix.SIGQUIT)
	letFaultsInterrupt(faults...)
	return guard, nil
}

// faults are the signals, besides SIGABRT and SIGQUIT, that package early keeps from the runtime.
var faults = []syscall.Signal{
	unix.SIGILL, unix.SIGTRAP, unix.SIGBUS, unix.SIGFPE, unix.SIGSEGV, unix.SIGSTKFLT, unix.SIGSYS,
}

// Unguarded gives the runtime its signals back, after package early. It is for a process whose stderr is a Capture.
func Unguarded() {
	giveToRuntime(unix.SIGABRT, unix.SIGQUIT)
	giveToRuntime(faults...)
}

// goHandler is the runtime's one handler for all signals.
func goHandler() uintptr { return sigaction.OfRuntime().Handler }

func giveToRuntime(some ...syscall.Signal) {
	for _, signal := range some {
		replaceHandler(signal, goHandler())
	}
}

// replaceHandler changes only the address of a signal's handler. Go's flags suit ours too.
func replaceHandler(signal syscall.Signal, handler uintptr) {
	action := sigaction.Swap(signal, nil)
	action.Handler = handler
	sigaction.Swap(signal, &action)
}

// letFaultsInterrupt unblocks SIGSEGV in the handlers of some signals. While it is blocked, a fault kills in silence.
func letFaultsInterrupt(some ...syscall.Signal) {
	const noDefer = 0x40000000
	for _, signal := range some {
		action := sigaction.Swap(signal, nil)
		action.Flags |= noDefer // the mask still holds back any other signal
		action.Mask &^= 1 << (unix.SIGSEGV - 1)
		sigaction.Swap(signal, &action)
	}
}

// Release passes on what C libraries have written to descriptor 2. It is for just before an orderly exit.
func (g Guard) Release() {
	if g.capture.file != nil {
		_ = g.capture.copyTo(os.Stderr) // there is nobody else to tell
	}
}
