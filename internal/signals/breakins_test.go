package signals

import (
	"syscall"
	"testing"
)

func TestInterruptsThatNoDebuggerTakesAreAllReleased(t *testing.T) {
	var b BreakIns
	interrupt := Signal{Number: syscall.SIGINT}
	if !b.Hold(interrupt) || b.Hold(interrupt) {
		t.Error("want one question for both")
	}
	if len(b.Release()) != 2 || len(b.Release()) != 0 || b.StandsForTerm(syscall.SIGQUIT) {
		t.Error("want both back once, and SIGQUIT as it is")
	}
}

func TestEachInterruptLooksForADebuggerAnew(t *testing.T) {
	var b BreakIns
	for round := range 2 {
		if !b.Hold(Signal{Number: syscall.SIGINT}) || b.Taken() != (round == 0) || len(b.Release()) != 0 {
			t.Errorf("round %d: %+v", round, b)
		}
	}
	if !b.StandsForTerm(syscall.SIGQUIT) || b.StandsForTerm(syscall.SIGHUP) {
		t.Error("want only SIGQUIT to be replaced")
	}
}
