package tracer

import (
	"encoding/json"
	"errors"
	"io"
	"runtime"
	"strconv"

	"golang.org/x/sys/unix"

	"tutti/internal/debug/unwind"
)

// Look takes the arguments after its role, and writes the stack of a thread that has no tracer, in JSON.
// Debuggers would walk a container's stack by this machine's files.
func Look(args []string, answer io.Writer) error {
	if len(args) != 1 {
		return errors.New("only tutti itself looks at stacks")
	}
	runtime.LockOSThread() // Only the thread that has attached may give orders.
	thread, _ := strconv.Atoi(args[0])

	err := order(unix.PTRACE_SEIZE, thread, 0)
	if err != nil {
		return err
	}
	_ = order(unix.PTRACE_INTERRUPT, thread, 0) // If it has died, the wait says so.

	var status unix.WaitStatus
	_, err = unix.Wait4(thread, &status, unix.WALL, nil)
	if err != nil || !status.Stopped() {
		return err
	}
	stack := unwind.Stack(thread)

	// A signal may have stopped it first, and must still reach it.
	pending := 0
	if status>>16 == 0 {
		pending = int(status.StopSignal())
	}
	resumeWait(thread)
	_ = order(unix.PTRACE_DETACH, thread, pending)
	return json.NewEncoder(answer).Encode(stack)
}
