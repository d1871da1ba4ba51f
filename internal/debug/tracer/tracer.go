package tracer

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"tutti/internal/debug/diagnosis"
	"tutti/internal/debug/unwind"
	"tutti/internal/sys/proc"
)

const (
	attached = "attached"
	// pauseLimit is the longest time for which a thread is kept to read its stack.
	pauseLimit = 3 * time.Second

	options = unix.PTRACE_O_TRACECLONE | unix.PTRACE_O_TRACEFORK | unix.PTRACE_O_TRACEVFORK | unix.PTRACE_O_TRACEEXEC |
		unix.PTRACE_O_TRACESYSGOOD
)

type tracer struct {
	rank   int
	record string
	// asked holds those who wait for a thread's stack.
	asked map[int][]question
	last  death
	waits *waits
	// isLeaving means that a program needs ptrace for itself, or that some work has taken too long.
	isLeaving bool
}

// Trace takes the arguments after its role, and returns when the rank's last process has ended.
func Trace(args []string) error {
	if len(args) != 2 {
		return errors.New("only tutti itself starts tracers")
	}
	runtime.LockOSThread() // only the thread that has attached may give orders
	signal.Ignore()        // schedulers signal all of a job's processes
	for _, fd := range proc.Inheritance() {
		_ = unix.Close(int(fd))
	}

	pid, _ := strconv.Atoi(args[0])
	err := order(unix.PTRACE_SEIZE, pid, options)
	if err != nil {
		fmt.Print(err)
		return err
	}
	questions := listen()
	fmt.Print(attached)
	_ = os.Stdout.Close()

	t := tracer{rank: pid, record: args[1], asked: map[int][]question{}, waits: newWaits()}
	stops, handled := make(chan stop), make(chan struct{})
	go awaitStops(stops, handled)
	for !t.isLeaving || !t.waits.close(time.Now()) {
		select {
		case <-time.After(time.Until(t.waits.tick(time.Now()))):
		case q := <-questions:
			t.interrupt(q)
		case s, more := <-stops:
			if !more {
				return nil
			}
			t.handle(s)
			handled <- struct{}{}
		}
	}
	return nil
}

func order(request, thread, data int) error {
	_, _, errno := unix.Syscall6(unix.SYS_PTRACE, uintptr(request), uintptr(thread), 0, uintptr(data), 0, 0)
	if errno != 0 {
		return errno
	}
	return nil
}

// awaitStops passes on one at a time, since a signal's stop is reported again until its thread has been let go.
func awaitStops(stops chan<- stop, handled <-chan struct{}) {
	defer close(stops)
	for {
		s, stopped, err := awaitStop(unix.P_ALL, 0)
		if err != nil {
			return
		}
		if stopped {
			stops <- s
			<-handled
		}
	}
}

func (t *tracer) interrupt(q question) {
	err := order(unix.PTRACE_INTERRUPT, q.thread, 0)
	if err != nil {
		q.refuse(err)
		return
	}
	t.asked[q.thread] = append(t.asked[q.thread], q)
}

// handle lets a thread go on as it would have without a tracer. One that was killed meanwhile takes no order.
func (t *tracer) handle(s stop) {
	for _, q := range t.asked[s.thread] {
		if q.taken != nil {
			q.give(takeStopped(s.thread))
			continue
		}
		stack := q.process.BeginStack(s.thread)
		t.inTime(func() { q.answer <- stack() })
	}
	delete(t.asked, s.thread)

	event, received := s.event, s.signal
	switch {
	case event == unix.PTRACE_EVENT_EXEC && t.record == hold:
		_ = unix.Kill(s.thread, unix.SIGSTOP)
		_ = order(unix.PTRACE_DETACH, s.thread, 0)
		os.Exit(0)
	case event == unix.PTRACE_EVENT_EXEC:
		t.admit(s.thread)
	case event == unix.PTRACE_EVENT_STOP && received != unix.SIGTRAP: // its process is stopped, and must stay so
		t.waits.keepStopped(s.thread)
	case event != 0:
		t.waits.resume(s.thread, 0)
	case received == callStop:
		t.waits.pass(s.thread)
	default:
		if t.record != hold && !t.isLeaving {
			t.examine(s.thread, received)
		}
		t.waits.resume(s.thread, received)
	}
}

// admit goes on tracing a process after its exec, unless that would change what its program does. If the
// tracer is leaving, the process stays stopped until the kernel lets go of all threads at once.
func (t *tracer) admit(pid int) {
	var found conflict
	t.inTime(func() { found = conflictOf(pid) })
	if t.isLeaving {
		return
	}
	if found == noConflict {
		t.waits.resumeAfterExec(pid)
		return
	}

	if t.last.process == 0 {
		info, _ := proc.Inspect(pid)
		save(t.record, diagnosis.Crash{Problem: found.reason(info.Name)})
	}

	// Repeating an exec needs this thread, so only the tracer's end can cut that short.
	defer time.AfterFunc(pauseLimit, func() { os.Exit(1) }).Stop()
	switch found {
	case usesPtrace:
		t.isLeaving = true
		return
	case lacksRights:
		_ = repeatExec(pid) // If this fails, the program runs without them and can say so itself.
	case isUnreadable:
		_ = repeatExecUnread(pid)
	}
	_ = order(unix.PTRACE_DETACH, pid, 0)
}

// examine records the first crash of a process. Its other threads may have crashed too, and die of that one.
func (t *tracer) examine(thread int, received syscall.Signal) {
	d, fatal := deathOf(thread, received)
	if fatal && d.process != t.last.process && !t.last.isRepeatedBy(thread, received) {
		t.last = d
		stack := new(unwind.Process).BeginStack(thread)
		t.inTime(func() { t.recordCrash(stack()) })
	}
}

// inTime has the tracer leave if some work takes too long, and does none after that. The work runs on another thread,
// since only this one can first end the calls that it has made for the program.
func (t *tracer) inTime(work func()) {
	if t.isLeaving {
		return
	}

	done := make(chan struct{})
	go func() { // It ends with this process if the work never does.
		defer close(done)
		work()
	}()

	select {
	case <-done:
	case <-time.After(pauseLimit):
		t.isLeaving = true
	}
}
