package sigaction

import (
	"fmt"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Last is the highest signal.
const Last = syscall.Signal(64)

// wiring is all that the handler in tap_*.s needs.
type wiring struct {
	sender, second, pipe uintptr
	// previous holds the handlers that get the signals of all other senders.
	previous [Last + 1]uintptr
}

var wired wiring

// tapAddress is set in tap_*.s.
var tapAddress uintptr

// Arrival is a signal, and when it came.
type Arrival struct {
	Signal syscall.Signal
	At     time.Time
}

// Tap diverts the signals that one or two other processes send. They then have no other effect, be they SIGSEGV or SIGURG,
// which the runtime uses itself. A process has at most one Tap at a time.
type Tap struct {
	// Signals is closed after Release.
	Signals <-chan Arrival
	reader  *os.File
	actions map[syscall.Signal]Action
}

// NewTap comes after any signal.Notify. It leaves ignored signals so, for the children that inherit them.
// Those that had no handler are ignored from now on, when others send them. second may repeat sender.
func NewTap(sender, second int) (*Tap, error) {
	var pipe [2]int
	err := unix.Pipe2(pipe[:], unix.O_CLOEXEC|unix.O_NONBLOCK)
	if err != nil {
		return nil, fmt.Errorf("make a pipe: %w", err)
	}
	// The writing end is never closed: a handler could be about to use it.
	wired.sender, wired.second, wired.pipe = uintptr(sender), uintptr(second), uintptr(pipe[1])

	diverted := make(chan Arrival, Last)
	t := &Tap{Signals: diverted, reader: os.NewFile(uintptr(pipe[0]), "tap"), actions: map[syscall.Signal]Action{}}
	usual := OfRuntime()
	for signal := syscall.Signal(1); signal <= Last; signal++ {
		t.divert(signal, usual)
	}
	go t.read(diverted)
	return t, nil
}

func (t *Tap) divert(signal syscall.Signal, usual Action) {
	const byDefault, ignore, firstOfLibc, lastOfLibc = 0, 1, 32, 33
	switch signal {
	case unix.SIGKILL, unix.SIGSTOP, firstOfLibc, lastOfLibc:
		return
	case unix.SIGTTIN, unix.SIGTTOU: // with a handler that returns, a read of the terminal would spin
		return
	}

	action := Swap(signal, nil)
	if action.Handler == ignore {
		return
	}
	t.actions[signal], wired.previous[signal] = action, action.Handler
	if action.Handler == byDefault {
		action = usual
	}
	action.Handler = tapAddress
	Swap(signal, &action)
}

// read drops a signal when as many as there are kinds still wait.
func (t *Tap) read(to chan<- Arrival) {
	defer close(to)
	var number [1]byte
	for {
		_, err := t.reader.Read(number[:])
		if err != nil {
			return
		}
		select {
		case to <- Arrival{syscall.Signal(number[0]), time.Now()}:
		default:
		}
	}
}

// Release gives the signals back to their handlers. It does nothing to a Tap that is the zero value.
func (t *Tap) Release() {
	for signal, action := range t.actions {
		Swap(signal, &action)
	}
	if t.reader != nil {
		_ = t.reader.Close()
	}
}
