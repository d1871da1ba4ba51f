package agent

import (
	"testing"

	"tutti/internal/sys/deadlines"
)

func TestTheWatchdogNamesTheInnermostStepThatIsOverdue(t *testing.T) {
	var w watchdog
	w.step("preparing")
	finished := w.step("finished")
	w.step("reading ./app")
	finished()

	for range deadlines.Ticks - 1 {
		early := w.tick()
		if early != "" {
			t.Fatalf("%q is overdue too soon", early)
		}
	}
	w.step("just begun")

	overdue := w.tick()
	if overdue != "reading ./app" {
		t.Errorf("the overdue step is %q", overdue)
	}
}
