package outliers

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"testing"

	"tutti/internal/debug/diagnosis"
	"tutti/internal/debug/profile"
	"tutti/internal/job"
)

func evenRanks(count, perNode int) (ranks []diagnosis.RankOverview) {
	for rank := range count {
		live := profile.Live{
			CPUPercent: 100, RSS: 200 * mebibyte, Threads: 3, BusyThreads: 1, CPUs: 1, MPIShare: new(0.6), Samples: 200,
		}
		ranks = append(ranks, diagnosis.RankOverview{
			Job: job.First, Rank: rank, Host: fmt.Sprint("n", rank/perNode), State: "running", Live: &live,
		})
	}
	return ranks
}

func TestEachKindOfOutlierComesFirstWithItsNode(t *testing.T) {
	type rank = diagnosis.RankOverview
	for note, plant := range map[string]func(*rank){
		"no answer":        func(r *rank) { r.State, r.Live = "unknown", nil },
		"stopped":          func(r *rank) { r.State, r.CPUPercent = "stopped", 0 },
		"too many threads": func(r *rank) { r.BusyThreads, r.DelayPercent = 8, 700 },
		"waits for a CPU":  func(r *rank) { r.CPUPercent, r.DelayPercent = 50, 50 },
		"less in MPI":      func(r *rank) { r.MPIShare = new(0.03) },
		"more in MPI":      func(r *rank) { r.MPIShare = new(1.0) },
		"memory grows":     func(r *rank) { r.RSS, r.RSSTrend = 900*mebibyte, 100*mebibyte },
		"more memory":      func(r *rank) { r.RSS = 900 * mebibyte },
		"less CPU":         func(r *rank) { r.CPUPercent = 10 },
		"more CPU":         func(r *rank) { r.CPUPercent = 400 },
	} {
		ranks := evenRanks(64, 16)
		plant(&ranks[37])
		load := OfLaunch(ranks)

		first, second := load.Ranks[0], load.Ranks[1]
		if first.Rank != 37 || first.Note != note || second.Rank != 0 || second.Note != "" {
			t.Errorf("%s: got %+v and %+v", note, first, second)
		}
		if load.Nodes[0].Host != "n2" || load.Nodes[0].Outliers != 1 || load.Nodes[1].Host != "n0" {
			t.Errorf("%s: got %+v", note, load.Nodes)
		}
	}
}

func TestOfTwoRanksTheOneThatWorksIsTheOutlier(t *testing.T) {
	ranks := evenRanks(2, 2)
	ranks[0].MPIShare, ranks[1].MPIShare = new(0.95), new(0.05)
	load := OfLaunch(ranks)
	if load.Ranks[0].Rank != 1 || load.Total.Outliers != 1 || *load.Total.Live.MPIShare != 0.5 {
		t.Errorf("got %+v", load)
	}
}

func TestWhatAllRanksHaveHidesNoOutlier(t *testing.T) {
	ranks := evenRanks(1000, 10)
	for _, r := range ranks {
		r.DelayPercent = 100
	}
	ranks[999].RSSTrend = 5 * mebibyte

	load := OfLaunch(ranks)
	if load.Ranks[0].Rank != 999 || fmt.Sprint(load.Notes) != "[{memory grows 1} {waits for a CPU 1000}]" {
		t.Errorf("got %+v and %v", load.Ranks[0], load.Notes)
	}
}

func TestChanceMakesNoOutlierOfFewSamples(t *testing.T) {
	const samples = 10
	random, ranks := rand.New(rand.NewPCG(1, 2)), evenRanks(10_000, 100)
	for _, r := range ranks {
		inMPI := 0
		for range samples {
			inMPI += random.IntN(2)
		}
		r.MPIShare, r.Samples = new(float64(inMPI)/samples), samples
	}

	notes := OfLaunch(ranks).Notes
	if len(notes) > 0 {
		t.Errorf("got %v", notes)
	}
}

func TestALoadDoesNotGrowWithTheJob(t *testing.T) {
	for _, count := range []int{10_000, 100_000} {
		load := OfLaunch(evenRanks(count, 10))
		text, err := json.Marshal(load)
		if err != nil || len(text) > 80_000 || load.Total.Ranks != count || load.NodeCount != count/10 {
			t.Errorf("%d ranks took %d bytes, with %+v: %v", count, len(text), load.Total, err)
		}
	}
}

func TestRanksAreComparedWithinTheirJobs(t *testing.T) {
	small, large, spawning := evenRanks(4, 4), evenRanks(2, 4), evenRanks(3, 4)
	large[0].RSS, large[1].RSS = 9000*mebibyte, 9000*mebibyte
	spawning[0].State, spawning[2].Job, spawning[2].CPUPercent = "ended", job.First+1, 0

	load := OfPool([]diagnosis.PoolJob{
		{ID: "7.1", Ranks: small},
		{ID: "7.2", Ranks: evenRanks(1, 1), Launches: []diagnosis.PoolJob{{Ranks: large}}},
		{ID: "7.3", Ranks: spawning},
	})
	var names string
	for _, r := range load.Ranks {
		names += fmt.Sprint(r.Job, ":", r.Rank, r.Note, " ")
	}
	if names != "7.1:0 7.1:1 7.1:2 7.1:3 7.2:0 7.2:1 7.3:1 7.3/2:2 " || load.NodeCount != 1 {
		t.Errorf("got %s on %d nodes", names, load.NodeCount)
	}
}
