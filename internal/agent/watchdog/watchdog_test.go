package watchdog

import (
	"testing"

	"tutti/internal/sys/deadlines"
)

func TestTheWatchdogNamesTheInnermostStepThatIsOverdue(t *testing.T) {
	var w Watchdog
	w.Step("preparing")
	finished := w.Step("finished")
	w.Step("reading ./app")
	finished()

	for range deadlines.Ticks - 1 {
		early := w.Tick()
		if early != "" {
			t.Fatalf("%q is overdue too soon", early)
		}
	}
	w.Step("just begun")

	overdue := w.Tick()
	if overdue != "reading ./app" {
		t.Errorf("the overdue step is %q", overdue)
	}
}
