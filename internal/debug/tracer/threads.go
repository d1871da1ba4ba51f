package tracer

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"tutti/internal/debug/frames"
	"tutti/internal/debug/unwind"
	"tutti/internal/sys/proc"
)

const (
	// stuckTime is how long a thread may take to stop before it is examined for an uninterruptible sleep.
	stuckTime = 250 * time.Millisecond
	// stopLimit ends the wait for a thread that neither stops nor sleeps.
	stopLimit = 30 * time.Second
)

// Thread is one of a process's, with the stack that could be read of it.
type Thread struct {
	ID    int
	Stack []frames.Raw
}

// ReadThreads takes what Look writes. If that is cut short, it gives the threads that have come whole.
func ReadThreads(answer io.Reader) (threads []Thread) {
	decoder := json.NewDecoder(answer)
	for {
		var thread Thread
		err := decoder.Decode(&thread)
		if err != nil {
			return threads
		}
		threads = append(threads, thread)
	}
}

// stopper begins to stop a thread. It sends the thread's stack once, with no need of a receiver, and lets it go on.
type stopper func(process *unwind.Process, thread int) <-chan []frames.Raw

// threadReader reads the threads of one process, and has at most one of them stopped at a time.
type threadReader struct {
	pid     int
	stop    stopper
	process unwind.Process
}

// write begins with the main thread, and writes each as soon as it is read, since its reader may give up at any time.
// The threads for which othersLimit does not suffice get no stack.
func (r *threadReader) write(answer io.Writer, othersLimit time.Duration) error {
	encoder := json.NewEncoder(answer)
	var end time.Time
	for _, id := range rareFirst(r.pid, proc.Threads(r.pid), unwind.PlaceOf) {
		thread := Thread{ID: id}
		if id == r.pid || end.IsZero() || time.Now().Before(end) {
			thread.Stack = r.stackOf(id)
		}
		if end.IsZero() {
			end = time.Now().Add(othersLimit)
		}

		hasEnded := thread.Stack == nil && !isAlive(id)
		if hasEnded {
			continue
		}
		err := encoder.Encode(thread)
		if err != nil {
			return err
		}
	}
	return nil
}

// stackOf stops a thread only if it must, since a stop makes some system calls fail with EINTR. Only the main
// thread's outer frames are worth that.
func (r *threadReader) stackOf(thread int) []frames.Raw {
	if !isAlive(thread) {
		return nil
	}
	sleeper, slept := r.process.Asleep(thread)
	if slept && (sleeper.Whole || thread != r.pid && failsAtStop(thread, sleeper)) {
		return sleeper.Stack
	}

	stopped := r.stop(&r.process, thread)
	for range stopLimit / stuckTime {
		select {
		case stack := <-stopped:
			return stack
		case <-time.After(stuckTime):
		}

		// A thread that was exiting takes the order to stop, and never does.
		if !isAlive(thread) {
			return nil
		}

		// A thread that waits for a dead file server cannot stop, and is the one that its user looks for.
		if stateOf(thread) == 'D' {
			sleeper, slept = r.process.Asleep(thread)
			if slept {
				return sleeper.Stack
			}
		}
	}
	return nil
}

// stateOf gives the letter that ps shows, or X for a thread that is gone.
func stateOf(thread int) byte {
	status := proc.Status(thread)
	_, rest, _ := strings.Cut(string(status), "\nState:\t")
	if rest == "" {
		return 'X'
	}
	return rest[0]
}

func isAlive(thread int) bool { return !slices.Contains([]byte("XZ"), stateOf(thread)) }

// Of returns the thread that traces another, or 0.
func Of(thread int) int {
	status := proc.Status(thread)
	return int(statusField(status, "TracerPid", 10))
}

// failsAtStop tells the system calls that the kernel does not restart after a stop. Those on sockets are among them
// if the socket has a time limit.
func failsAtStop(thread int, sleeper unwind.Sleeper) bool {
	switch sleeper.Call {
	case unix.SYS_READ, unix.SYS_READV, unix.SYS_WRITE, unix.SYS_WRITEV:
		file, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/%d", thread, sleeper.First))
		return strings.HasPrefix(file, "socket:")
	case epollWait, unix.SYS_EPOLL_PWAIT2, unix.SYS_SEMOP, unix.SYS_SEMTIMEDOP, unix.SYS_RT_SIGTIMEDWAIT,
		unix.SYS_IO_GETEVENTS, unix.SYS_ACCEPT, unix.SYS_ACCEPT4, unix.SYS_CONNECT, unix.SYS_RECVFROM,
		unix.SYS_RECVMSG, unix.SYS_RECVMMSG, unix.SYS_SENDTO, unix.SYS_SENDMSG, unix.SYS_SENDMMSG,
		unix.SYS_IO_URING_ENTER:
		return true
	}
	return sleeper.Call == unix.SYS_EPOLL_PWAIT
}
