package witness

import (
	"os"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"tutti/internal/sys/proc"
	"tutti/internal/sys/reexec"
	"tutti/internal/sys/sigaction"
)

// TestMain also is the witness.
func TestMain(m *testing.M) {
	if os.Args[len(os.Args)-1] == reexec.Witness {
		Testify()
		return
	}
	m.Run()
}

func TestAWitnessReportsItsSignalsUnderANameOfItsOwn(t *testing.T) {
	w := Call(proc.Alone{}, reexec.Self(), 0, time.Minute)
	defer w.Dismiss()
	for info := (proc.Info{}); info.Name != name; time.Sleep(time.Millisecond) {
		info, _ = proc.Inspect(w.process.PID)
	}

	for _, sent := range []syscall.Signal{syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGQUIT, 40} {
		w.process.Signal(sent)
		if !w.Saw(now(sent)) {
			t.Errorf("it did not see %v", sent)
		}
	}
}

func TestOnlyAFreshSightingOfTheSameSignalCounts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := &Witness{skew: time.Second, reports: os.Stdin, news: make(chan struct{})}
		for _, signal := range []syscall.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM} {
			w.note(now(signal))
		}

		first := w.Saw(now(syscall.SIGINT))
		earlier := w.Saw(now(syscall.SIGHUP))
		again := w.Saw(now(syscall.SIGINT))
		stale := w.Saw(now(syscall.SIGTERM))
		if !first || !earlier || again || stale {
			t.Errorf("first %v, earlier %v, again %v, stale %v", first, earlier, again, stale)
		}
	})
}

func TestTheWaitsForABurstOfSignalsDoNotAddUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := &Witness{skew: time.Second, reports: os.Stdin, news: make(chan struct{})}
		burst := now(syscall.SIGUSR1)
		for range 5 {
			w.Saw(burst)
		}

		if time.Since(burst.At) != w.skew {
			t.Errorf("they took %v", time.Since(burst.At))
		}
	})
}

func now(signal syscall.Signal) sigaction.Arrival {
	return sigaction.Arrival{Signal: signal, At: time.Now()}
}
