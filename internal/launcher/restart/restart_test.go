package restart

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"tutti/internal/job"
)

func TestOnlyFailuresOfRanksAndNodesAreRetried(t *testing.T) {
	s := Series{Max: 1}
	for failure, want := range map[job.Failure]bool{
		{Cause: job.CauseExit, Status: 1}: true, {Cause: job.CauseExit, Status: 127}: false,
		{Cause: job.CauseSignal}: true, {Cause: job.CauseAbort}: true, {Cause: job.CauseNodeSilent}: true,
		{Cause: job.CauseInterrupted}: false, {Cause: job.CauseCancelled}: false, {Cause: job.CauseTimeLimit}: false,
		{Cause: job.CauseIdle}: false, {Cause: job.CauseStart}: false, {Cause: job.CauseSetup}: false,
		{Cause: job.CauseOutput}: false,
	} {
		if s.Allows(&failure) != want {
			t.Errorf("%+v: want %v", failure, want)
		}
	}

	s.End(Attempt{})
	if s.Allows(&job.Failure{Cause: job.CauseSignal}) {
		t.Error("there is one restart too many")
	}
}

func TestQuickFailuresInARowAreSpacedOut(t *testing.T) {
	var s Series
	var pauses []time.Duration
	now := time.Unix(1000, 0)
	for i, seconds := range []time.Duration{1, 1, 1, 1, 1, 1, 60, 1} {
		ended := now.Add(seconds * time.Second)
		now = s.End(Attempt{Began: now, Ended: ended, Lost: []int{3 - i%2}})
		pauses = append(pauses, now.Sub(ended))
	}
	if got := fmt.Sprint(pauses); got != "[250ms 500ms 1s 2s 4s 4s 0s 250ms]" || !slices.Equal(s.Lost, []int{2, 3}) {
		t.Errorf("got %s, without %v", got, s.Lost)
	}
}
