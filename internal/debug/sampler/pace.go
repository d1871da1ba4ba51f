package sampler

import (
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// budget is the share of one CPU that the sampler may use. A rank that loses its CPU can hold up all others, so
	// that bounds the job's loss, however many CPUs the node has.
	budget = 0.006

	shortestInterval = 20 * time.Millisecond
	longestInterval  = time.Minute
	// firstLevel holds until a cost is known.
	firstLevel = 3
)

// slot is the time of a round, and how long that stands for.
type slot struct {
	at     time.Time
	stands time.Duration
}

// pace spaces the rounds so that they keep to the budget.
type pace struct {
	// costs holds the CPU time of a round in each of the last windows, and used the process's at the end of the last.
	costs []time.Duration
	used  time.Duration
	// covered is the end of the last slot.
	covered time.Time
}

// measure follows each window. The tracers of --backtrace work about as long for a sample as this process does.
func (p *pace) measure(rounds int, usesTracers bool) {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &now)
	cost := (time.Duration(now.Nano()) - p.used) / time.Duration(rounds)
	p.used = time.Duration(now.Nano())

	if usesTracers {
		cost *= 2
	}
	p.note(cost)
}

func (p *pace) note(cost time.Duration) {
	const kept = 7
	p.costs = append(p.costs[max(0, len(p.costs)+1-kept):], cost)
}

// interval goes by the median, since reading a library's tables costs much, but only once. It rises in few steps, so
// that like nodes choose the same.
func (p *pace) interval() time.Duration {
	const leastKnown = 3
	level := float64(firstLevel)
	if len(p.costs) >= leastKnown {
		cost := slices.Sorted(slices.Values(p.costs))[(len(p.costs)-1)/2]
		level = max(math.Ceil(2*math.Log2(float64(cost)/budget/float64(shortestInterval))), 0)
	}
	return min(time.Duration(float64(shortestInterval)*math.Exp2(level/2)), longestInterval)
}

// next draws one moment from the next interval, so that no rhythm of a program can hide. The draw depends only on the
// clock. Nodes thus pause their ranks together, and the pauses of a large job do not add up.
func (p *pace) next(now time.Time) slot {
	now = now.Round(0)
	interval := p.interval()
	start := now.Truncate(interval).Add(interval)

	// The clock may have been set, or this process suspended.
	stands := start.Add(interval).Sub(p.covered)
	if stands <= 0 || stands > interval+2*time.Second {
		stands = interval
	}
	p.covered = start.Add(interval)

	offset := rand.New(rand.NewPCG(uint64(start.UnixNano()), 0)).Int64N(int64(interval))
	return slot{at: start.Add(time.Duration(offset)), stands: stands}
}
