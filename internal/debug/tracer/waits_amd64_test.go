package tracer

import (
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
	for {
		w.sleeps[pid] = sleep{}
		for w.sleeps[pid].since.IsZero() {
			w.look()
		}
		seen := time.Now()
		w.look()

		_ = order(unix.PTRACE_INTERRUPT, pid, 0)
		_, _, _ = awaitStop(unix.P_PID, pid)
		c, _ := callOf(pid)
		if c.number == unix.SYS_CLOCK_NANOSLEEP {
			if began := w.began(pid); began.After(seen) {
				t.Errorf("got a start %v after the sleep was seen, want one before", began.Sub(seen))
			}
			return
		}
		_ = order(unix.PTRACE_CONT, pid, 0)
	}
}
