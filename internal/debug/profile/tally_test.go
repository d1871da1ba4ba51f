package profile

import (
	"testing"

	"tutti/internal/job"
)

func TestARankThatMayNotBeStoppedGetsNoShareFromItsSleeps(t *testing.T) {
	for missed, want := range map[bool]int{false: 1, true: 0} {
		tally, proc := NewTally(Node{Recorded: true}), job.Proc{Job: job.First}
		tally.Admit(Seat{Proc: proc, Size: 1})
		tally.AddSample(proc, Sample{At: 1, Seconds: 1, Asleep: true, Unwound: true, InMPI: true})
		if missed {
			tally.Miss(proc, "tracing is forbidden")
		}
		tally.End(job.First)

		digest := tally.Digest()
		if len(digest.Shares) != want || digest.Samples != want {
			t.Errorf("missed %v: got %d shares from %d samples", missed, len(digest.Shares), digest.Samples)
		}
	}
}
