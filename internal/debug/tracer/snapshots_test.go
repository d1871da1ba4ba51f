package tracer

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"tutti/internal/debug/unwind"
)

const stopperRole = "--stopper"

// stopInCalls returns once it has stopped a thread in many system calls. It needs a process with no children.
func stopInCalls(thread string) {
	const wanted = 150
	pid, _ := strconv.Atoi(thread)
	s := NewStopper()
	defer s.Close()
	for stops := 0; stops < wanted && isAlive(pid); {
		for _, taken := range s.Take([]int{pid}, time.Second) {
			if taken.Err != nil {
				fmt.Println(taken.Err)
				return
			}
			if !taken.Asleep && taken.Call != unwind.NoCall {
				stops++
			}
		}
	}
}

func TestSnapshotsCutNoCallShort(t *testing.T) { goesUnnoticed(t) }

func TestSnapshotsLoseNoSignal(t *testing.T) { goesUnnoticed(t, "signals") }

func goesUnnoticed(t *testing.T, args ...string) {
	s := started(t, exec.Command(compiled(t, "restless"), args...))
	printed, err := exec.Command(os.Args[0], stopperRole, strconv.Itoa(s.pid)).CombinedOutput()
	tracer := Of(s.pid)

	_ = unix.Kill(s.pid, unix.SIGKILL)
	failed, _ := io.ReadAll(s.output)
	if err != nil || len(printed)+len(failed) > 0 || tracer != 0 {
		t.Errorf("got %v and %q from the stopper, the failed call %q and the tracer %d", err, printed, failed, tracer)
	}
}

func TestPlainStopsDoCutThoseCallsShort(t *testing.T) {
	s := started(t, exec.Command(compiled(t, "restless")))
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	for stops := 0; stops < 10_000 && order(unix.PTRACE_SEIZE, s.pid, 0) == nil; stops++ {
		_ = order(unix.PTRACE_INTERRUPT, s.pid, 0)
		_, _, _ = awaitStop(unix.P_PID, s.pid)
		_ = order(unix.PTRACE_DETACH, s.pid, 0)
		time.Sleep(time.Millisecond)
	}

	_ = unix.Kill(s.pid, unix.SIGKILL)
	failed, _ := io.ReadAll(s.output)
	if len(failed) == 0 {
		t.Error("no call has failed")
	}
}

func TestAStopperThatIsClosingStopsNoMoreThreads(t *testing.T) {
	repaired := started(t, exec.Command("sh", "-c", "echo ready; exec sleep 9999")).pid
	s := &Stopper{
		asks: make(chan []question), closing: make(chan struct{}), closed: make(chan struct{}),
		held: map[int][]question{repaired: nil}, waits: newWaits(),
	}
	go s.run()
	s.closing <- struct{}{}

	select {
	case s.asks <- nil:
		t.Error("it has taken a request")
	case <-time.After(50 * time.Millisecond):
	}
	_ = unix.Kill(repaired, unix.SIGKILL)
	<-s.closed
}
