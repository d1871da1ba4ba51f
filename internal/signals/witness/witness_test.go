package witness

import (
	"os"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"tutti/internal/signals"
	"tutti/internal/sys/proc"
	"tutti/internal/sys/reexec"
)

// TestMain also is the witness.
func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == reexec.Witness {
		Testify(os.Args[2])
		return
	}
	m.Run()
}

func TestAWitnessReportsItsSignalsUnderANameOfItsOwn(t *testing.T) {
	w := Call(proc.Alone{}, reexec.Self(), 0, "")
	defer w.Dismiss()
	for info := (proc.Info{}); info.Name != name; time.Sleep(time.Millisecond) {
		info, _ = proc.Inspect(w.process.PID)
	}

	for _, sent := range []syscall.Signal{syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGQUIT, 40} {
		w.process.Signal(sent)
		if !w.Saw(now(sent), time.Now().Add(time.Minute)) {
			t.Errorf("it did not see %v", sent)
		}
	}
}

func TestOnlyAFreshCopyOfTheSameSignalCounts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := &Witness{reports: os.Stdin, news: make(chan struct{})}
		for _, signal := range []syscall.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM} {
			w.note(now(signal))
		}

		first := w.Saw(now(syscall.SIGINT), time.Now().Add(time.Second))
		earlier := w.Saw(now(syscall.SIGHUP), time.Now().Add(time.Second))
		again := w.Saw(now(syscall.SIGINT), time.Now().Add(time.Second))
		stale := w.Saw(now(syscall.SIGTERM), time.Now().Add(time.Second))
		if !first || !earlier || again || stale {
			t.Errorf("first %v, earlier %v, again %v, stale %v", first, earlier, again, stale)
		}
	})
}

func TestTheWaitsForABurstOfSignalsDoNotAddUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := &Witness{reports: os.Stdin, news: make(chan struct{})}
		burst := now(syscall.SIGUSR1)
		for range 5 {
			w.Saw(burst, burst.At.Add(time.Second))
		}

		if time.Since(burst.At) != time.Second {
			t.Errorf("they took %v", time.Since(burst.At))
		}
	})
}

func now(signal syscall.Signal) signals.Signal {
	return signals.Signal{Number: signal, At: time.Now()}
}
