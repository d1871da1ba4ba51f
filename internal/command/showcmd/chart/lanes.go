package chart

import (
	"cmp"
	"math"
	"slices"
)

const (
	// perCore is the number of lanes in a core. Whole numbers add up exactly, where fractions would leave slivers.
	perCore  = 100
	maxRects = 4 * MaxBars
)

// span is the lanes from low up to, but not including, high.
type span struct{ low, high int64 }

func inCores(lanes int64) float64 { return float64(lanes) / perCore }

// assignLanes gives each job lanes that no other has at the time. It is false if there is too much to draw.
func assignLanes(jobs []Job) (lanes [][]span, fits bool) {
	if len(jobs) > MaxBars {
		return nil, false
	}

	order := make([]int, len(jobs))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int {
		return cmp.Or(cmp.Compare(jobs[a].Run, jobs[b].Run), cmp.Compare(jobs[a].Start, jobs[b].Start))
	})

	lanes = make([][]span, len(jobs))
	var running []int
	var top int64
	rects := 0
	for _, next := range order {
		hasEnded := func(i int) bool { return jobs[i].Run != jobs[next].Run || jobs[i].End <= jobs[next].Start }
		running = slices.DeleteFunc(running, hasEnded)
		if len(running) == 0 {
			top = 0
		}

		var taken []span
		for _, i := range running {
			taken = append(taken, lanes[i]...)
		}
		lanes[next] = take(idleBetween(taken), int64(math.Ceil(jobs[next].Cores*perCore)), top)
		top = max(top, lanes[next][len(lanes[next])-1].high)
		running = append(running, next)

		rects += len(lanes[next])
		if rects > maxRects {
			return nil, false
		}
	}
	return lanes, true
}

// idleBetween returns the lanes that are not taken, from the bottom. The last span has no end.
func idleBetween(taken []span) (idle []span) {
	slices.SortFunc(taken, func(a, b span) int { return cmp.Compare(a.low, b.low) })
	var low int64
	for _, s := range taken {
		if s.low > low {
			idle = append(idle, span{low, s.low})
		}
		low = s.high
	}
	return append(idle, span{low, math.MaxInt64})
}

// take prefers adjacent lanes, but only below top: a bar that stood higher would show more cores than were in use.
func take(idle []span, wanted, top int64) (taken []span) {
	for _, s := range idle {
		if s.low+wanted <= min(s.high, top) {
			return []span{{s.low, s.low + wanted}}
		}
	}

	for i := 0; wanted > 0; i++ {
		count := min(wanted, idle[i].high-idle[i].low)
		taken = append(taken, span{idle[i].low, idle[i].low + count})
		wanted -= count
	}
	return taken
}

func highestLane(lanes [][]span) float64 {
	var top int64
	for _, spans := range lanes {
		top = max(top, spans[len(spans)-1].high)
	}
	return inCores(top)
}
