package verdict

import (
	"testing"

	"tutti/internal/job"
)

func TestAnExplanationAlwaysHasTheFirstFailure(t *testing.T) {
	const whole = "tutti: rank 1 failed\ntutti: stopped the other rank\n"
	for _, c := range []struct {
		failure *job.Failure
		want    string
	}{
		{nil, ""},
		{&job.Failure{Status: 141}, ""},
		{job.Errorf("rank 1 failed"), whole},
		{job.Errorf("lost n2").Advise("look there"), "tutti: lost n2\ntutti: look there\n"},
	} {
		if got := (Outcome{Failure: c.failure, Verdict: whole}).Explanation(); got != c.want {
			t.Errorf("%+v: got %q, want %q", c.failure, got, c.want)
		}
	}
}
