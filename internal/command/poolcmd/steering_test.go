package poolcmd

import (
	"fmt"
	"slices"
	"testing"

	"tutti/internal/command/jobfile"
	"tutti/internal/debug/diagnosis"
)

// The pool and the file are asked one after the other, so they may disagree. The file's word holds for its lines.
func TestLinesAreShownAsTheirFileHasThem(t *testing.T) {
	inPool := func(number, line int, state string) diagnosis.PoolJob {
		return diagnosis.PoolJob{Number: number, Line: line, Attempt: 1, State: state, Hosts: []string{"n1"}}
	}
	overview := diagnosis.Pool{Counts: diagnosis.Counts{Done: 1, Running: 1}, Jobs: []diagnosis.PoolJob{
		inPool(1, 11, diagnosis.Running), inPool(2, 12, diagnosis.Running), inPool(3, 13, diagnosis.Running),
		inPool(4, 14, diagnosis.Waiting), inPool(900, 0, diagnosis.Running),
	}}
	counts := diagnosis.Counts{Done: 20, Running: 3, Waiting: 800}
	addLines(&overview, jobfile.State{Counts: counts, Jobs: []jobfile.JobState{
		{Number: 2, Line: 12, Attempt: 1, Running: true}, {Number: 3, Line: 13, Attempt: 2, Running: true},
		{Number: 4, Line: 14, Attempt: 1, Running: true}, {Number: 100, Line: 110, Attempt: 1},
	}}, 0)

	var got []string
	for _, j := range overview.Jobs {
		got = append(got, fmt.Sprint(j.Number, " ", j.State, " ", j.Hosts))
	}
	want := []string{"2 running [n1]", "3 running []", "4 running []", "100 waiting []", "900 running [n1]"}
	if !slices.Equal(got, want) || overview.Counts != (diagnosis.Counts{Done: 21, Running: 4, Waiting: 800}) {
		t.Errorf("got %q and %+v", got, overview.Counts)
	}
}
