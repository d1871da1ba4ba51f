package restart

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"tutti/internal/job"
	"tutti/internal/job/leasing"
	"tutti/internal/job/place"
)

var (
	epoch   = time.Unix(1000, 0)
	crash   = &job.Failure{Cause: job.CauseSignal}
	noStart = &job.Failure{Cause: job.CauseNodeStart}
)

func planOn(nodes ...int) *job.Plan {
	plan := &job.Plan{Layout: job.LayoutOf(nodes)}
	for _, node := range nodes {
		plan.Nodes = append(plan.Nodes, job.NodePlan{Node: node})
	}
	return plan
}

// fail plays an attempt whose ranks run on nodes 0 and 1, and returns the step of the next.
func fail(s *Series, began, ended time.Time, lost ...int) Step {
	s.Begin(planOn(0, 1))
	ending := Ending{Began: began, Failure: crash, Lost: lost}
	s.Judge(ended, ending)
	s.End(ended, ending)
	return s.Replaced(ended, nil)
}

func TestOnlyFailuresOfRanksAndNodesAreRetried(t *testing.T) {
	for failure, want := range map[job.Failure]Ruling{
		{Cause: job.CauseExit, Status: 1}: Restart, {Cause: job.CauseExit, Status: 127}: Final,
		{Cause: job.CauseSignal}: Restart, {Cause: job.CauseAbort}: Restart, {Cause: job.CauseNodeSilent}: Restart,
		{Cause: job.CauseInterrupted}: Final, {Cause: job.CauseCancelled}: Final, {Cause: job.CauseTimeLimit}: Final,
		{Cause: job.CauseIdle}: Restart, {Cause: job.CauseStart}: Final, {Cause: job.CauseSetup}: Final,
		{Cause: job.CauseOutput}: Final,
	} {
		got := New(Config{Max: 1}).Judge(epoch, Ending{Failure: &failure})
		if got != want {
			t.Errorf("%+v: got ruling %d, want %d", failure, got, want)
		}
	}
}

func TestQuickFailuresInARowAreSpacedOut(t *testing.T) {
	s := New(Config{Max: 100})
	var pauses []time.Duration
	now := epoch
	for i, seconds := range []time.Duration{1, 1, 1, 1, 1, 1, 1, 60, 1, 1} {
		ended := now.Add(seconds * time.Second)
		now = fail(s, now, ended, 3-i%2).At
		pauses = append(pauses, now.Sub(ended))
	}

	const want = "[0s 250ms 500ms 1s 2s 4s 4s 0s 0s 250ms] [2 3]"
	if got := fmt.Sprint(pauses, s.Lost); got != want {
		t.Errorf("got the pauses and lost nodes %s, want %s", got, want)
	}
}

func TestEachRestartsStartIsTriedForTheWholeLimit(t *testing.T) {
	s := New(Config{Max: 2, StartLimit: time.Minute})
	for _, began := range []time.Time{epoch, epoch.Add(time.Hour)} {
		fail(s, began, began)
		var got []Ruling
		for _, after := range []time.Duration{0, 59 * time.Second, time.Minute} {
			got = append(got, s.Judge(began.Add(after), Ending{Failure: noStart, Whole: true}))
		}
		if want := []Ruling{StartAgain, StartAgain, Final}; !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

func TestARestartGoesOnWithoutANodeThatDoesNotStart(t *testing.T) {
	for name, c := range map[string]struct {
		blamed int
		whole  bool
		want   Ruling
	}{
		"a node of the plan":           {0, false, StartWithout},
		"a spare":                      {2, false, StartWithout},
		"a spare, started with others": {2, true, StartWithout},
		"the first of a failed wave":   {0, true, StartAgain},
		"a node that is lost already":  {1, false, Final},
	} {
		s := New(Config{Max: 1, StartLimit: time.Minute})
		fail(s, epoch, epoch, 1)
		got := s.Judge(epoch, Ending{Failure: noStart, Blamed: []int{c.blamed}, Whole: c.whole})
		if got != c.want {
			t.Errorf("%s: got ruling %d, want %d", name, got, c.want)
		}
	}
}

func TestSparesAreSoughtOnlyOnLivingHostsThatTheJobAllows(t *testing.T) {
	s := New(Config{Max: 1})
	fail(s, epoch, epoch, 1)
	s.Withdraw([]int{2})
	nodes := make([]place.Node, 5)
	for i := range nodes {
		nodes[i].Name = string(rune('a' + i))
	}
	nodes[0].Part = &leasing.Part{}

	if got := s.Displaced(); len(got) != 1 || got[0].Node != 1 {
		t.Errorf("got the displaced parts %+v, want that of node 1", got)
	}
	if got := s.Candidates(nodes, nil); len(got) != 2 || got[0].Name != "d" || got[1].Name != "e" {
		t.Errorf("got %v, want d and e", got)
	}
	if got := s.Candidates(nodes, []job.Host{{Name: "b"}, {Name: "E"}}); len(got) != 1 || got[0].Name != "e" {
		t.Errorf("got %v, want e", got)
	}
}

func TestATimeLimitThatOnlyPreventsARestartGivesTheVerdict(t *testing.T) {
	limit := job.TimeLimit(time.Minute)
	for _, c := range []struct {
		restarts      int
		failure, want *job.Failure
	}{{1, crash, limit}, {0, crash, nil}, {1, limit, nil}} {
		s := New(Config{Max: c.restarts})
		ending := Ending{Failure: c.failure, Cancellation: limit}
		s.Judge(epoch, ending)
		step := s.End(epoch, ending)
		if step.Cancellation != c.want || (step.Kind == Finish) != (c.want == nil) {
			t.Errorf("with %d restarts after %q, got the step %+v", c.restarts, c.failure.Message, step)
		}
	}
}
