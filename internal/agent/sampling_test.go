package agent

import (
	"testing"
	"time"
)

func TestAQuestionForCountersDoesNotProlongTheSamplingOfStacks(t *testing.T) {
	now := time.Now()
	s := sampling{lastLive: now.Add(-7 * time.Second), lastAsked: now.Add(-time.Second)}
	for _, want := range []time.Duration{3 * time.Second, 6 * time.Second, 0} {
		got := s.untilLeaseEnds(now)
		if got != want {
			t.Fatalf("got %v, want %v", got, want)
		}
		now = now.Add(got)
	}
}
