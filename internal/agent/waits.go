package agent

import (
	"time"

	"tutti/internal/debug/stacks"
	"tutti/internal/tree/wire"
)

// findWaits watches the ranks for some time, off the loop.
func findWaits(duration time.Duration, pids []int, found []wire.RankFindings) {
	var finder stacks.CallFinder
	var others, places []int
	for i, pid := range pids {
		found[i].Finalizing = finder.HasCalled(pid)
		if !found[i].Finalizing {
			others, places = append(others, pid), append(places, i)
		}
	}

	for i, waiting := range stacks.Waiting(others, duration) {
		found[places[i]].Waiting = waiting
	}
}
