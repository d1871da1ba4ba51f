package tracer

import (
	"bytes"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"tutti/internal/sys/proc"
)

// A traced thread is woken even by a signal that it ignores. The kernel restarts most system calls then, but lets a few
// fail, and ends those that have done a part of their work. The tracer repairs both.

const (
	// callStop is the signal of a stop at a system call's entry or exit.
	callStop = unix.SIGTRAP | 0x80

	// Nothing records when a wait began, so the tracer notes who sleeps. A wait ends late by at most one such pause.
	shortestPause  = 100 * time.Millisecond
	pausePerThread = 10 * time.Millisecond
)

// sleep is a thread's, and is known by how many it has had. The thread has been in it since a time, at the latest.
type sleep struct {
	count uint64
	since time.Time
}

// waits keeps stops from changing the results of system calls.
type waits struct {
	// sleeps has all traced threads.
	sleeps   map[int]sleep
	nextLook time.Time
	repairs  map[int]*repair
	// isClosing means that the tracer is about to leave.
	isClosing bool
	// isBrief means that it leaves each thread as soon as that has no call to repair.
	isBrief bool
}

func newWaits() *waits { return &waits{sleeps: map[int]sleep{}, repairs: map[int]*repair{}} }

// resume lets a stopped thread go on, with a signal or 0.
func (w *waits) resume(thread int, signal syscall.Signal) {
	if _, known := w.sleeps[thread]; !known {
		w.sleeps[thread] = sleep{}
	}

	current := w.repairs[thread]
	if current == nil || !current.covers(positionOf(thread)) {
		current = w.begin(thread)
	}
	if current != nil {
		current.carryOut(thread, current.atSignal(isCaught(thread, signal), time.Now()))
	}
	w.proceed(thread, signal)
}

// keepStopped takes a thread whose process has been stopped. Its call's time may be up meanwhile.
func (w *waits) keepStopped(thread int) {
	current := w.repairs[thread]
	if current != nil {
		current.carryOut(thread, current.atSignal(false, time.Now()))
	}
	_ = order(unix.PTRACE_LISTEN, thread, 0)
}

// resumeAfterExec forgets the old program's call, which may be that of another thread with the same number.
func (w *waits) resumeAfterExec(pid int) {
	delete(w.repairs, pid)
	w.sleeps[pid] = sleep{}
	w.proceed(pid, 0)
}

// begin returns nil unless the thread is leaving a call that its stop has cut short.
func (w *waits) begin(thread int) *repair {
	c, known := callOf(thread)
	isEmpty := c.result == 0 && c.number != unix.SYS_IO_URING_ENTER
	if !known || w.isClosing || isEmpty || c.result < 0 && c.result != interrupted {
		return nil
	}

	rest := remainderOf(thread, c)
	if c.result >= 0 && !rest.follows(c.result) {
		return nil
	}
	found, isWait := limitOf(thread, c)
	if !isWait && c.result == interrupted {
		return nil
	}
	if !isWait {
		found = limit{length: endless}
	}

	fresh, first := newRepair(c, found, rest, w.began(thread))
	w.repairs[thread] = fresh
	fresh.carryOut(thread, first)
	return fresh
}

// carryOut has a process die with its tracer while it makes the rest of a call. Alone, it would take the count of that
// rest for the whole, and go on with the tracer's arguments in its registers.
func (r *repair) carryOut(thread int, what remedy) {
	if r.isPartial && what.make != nil {
		_ = order(unix.PTRACE_SETOPTIONS, thread, options|unix.PTRACE_O_EXITKILL)
	}
	apply(thread, what)
	if r.isPartial && what.leave != nil {
		_ = order(unix.PTRACE_SETOPTIONS, thread, options)
	}
}

// apply does nothing to a thread that has been killed.
func apply(thread int, what remedy) {
	r, err := registersOf(thread)
	switch {
	case err != nil:
	case what.make != nil:
		_ = setRegisters(thread, r.before(*what.make))
	case what.leave != nil:
		_ = setRegisters(thread, r.after(*what.leave))
	case what.stop:
		_ = order(unix.PTRACE_INTERRUPT, thread, 0)
	}
}

func positionOf(thread int) position {
	r, _ := registersOf(thread)
	return r.position()
}

// proceed has a thread stop at each call while it has a repair.
func (w *waits) proceed(thread int, signal syscall.Signal) {
	request, current := unix.PTRACE_CONT, w.repairs[thread]
	switch {
	case w.isBrief && (current == nil || !current.isActive()):
		request = unix.PTRACE_DETACH
		w.forget(thread)
	case current != nil:
		request = unix.PTRACE_SYSCALL
	}
	_ = order(request, thread, int(signal))
}

func (w *waits) forget(thread int) {
	delete(w.sleeps, thread)
	delete(w.repairs, thread)
}

// began tells since when a stopped thread had slept. The stop counts as one more sleep.
func (w *waits) began(thread int) time.Time {
	last := w.sleeps[thread]
	if !last.since.IsZero() && sleepCount(proc.Status(thread)) == last.count+1 {
		return last.since
	}
	return time.Now()
}

// pass takes a thread at a call's entry or exit.
func (w *waits) pass(thread int) {
	current := w.repairs[thread]
	r, err := registersOf(thread)
	if current != nil && err == nil {
		if current.phase == running && current.made.counter != 0 && r.result() > 0 {
			addAt(thread, current.made.counter, uint32(r.result()))
		}
		current.carryOut(thread, current.atCall(r.position(), r.result(), isSignalled(thread), time.Now()))
		if current.phase == over {
			delete(w.repairs, thread)
		}
	}
	w.proceed(thread, 0)
}

// close ends the calls that have other arguments than their program's, which only the tracer can put back. It reports
// whether none is left.
func (w *waits) close(now time.Time) (isDone bool) {
	w.isClosing, isDone = true, true
	for _, current := range w.repairs {
		if current.isActive() && current.isPartial {
			current.deadline, isDone = now, false
		}
	}
	return isDone
}

// tick ends the calls whose time is up, and notes who sleeps. It returns when it must be called again.
func (w *waits) tick(now time.Time) (next time.Time) {
	if !now.Before(w.nextLook) {
		w.look()
		w.nextLook = now.Add(max(shortestPause, time.Duration(len(w.sleeps))*pausePerThread))
	}

	next = w.nextLook
	for thread, current := range w.repairs {
		switch {
		case !current.isActive(), current.hurried, current.deadline.IsZero():
		case current.isLate(now):
			current.hurried = true
			_ = order(unix.PTRACE_INTERRUPT, thread, 0)
		case current.deadline.Before(next):
			next = current.deadline
		}
	}
	return next
}

func (w *waits) look() {
	for thread, last := range w.sleeps {
		status := proc.Status(thread)
		count := sleepCount(status)
		switch {
		case statusField(status, "TracerPid", 10) == 0:
			w.forget(thread)
		case !bytes.Contains(status, []byte("\nState:\tS")):
			w.sleeps[thread] = sleep{}
		case last.since.IsZero() || count != last.count:
			w.sleeps[thread] = sleep{count, time.Now()}
		}
	}
}

func sleepCount(status []byte) uint64 { return statusField(status, "voluntary_ctxt_switches", 10) }

func isCaught(thread int, signal syscall.Signal) bool {
	return signal != 0 && statusField(proc.Status(thread), "SigCgt", 16)&(1<<(signal-1)) != 0
}

func isSignalled(thread int) bool {
	status := proc.Status(thread)
	return (statusField(status, "SigPnd", 16)|statusField(status, "ShdPnd", 16))&^statusField(status, "SigBlk", 16) != 0
}
