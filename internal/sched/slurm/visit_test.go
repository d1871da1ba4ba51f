package slurm

import (
	"fmt"
	"strings"
	"testing"
)

func TestOnlyAJobThatRunsCanBeVisited(t *testing.T) {
	for answer, want := range map[string]string{
		"18|RUNNING|n1|n1|\n17|RUNNING|n3|n[2-4]|\n": "17 [n3 n2 n4]",
		"19|RUNNING|n/a|n2|\n":                       "19 [n2]",
		"17|PENDING|n/a||\n":                         "is pending",
		"":                                           "nor a job that Slurm knows",
	} {
		if got := fmt.Sprintln(runningJob(answer, "17")); !strings.Contains(got, want) {
			t.Errorf("%q: got %s", answer, got)
		}
	}
}
