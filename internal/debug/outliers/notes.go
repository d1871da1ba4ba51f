package outliers

import (
	"math"
	"slices"

	"tutti/internal/debug/diagnosis"
	"tutti/internal/debug/profile"
)

const mebibyte = 1 << 20

// norm is what is usual among the ranks of one job.
type norm struct {
	mpiShare, cpuPercent, rss float64
	// deviations is how far chance alone takes the most extreme of so many ranks.
	deviations float64
}

// normOf takes medians. Of two ranks, the one that waits for the other or has less memory is the usual one.
func normOf(ranks []diagnosis.RankOverview) norm {
	var shares, percents, sizes []float64
	for _, r := range ranks {
		if r.Live == nil {
			continue
		}
		percents, sizes = append(percents, r.CPUPercent), append(sizes, float64(r.RSS))
		if r.MPIShare != nil {
			shares = append(shares, *r.MPIShare)
		}
	}

	return norm{
		mpiShare: nth(shares, len(shares)/2), cpuPercent: nth(percents, len(percents)/2),
		rss: nth(sizes, (len(sizes)-1)/2), deviations: 1 + math.Sqrt(2*math.Log(float64(len(ranks)))),
	}
}

func nth(values []float64, n int) float64 {
	if len(values) == 0 {
		return 0
	}
	slices.Sort(values)
	return values[n]
}

// rule gives the degree to which its note is true of a rank. From 1 on, the rank gets the note.
type rule struct {
	note   string
	degree func(diagnosis.RankOverview, norm) float64
}

// rules has causes before their effects.
var rules = [...]rule{
	{"no answer", inState("unknown")},
	{"stopped", inState("stopped")},
	{"too many threads", measured(crowding)},
	{"waits for a CPU", measured(func(l profile.Live, _ norm) float64 { return l.DelayPercent / 25 })},
	{"less in MPI", measured(func(l profile.Live, n norm) float64 { return -moreInMPI(l, n) })},
	{"memory grows", measured(growth)},
	{"less CPU", measured(func(l profile.Live, n norm) float64 { return excess(n.cpuPercent, l.CPUPercent, 25) })},
	{"more CPU", measured(func(l profile.Live, n norm) float64 { return excess(l.CPUPercent, n.cpuPercent, 25) })},
	{"more memory", measured(moreMemory)},
	{"more in MPI", measured(moreInMPI)},
}

func inState(state string) func(diagnosis.RankOverview, norm) float64 {
	return func(r diagnosis.RankOverview, _ norm) float64 {
		if r.State != state {
			return 0
		}
		return 1
	}
}

func measured(degree func(profile.Live, norm) float64) func(diagnosis.RankOverview, norm) float64 {
	return func(r diagnosis.RankOverview, n norm) float64 {
		if r.Live == nil {
			return 0
		}
		return degree(*r.Live, n)
	}
}

func crowding(l profile.Live, _ norm) float64 {
	if l.CPUs == 0 {
		return 0
	}
	return float64(l.BusyThreads) / float64(l.CPUs+1)
}

// moreInMPI is negative for a rank that is there less than the others.
func moreInMPI(l profile.Live, n norm) float64 {
	const least, widestDeviation = 0.25, 0.5
	if l.MPIShare == nil {
		return 0
	}
	chance := n.deviations * widestDeviation / math.Sqrt(float64(max(l.Samples, 1)))
	return (*l.MPIShare - n.mpiShare) / max(least, chance)
}

// growth reaches 1 at a pace that doubles the memory in ten minutes, and is at least 1 MiB a second.
func growth(l profile.Live, _ norm) float64 {
	const doubling = 600
	return l.RSSTrend / max(mebibyte, float64(l.RSS)/doubling)
}

func moreMemory(l profile.Live, n norm) float64 { return excess(float64(l.RSS), n.rss, 64*mebibyte) }

// excess reaches 1 where an amount is above another by half of that, and by no less than least.
func excess(amount, other, least float64) float64 { return (amount - other) / max(other/2, least) }
