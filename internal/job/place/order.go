package place

import "tutti/internal/job"

// leavesDealing reports whether a job leaves it to the scheduler which node each rank has.
func (r rules) leavesDealing(apps []job.App) bool {
	for _, app := range apps {
		if len(app.Hosts) > 0 {
			return false
		}
	}
	overNodes := r.Map.Kind == job.ByNode || r.Map.Span || r.Rank == job.RankByNode || r.Rank == job.RankBySpan
	return !overNodes && !r.patterned() && !r.Map.NoLocal
}

// countsWithin gives each App's ranks, or nil if they are too many. Those without a count divide what the others leave.
func countsWithin(apps []job.App, size int) []int {
	open := 0
	for _, app := range apps {
		size -= app.Count
		if app.Count == 0 {
			open++
		}
	}
	if size < open {
		return nil
	}

	counts := make([]int, len(apps))
	for i, app := range apps {
		counts[i] = app.Count
		if app.Count == 0 {
			counts[i] = (size + open - 1) / open
			size -= counts[i]
			open--
		}
	}
	return counts
}

// pickInOrder gives each rank the node that an order names. It takes nothing and returns nil if some node lacks room.
func pickInOrder(order, counts []int, offers []*offer) []pick {
	var picks []pick
	round := int32(0)
	for app, count := range counts {
		for range count {
			rank := len(picks)
			o := offers[order[rank]]
			if o.given == o.free {
				return nil
			}
			if rank > 0 && order[rank] < order[rank-1] {
				round++
			}
			node := int32(o.index)
			picks = append(picks, pick{app: int32(app), node: node, order: node, spot: int32(o.given), round: round})
			o.given++
		}
	}

	for _, o := range offers {
		o.taken = o.given
	}
	return picks
}
