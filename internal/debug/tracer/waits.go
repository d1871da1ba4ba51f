package tracer

import (
	"bytes"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"tutti/internal/sys/proc"
)

// A traced thread is woken even by a signal that it ignores, and the kernel restarts all system calls but a few. The
// tracer restarts those. One with a time limit then begins its time anew, so the tracer also ends it when that is up.

const (
	// callStop is the signal of a stop at a system call's entry or exit.
	callStop = unix.SIGTRAP | 0x80
	// restartUnlessHandled is the kernel's -ERESTARTNOHAND, which becomes EINTR again if a handler runs.
	restartUnlessHandled = -514
	// atEntry is the result of a call that has not begun.
	atEntry = -int64(unix.ENOSYS)

	// Nothing records when a wait began, so the tracer notes who sleeps. A wait ends late by at most one such pause.
	shortestPause  = 100 * time.Millisecond
	pausePerThread = 10 * time.Millisecond
)

// call is the system call in which a thread has stopped, or which it is leaving.
type call struct {
	number    uint64
	arguments [6]uint64
	result    int64
}

// sleep is a thread's, and is known by how many it has had. The thread has been in it since a time, at the latest.
type sleep struct {
	count uint64
	since time.Time
}

// wait is a restarted call with a time limit. ended means that its thread has been told to stop for that.
type wait struct {
	deadline time.Time
	ended    bool
}

// waits keeps stops from failing system calls.
type waits struct {
	// sleeps has all traced threads.
	sleeps    map[int]sleep
	nextLook  time.Time
	restarted map[int]*wait
}

func newWaits() *waits { return &waits{sleeps: map[int]sleep{}, restarted: map[int]*wait{}} }

// resume lets a stopped thread go on, with a signal or 0.
func (w *waits) resume(thread int, signal syscall.Signal) {
	if _, known := w.sleeps[thread]; !known {
		w.sleeps[thread] = sleep{}
	}

	c, known := callOf(thread)
	isInterrupted := known && c.result == -int64(unix.EINTR)
	switch {
	case !isInterrupted && w.restarted[thread] == nil:
	case isCaught(thread, signal):
		delete(w.restarted, thread)
	case isInterrupted:
		w.restart(thread, c)
	}
	w.proceed(thread, signal)
}

// proceed follows a restarted call to its exit, so that its deadline cannot end a later one.
func (w *waits) proceed(thread int, signal syscall.Signal) {
	request := unix.PTRACE_CONT
	if w.restarted[thread] != nil {
		request = unix.PTRACE_SYSCALL
	}
	_ = order(request, thread, int(signal))
}

func (w *waits) restart(thread int, c call) {
	found, isWait := limitOf(thread, c)
	if !isWait {
		return
	}
	if found.length < 0 {
		setResult(thread, restartUnlessHandled)
		return
	}

	if w.restarted[thread] == nil {
		w.restarted[thread] = &wait{deadline: w.began(thread).Add(found.length)}
	}
	if time.Now().Before(w.restarted[thread].deadline) {
		setResult(thread, restartUnlessHandled)
		return
	}
	delete(w.restarted, thread)
	setResult(thread, found.result)
}

// restartEndless is for a tracer that does not stay, and so must let a call with a time limit fail.
func restartEndless(thread int) {
	c, known := callOf(thread)
	if !known || c.result != -int64(unix.EINTR) {
		return
	}

	found, isWait := limitOf(thread, c)
	if isWait && found.length < 0 {
		setResult(thread, restartUnlessHandled)
	}
}

// began tells since when a stopped thread had slept. The stop counts as one more sleep.
func (w *waits) began(thread int) time.Time {
	last := w.sleeps[thread]
	if !last.since.IsZero() && sleepCount(proc.Status(thread)) == last.count+1 {
		return last.since
	}
	return time.Now()
}

// pass takes a thread at a restarted call's entry or exit. The kernel restarts a call only from a stop of the kind
// that PTRACE_INTERRUPT causes, and this stop has used up any earlier such order.
func (w *waits) pass(thread int) {
	c, _ := callOf(thread)
	current := w.restarted[thread]
	switch {
	case current == nil:
	case c.result == -int64(unix.EINTR), c.result == atEntry && current.ended:
		_ = order(unix.PTRACE_INTERRUPT, thread, 0)
	case c.result != atEntry:
		delete(w.restarted, thread)
	}
	w.proceed(thread, 0)
}

// tick ends the calls whose time is up, and notes who sleeps. It returns when it must be called again.
func (w *waits) tick(now time.Time) (next time.Time) {
	if !now.Before(w.nextLook) {
		w.look()
		w.nextLook = now.Add(max(shortestPause, time.Duration(len(w.sleeps))*pausePerThread))
	}

	next = w.nextLook
	for thread, current := range w.restarted {
		switch {
		case current.ended:
		case !now.Before(current.deadline):
			current.ended = true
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
			delete(w.sleeps, thread)
			delete(w.restarted, thread)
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
