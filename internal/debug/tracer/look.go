package tracer

import (
	"errors"
	"io"
	"runtime"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"tutti/internal/debug/frames"
	"tutti/internal/debug/unwind"
	"tutti/internal/sys/reexec"
)

// LookCommand gives the arguments that run Look. All threads but the first share othersLimit.
func LookCommand(pid int, othersLimit time.Duration) []string {
	return []string{reexec.OwnPath, reexec.Look, strconv.Itoa(pid), othersLimit.String()}
}

// Look takes the arguments after its role, and writes the threads of a process that has no tracer.
//
// It may be killed at any moment. It sends no signal and collects none, so the kernel then leaves each thread
// running or stopped as it was.
func Look(args []string, answer io.Writer) error {
	if len(args) != 2 {
		return errors.New("only tutti itself looks at stacks")
	}
	pid, _ := strconv.Atoi(args[0])
	othersLimit, _ := time.ParseDuration(args[1])

	refusals := make(chan error, 1)
	reader := threadReader{pid: pid}
	reader.stop = func(process *unwind.Process, thread int) <-chan []frames.Raw {
		stopped := make(chan []frames.Raw, 1)
		go func() { // It ends with this process if the thread never stops.
			stack, err := attachedStack(process, thread)
			if thread == pid {
				refusals <- err
			}
			stopped <- stack
		}()
		return stopped
	}

	err := reader.write(answer, othersLimit)
	if err == nil && len(refusals) > 0 {
		return <-refusals
	}
	return err
}

// attachedStack traces a thread only for as long as it takes to walk its stack.
func attachedStack(process *unwind.Process, thread int) ([]frames.Raw, error) {
	runtime.LockOSThread() // Only the thread that has attached may give orders.
	defer runtime.UnlockOSThread()

	err := order(unix.PTRACE_SEIZE, thread, 0)
	if err != nil {
		return nil, err
	}
	_ = order(unix.PTRACE_INTERRUPT, thread, 0) // If it has died, the wait says so.
	s, stopped, err := awaitStop(unix.P_PID, thread)
	if !stopped {
		return nil, err
	}

	// The call is repaired before the walk, during which this process is most likely to be killed.
	restartEndless(thread)
	stack := process.Stack(thread)
	_ = order(unix.PTRACE_DETACH, thread, s.pending())
	return stack, nil
}
