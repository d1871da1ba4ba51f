package start

import (
	"testing"
	"time"

	"tutti/internal/job"
)

func TestOnlyAnAgentGivesUpOnAHostEarly(t *testing.T) {
	for _, c := range []struct {
		inner         bool
		timeout, want time.Duration
	}{
		{false, time.Minute, time.Minute},
		{true, time.Minute, 10 * time.Second},
		{true, 3 * time.Second, 3 * time.Second},
	} {
		got := Config{Inner: c.inner, Remote: job.Remote{Timeout: c.timeout}}.ReachLimit()
		if got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestAFailureToStartNamesItsHostAndTheLimit(t *testing.T) {
	got := Failure("n1", "cannot reach %s: %s", "n1", NoAnswer(90*time.Second))
	want := job.Failure{
		Cause: job.CauseNodeStart, Status: job.StatusTutti, Host: "n1",
		Message: "cannot reach n1: no answer for 1m30s (--node-timeout)",
	}
	if *got != want {
		t.Errorf("got %+v", *got)
	}
}
