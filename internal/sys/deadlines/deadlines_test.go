package deadlines

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestASuspensionCostsOneTick(t *testing.T) {
	start := time.Unix(1000, 0)
	wait := Begin(start, 8*time.Second)
	if wait.Tick(start) || wait.Tick(start.Add(time.Hour)) {
		t.Fatal("it ran out during the suspension")
	}

	now := wait.Due()
	for !wait.Tick(now) {
		now = wait.Due()
	}
	if got := now.Sub(start); got != time.Hour+7*time.Second || !wait.Due().IsZero() {
		t.Errorf("it ran out after %v, and is due again at %v", got, wait.Due())
	}
}

func TestEarliestSkipsZero(t *testing.T) {
	early, late := time.Unix(1, 0), time.Unix(2, 0)
	if Earliest(time.Time{}, late, time.Time{}, early) != early || !Earliest().IsZero() {
		t.Error("the wrong deadline was chosen")
	}
}

func TestOnlyTheLimitMakesAContextOverdue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		waited, cancel := WithLimit(t.Context(), time.Minute)
		defer cancel()
		cancelled, cancel := WithLimit(t.Context(), time.Minute)
		cancel()

		<-waited.Done()
		if time.Since(start) != time.Minute || !Overdue(waited) || Overdue(cancelled) {
			t.Errorf("after %v: %v and %v", time.Since(start), Overdue(waited), Overdue(cancelled))
		}
	})
}
