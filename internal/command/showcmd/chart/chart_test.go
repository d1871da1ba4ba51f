package chart

import (
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestBarsLieWhereTheirJobsRan(t *testing.T) {
	c := Draw([]Run{{Seconds: 10, Cores: 4}}, []Job{
		{Start: 0, End: 5, Cores: 1}, {Start: 0, End: 10, Cores: 2}, {Start: 5, End: 10, Cores: 2},
	}, 1)

	want := [][]Rect{{{0, 225, 540, 75}}, {{0, 75, 1080, 150}}, {{540, 225, 540, 75}, {540, 0, 540, 75}}}
	if !slices.EqualFunc(c.Bars, want, slices.Equal) || c.Capacity != "M0 0H1080" {
		t.Errorf("got %v below %s", c.Bars, c.Capacity)
	}
	if want := (Tick{540, "5 s"}); !slices.Contains(c.Times, want) {
		t.Errorf("%v lacks %v", c.Times, want)
	}
}

func TestRunsShareOneScaleAndHaveTheirOwnCapacity(t *testing.T) {
	c := Draw([]Run{{Seconds: 3600, Cores: 8}, {Seconds: 3 * 3600, Cores: 4}}, []Job{{Run: 1, End: 3600, Cores: 4}}, 1)
	if c.Bars[0][0] != (Rect{282, 150, 266, 150}) || c.Capacity != "M0 0H266M282 150H1080" || len(c.Gaps) != 1 {
		t.Errorf("got %v below %s, and the gaps %v", c.Bars, c.Capacity, c.Gaps)
	}
}

func TestJobsThatFitAPoolFitItsLanesAndShareNone(t *testing.T) {
	const cores = 8
	rapid.Check(t, func(t *rapid.T) {
		var jobs []Job
		idleFrom := make([]float64, cores)
		for _, wanted := range rapid.SliceOfN(rapid.IntRange(1, cores), 1, 40).Draw(t, "cores") {
			slices.Sort(idleFrom)
			start := idleFrom[wanted-1]
			end := start + float64(rapid.IntRange(1, 9).Draw(t, "seconds"))
			copy(idleFrom, slices.Repeat([]float64{end}, wanted))
			jobs = append(jobs, Job{Start: start, End: end, Cores: float64(wanted)})
		}

		lanes, _ := assignLanes(jobs)
		held := map[[2]int64]bool{}
		for i, job := range jobs {
			before := len(held)
			for second := int64(job.Start); second < int64(job.End); second++ {
				for _, s := range lanes[i] {
					for lane := s.low; lane < s.high; lane += perCore {
						held[[2]int64{second, lane}] = true
					}
				}
			}
			if float64(len(held)-before) != job.Cores*(job.End-job.Start) {
				t.Fatalf("%v has the lanes %v of %v", job, lanes[i], lanes)
			}
		}
		if highestLane(lanes) > cores {
			t.Fatalf("%v rise above the pool", lanes)
		}
	})
}

func TestSlicesKeepTheCoreTimeAndTheCountOfEachKind(t *testing.T) {
	const seconds = 1000
	jobs := []Job{{Start: 0, End: seconds, Cores: 3, Kind: 1}}
	for i := range 4 * seconds {
		jobs = append(jobs, Job{Start: float64(i) / 4, End: float64(i+1) / 4, Cores: 2})
	}

	c := Draw([]Run{{Seconds: seconds, Cores: 10}}, jobs, 2)
	var ended [2]int
	for _, s := range c.Slices {
		below, above := s.Layers[0], s.Layers[1]
		if math.Abs(below.Cores-2) > 1e-6 || below.Y != 240 || above.Y != 150 || above.H != 90 {
			t.Fatalf("got %v", s)
		}
		ended[0] += below.Ended
		ended[1] += above.Ended
	}
	if c.Bars != nil || ended != [2]int{4 * seconds, 1} {
		t.Errorf("got %d bars, and %v ended", len(c.Bars), ended)
	}
}

func TestNoSliceReachesIntoAGap(t *testing.T) {
	runs, jobs := []Run{{Seconds: 1001}, {Seconds: 707}}, []Job{}
	for run := range runs {
		for second := range int(runs[run].Seconds) {
			jobs = append(jobs, Job{Run: run, Start: float64(second), End: float64(second + 1), Cores: 1})
		}
	}

	c := Draw(runs, jobs, 1)
	isLow := func(s Slice) bool { return s.Layers[0].Cores < 0.99 }
	if len(c.Slices) == 0 || slices.ContainsFunc(c.Slices, isLow) {
		t.Errorf("got %v", c.Slices)
	}
}

func TestManyRunsGiveASmallChart(t *testing.T) {
	var runs []Run
	for i := range 20_000 {
		runs = append(runs, Run{Seconds: 1, Cores: 1 + i%2})
	}
	c := Draw(runs, []Job{{End: 1, Cores: 1}}, 1)
	if len(c.Gaps) > 0 || len(c.Times) > 20 || len(c.Capacity) > 30*Width {
		t.Errorf("got %d gaps, %d ticks and a path of %d bytes", len(c.Gaps), len(c.Times), len(c.Capacity))
	}
}
