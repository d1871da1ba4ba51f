package tracer

import (
	"encoding/json"
	"errors"
	"runtime"
	"time"

	"golang.org/x/sys/unix"

	"tutti/internal/debug/unwind"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/usersock"
)

// These are why a thread gives no snapshot. Each completes "since".
var (
	ErrForbidden = errors.New("tracing is forbidden, by kernel.yama.ptrace_scope or a container")
	ErrDebugged  = errors.New("a debugger has it")
)

// Taken is a thread's snapshot, or the error that has prevented one.
type Taken struct {
	Thread int
	unwind.Snapshot
	Err error
}

// Disturbs says why a process must not be traced even for a moment, or gives "". That completes "since".
func Disturbs(pid int) string {
	found := conflictOf(pid)
	if found == noConflict {
		return ""
	}
	info, _ := proc.Inspect(pid)
	return found.reason(info.Name)
}

// Stopper stops threads for as long as it takes to copy their registers and stacks. It stays attached to one only
// while it repairs a call that the stop has cut short. Its process must have no children.
type Stopper struct {
	asks    chan []question
	closing chan struct{}
	closed  chan struct{}

	// These belong to its thread. held has those that it traces, with whoever waits for their stop.
	held  map[int][]question
	waits *waits
}

// NewStopper starts one. Close must follow.
func NewStopper() *Stopper {
	s := &Stopper{
		asks: make(chan []question), closing: make(chan struct{}), closed: make(chan struct{}),
		held: map[int][]question{}, waits: newWaits(),
	}
	s.waits.isBrief = true
	go s.run()
	return s
}

// Close returns when no call is being repaired any more.
func (s *Stopper) Close() {
	close(s.closing)
	<-s.closed
}

// Take stops only the threads that run. It leaves out those that have not stopped within a limit.
func (s *Stopper) Take(threads []int, limit time.Duration) (all []Taken) {
	answers := make(chan Taken, len(threads))
	var asked []question
	for _, thread := range threads {
		snapshot, sleeps := unwind.SnapshotAsleep(thread)
		if sleeps {
			all = append(all, Taken{Thread: thread, Snapshot: snapshot})
		} else {
			asked = append(asked, question{thread: thread, taken: answers})
		}
	}
	if len(asked) == 0 {
		return all
	}

	late := time.After(limit)
	select {
	case s.asks <- asked:
	case <-late:
		return all
	}
	for range asked {
		select {
		case taken := <-answers:
			all = append(all, taken)
		case <-late:
			return all
		}
	}
	return all
}

// outcome is what a wait for any traced thread has found.
type outcome struct {
	stop
	stopped bool
	err     error
}

func (s *Stopper) run() {
	runtime.LockOSThread() // Only the thread that has attached may give orders.
	defer close(s.closed)
	_ = unix.Prctl(unix.PR_SET_TIMERSLACK, 1, 0, 0, 0) // A nap that ends late keeps a rank stopped.
	questions, asks, closing := listen(), s.asks, s.closing

	outcomes := make(chan outcome, 1)
	for isAwaiting := false; closing != nil || len(s.held) > 0; {
		if len(s.held) > 0 && !isAwaiting {
			isAwaiting = true
			go func() {
				found, stopped, err := awaitStop(unix.P_ALL, 0)
				outcomes <- outcome{found, stopped, err}
			}()
		}
		var due <-chan time.Time
		if len(s.waits.repairs) > 0 {
			due = time.After(time.Until(s.waits.tick(time.Now())))
		}

		select {
		case asked := <-asks:
			for _, q := range asked {
				s.interrupt(q)
			}
			if !isAwaiting {
				s.handlePromptStops()
			}
		case q := <-questions:
			s.interrupt(q)
		case found := <-outcomes:
			isAwaiting = false
			s.handle(found)
		case <-closing:
			asks, closing = nil, nil // A repair may take long, and no other thread is to be stopped meanwhile.
		case <-due:
		}
	}
}

