package tracer

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestAWaitEndsAsItDoesWithoutATracer(t *testing.T) {
	program := compiled(t, "waits")
	want, err := exec.Command(program).Output()
	if err != nil || len(want) == 0 {
		t.Fatalf("got %q and %v without a tracer", want, err)
	}

	got, err := command(Watched(program, []string{"waits"}, t.TempDir()+"/record")).Output()
	if err != nil || string(got) != string(want) {
		t.Errorf("got %v and\n%s\nwant\n%s", err, got, want)
	}
}

func TestTheTimeBeforeTheFirstSignalCounts(t *testing.T) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	sleeper := exec.Command("sleep", "9999")
	err := sleeper.Start()
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = sleeper.Process.Kill(), sleeper.Wait() }()

	pid, w := sleeper.Process.Pid, newWaits()
	err = order(unix.PTRACE_SEIZE, pid, 0)
	if err != nil {
		t.Fatal(err)
	}

	// The first sleeps may be those of the program's start.
	for call := []byte(nil); !bytes.HasPrefix(call, fmt.Append(nil, unix.SYS_CLOCK_NANOSLEEP, " ")); {
		call, err = os.ReadFile(fmt.Sprintf("/proc/%d/syscall", pid))
		if err != nil {
			t.Fatal(err)
		}
	}

	w.sleeps[pid] = sleep{}
	w.look()
	seen := time.Now()
	w.look()

	_ = order(unix.PTRACE_INTERRUPT, pid, 0)
	_, _, _ = awaitStop(unix.P_PID, pid)
	_, _ = registersOf(pid) // As in the tracer, this waits until the thread has left its CPU, and so its stop is counted.
	if began := w.began(pid); began.After(seen) {
		t.Errorf("got a start %v after the sleep was seen, want one before", began.Sub(seen))
	}
}
