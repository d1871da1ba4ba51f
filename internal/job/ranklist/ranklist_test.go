package ranklist

import (
	"slices"
	"strings"
	"testing"

	"tutti/internal/job"
)

func TestGroupsFoldRanksOfOneJob(t *testing.T) {
	var groups Groups
	for rank, text := range []string{"waits", "waits", "runs", "waits"} {
		groups.Add(text, job.Proc{Job: job.First, Rank: rank})
	}
	groups.Add("waits", job.Proc{Job: 2, Rank: 0})
	groups.Add("waits", job.Proc{Job: 2, Rank: 1})

	want := []string{"ranks 0-1,3: waits", "rank 2: runs", "ranks 0-1 of spawned job 2: waits"}
	if !slices.Equal(groups.Lines(), want) {
		t.Errorf("got %q", groups.Lines())
	}
}

func TestALongListOfRanksIsCutBetweenNumbers(t *testing.T) {
	var ranks []int
	for i := range 500 {
		ranks = append(ranks, 10000+2*i)
	}

	got := RankList(job.First, ranks)
	if !strings.HasPrefix(got, "ranks 10000,10002,") || !strings.HasSuffix(got, ",10064,... (500 in all)") {
		t.Errorf("got %s", got)
	}
}