// handlePromptStops spares the usual stop the switches between threads, which cost more than all the rest. It sleeps
// because a thread may need this one's CPU in order to stop.
func (s *Stopper) handlePromptStops() {
	const naps, nap = 2, 40 * time.Microsecond
	for napped := 0; len(s.held) > 0; {
		found, stopped, err := findStop(unix.P_ALL, 0, unix.WNOHANG)
		switch {
		case found.thread != 0 || err != nil:
			s.handle(outcome{found, stopped, err})
		case napped == naps:
			return
		default:
			napped++
			_ = unix.Nanosleep(new(unix.NsecToTimespec(int64(nap))), nil)
		}
	}
}

func (s *Stopper) interrupt(q question) {
	_, isHeld := s.held[q.thread]
	if !isHeld {
		err := order(unix.PTRACE_SEIZE, q.thread, unix.PTRACE_O_TRACESYSGOOD)
		if err != nil {
			q.refuse(err)
			return
		}
	}

	// A thread that cannot stop keeps only its latest askers.
	const kept = 4
	waiting := s.held[q.thread]
	s.held[q.thread] = append(waiting[max(0, len(waiting)-kept):], q)
	_ = order(unix.PTRACE_INTERRUPT, q.thread, 0) // If it has died, the wait says so.
}

func (s *Stopper) handle(found outcome) {
	switch {
	case found.err != nil: // None is traced any more.
		for thread := range s.held {
			s.lose(thread)
		}
		return
	case !found.stopped:
		s.lose(found.thread)
		return
	}

	// The thread goes on before anyone is woken, who might take the CPU from this one.
	thread, asked := found.thread, s.held[found.thread]
	var taken Taken
	if len(asked) > 0 {
		taken = takeStopped(thread)
	}
	s.resume(found.stop)

	s.held[thread] = nil
	if s.waits.repairs[thread] == nil {
		delete(s.held, thread)
	}
	for _, q := range asked {
		q.give(taken)
	}
}

func (s *Stopper) resume(at stop) {
	isRepairing := s.waits.repairs[at.thread] != nil
	isGroupStop := at.event == unix.PTRACE_EVENT_STOP && at.signal != unix.SIGTRAP
	switch {
	case isGroupStop && isRepairing:
		s.waits.keepStopped(at.thread)
	case at.signal == callStop:
		s.waits.pass(at.thread)
	case isRepairing:
		s.waits.resume(at.thread, unix.Signal(at.pending()))
	case isGroupStop:
		_ = order(unix.PTRACE_DETACH, at.thread, 0)
	default:
		restartEndless(at.thread)
		s.waits.resume(at.thread, unix.Signal(at.pending()))
	}
}

func (s *Stopper) lose(thread int) {
	for _, q := range s.held[thread] {
		q.refuse(unix.ESRCH)
	}
	delete(s.held, thread)
	s.waits.forget(thread)
}

func takeStopped(thread int) Taken {
	snapshot, err := unwind.SnapshotStopped(thread)
	c, known := callOf(thread)
	if known && int64(c.number) >= 0 {
		snapshot.Call, snapshot.First = int(c.number), c.arguments[0]
	}
	return Taken{Thread: thread, Snapshot: snapshot, Err: err}
}

// TakeFromTracer is for a main thread to which a Stopper could not attach.
func TakeFromTracer(pid int, limit time.Duration) Taken {
	tracer := Of(pid)
	if tracer == 0 {
		return Taken{Thread: pid, Err: ErrForbidden}
	}
	conn, err := usersock.Dial(address(tracer))
	if err != nil {
		return Taken{Thread: pid, Err: ErrDebugged}
	}
	defer func() { _ = conn.Close() }()

	taken := Taken{Thread: pid}
	_ = conn.SetDeadline(time.Now().Add(limit))
	_ = json.NewEncoder(conn).Encode(request{PID: pid, Snapshot: true})
	taken.Err = json.NewDecoder(conn).Decode(&taken.Snapshot)
	return taken
}
