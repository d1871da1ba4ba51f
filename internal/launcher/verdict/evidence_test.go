package verdict

import (
	"slices"
	"testing"

	"tutti/internal/job"
	"tutti/internal/launcher/control"
	"tutti/internal/launcher/errscan"
)

func TestALibrarysErrorIsNotCalledMPIAbort(t *testing.T) {
	const own = "rank 1 called MPI_Abort (app)"
	for _, c := range []struct {
		code       int
		abort      errscan.Abort
		want, note string
	}{
		{14, errscan.Abort{}, own, ""},
		{1<<20 + 14, errscan.Abort{Deliberate: true}, own, ""},
		{14, errscan.Abort{Error: "MPI_Recv: cut"}, "rank 1 was aborted by its MPI library (app): MPI_Recv: cut", ""},
		{
			1<<20 + 14, errscan.Abort{}, "rank 1 was aborted, probably by its MPI library (app)",
			"its error code 1048590 gives the exit status 14",
		},
	} {
		failure := job.Failure{Cause: job.CauseAbort, Status: 14, Code: c.code, Message: own, Deed: "called MPI_Abort"}
		if got := Sharpen(failure, c.abort); got.Message != c.want || got.Note != c.note || got.Status != 14 {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
}

func TestExceptionsAreSummedUpInThePlaceOfLastWords(t *testing.T) {
	v := Verdict{
		Result:    control.Result{Failure: &job.Failure{Message: "it failed", Proc: new(rankOf(1))}},
		Ranks:     slices.Values([]control.RankState{}),
		LastWords: []string{"ValueError: bad"},
	}
	v.Exceptions = []errscan.Said{{Text: "ValueError: bad", Job: job.First, Ranks: []int{1}}}
	expect(t, v.Text(0), "tutti: it failed", "  the last stderr of rank 1:", "  | ValueError: bad")

	v.Exceptions[0].Ranks = []int{0, 1, 2}
	expect(t, v.Text(0), "tutti: it failed", "  ranks 0-2: ValueError: bad", "  -l starts each line of output with its rank")
}

func TestOnlyTheCulpritsBannersAreMoreThanDetails(t *testing.T) {
	banners := []errscan.Folded{
		{Said: errscan.Said{Job: job.First, Ranks: []int{0, 1}, Text: "cause"}, Times: 2},
		{Said: errscan.Said{Job: job.First, Ranks: []int{1, 2}, Text: "echo"}, Times: 2},
	}
	expect(t, Folded(0, banners, byRankZero()),
		"tutti: ranks 0-1 printed this 2 times, and it is shown once: cause",
		"  ranks 1-2 printed this 2 times, and it is shown once: echo")
}
