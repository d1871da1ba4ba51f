package profile

import (
	"math"

	"tutti/internal/job"
	"tutti/internal/job/topo"
)

// All times are in seconds.

// Activity is what a sample has found a main thread doing.
type Activity uint8

// The activities.
const (
	// Computing is in any code but an MPI library's, and in no system call that waits.
	Computing Activity = iota
	// Polling is in an MPI call. Below one, Yielding is in sched_yield, and Calling in any other system call.
	Polling
	Calling
	Yielding
	// Transferring is in a system call on a file.
	Transferring
	// Pausing is in a call such as sleep.
	Pausing
	// Waiting is in any other system call, or in the runtime of OpenMP.
	Waiting
	activities
)

// Sample is one look at a rank's main thread.
type Sample struct {
	// At is its time. It stands for the Seconds before that, in which the thread has had CPU.
	At, Seconds, CPU float64
	Activity         Activity
	Asleep           bool
	// Unwound means that its stack was read, so that InMPI is known. An MPI call may be Transferring too.
	Unwound, InMPI bool
}

// Usage is what all processes of a rank have used within one window of time.
type Usage struct {
	Proc job.Proc
	// System is the kernel's part of CPU. Delay is the time for which its threads have waited for a CPU.
	CPU, System, Delay float64
	// MainCPU and MainDelay are those of its main thread.
	MainCPU, MainDelay float64
	// RSS is in bytes, and Private is the part of it that is neither a file's nor shared.
	RSS, Private int64
	// Busy counts those of its Threads that do a share of the work, and Demand is their CPU and Delay.
	Threads, Busy int
	Demand        float64
	// Uncounted means that threads or processes which were never seen have done a share of the work.
	Uncounted bool
	// CPUs are those on which its busy threads may run.
	CPUs topo.Set
}

// weights sums those of some samples.
type weights struct{ sum, squares float64 }

func (w weights) plus(other weights) weights {
	return weights{w.sum + other.sum, w.squares + other.squares}
}

// count is the number of equal samples that would tell as much.
func (w weights) count() float64 { return ratio(w.sum*w.sum, w.squares) }

// bounds gives Wilson's interval for the share that some samples have in these, z standard deviations to each side.
func (w weights) bounds(part, z float64) (least, most float64) {
	n := w.count()
	if n == 0 {
		return 0, 1
	}

	p := min(part/w.sum, 1)
	middle := (p + z*z/(2*n)) / (1 + z*z/n)
	margin := z * math.Sqrt(p*(1-p)/n+z*z/(4*n*n)) / (1 + z*z/n)
	return max(middle-margin, 0), middle + margin
}

func ratio(part, whole float64) float64 {
	if whole <= 0 {
		return 0
	}
	return part / whole
}

// rank is the sums of one.
type rank struct {
	Seat
	// awake weighs samples by CPU time, which other processes cannot stretch. asleep is in the time of the clock.
	awake  [activities]weights
	asleep [activities]float64
	// sampled is the time for which samples stand, and sampledCPU the main thread's in it.
	sampled, sampledCPU float64
	samples             int
	// unwound is the time in which MPI calls would have been seen, and inMPI that in which they were.
	unwound, inMPI float64
	stacks         int

	// seconds is the length of its windows, and used their sum.
	seconds float64
	used    Usage
	// crowded and taken are the time that it has lost to the job's own threads, and to other processes.
	crowded, taken float64
	// crowd is the most busy threads that it has been among, on crowdCPUs.
	crowd, crowdCPUs int
	memory           curve
	recent           recent
}

func (r *rank) addSample(s Sample) {
	r.samples++
	r.sampled += s.Seconds
	r.sampledCPU += s.CPU
	if s.Asleep {
		r.asleep[s.Activity] += s.Seconds
	} else {
		r.awake[s.Activity] = r.awake[s.Activity].plus(weights{s.CPU, s.CPU * s.CPU})
	}

	if s.Unwound {
		r.unwound += s.Seconds
		r.stacks++
	}
	if s.InMPI {
		r.inMPI += s.Seconds
	}
}

func (r *rank) addUsage(w Window, u Usage) {
	r.seconds += w.Seconds
	r.used.CPU += u.CPU
	r.used.System += u.System
	r.used.Delay += u.Delay
	r.used.MainCPU += u.MainCPU
	r.used.MainDelay += u.MainDelay
	r.used.CPUs = r.used.CPUs.Union(u.CPUs)

	r.memory.add(w.At, u.Private)
	r.recent.add(moment{Usage: u, at: w.At, seconds: w.Seconds, unwound: r.unwound, inMPI: r.inMPI, stacks: r.stacks})
}

// isDelayed means that it has had to wait for CPUs. Samples then show mostly where it has lost its CPU.
func (r *rank) isDelayed() bool { return r.used.Delay > 0.1*r.seconds }

func (r *rank) awakeIn(some ...Activity) (total weights) {
	for _, activity := range some {
		total = total.plus(r.awake[activity])
	}
	return total
}

func (r *rank) asleepIn(some ...Activity) (total float64) {
	for _, activity := range some {
		total += r.asleep[activity]
	}
	return total
}

var everything = []Activity{Computing, Polling, Calling, Yielding, Transferring, Pausing, Waiting}

// work estimates its time outside MPI, as it would be on a node with no other load.
func (r *rank) work() Work {
	const deviations = 2.5
	all, outside := r.awakeIn(everything...), r.awakeIn(Computing, Transferring, Pausing, Waiting)
	computing := r.awake[Computing].sum

	// Among many ranks, chance alone makes one look busy.
	least, _ := all.bounds(computing, max(deviations, 1+math.Sqrt(2*math.Log(float64(r.Size)))))
	_, most := outside.plus(r.trustedInMPI()).bounds(outside.sum, deviations)
	least, most = least*r.sampledCPU, most*r.sampledCPU

	slept := r.asleepIn(Pausing, Waiting)
	if r.isDelayed() {
		// Whatever it has waited for was slowed down too.
		slept = r.asleep[Pausing]
		// Samples say little of a rank that keeps yielding, but much of that time is the kernel's.
		user := r.used.CPU - r.used.System + max(r.sampledCPU-r.used.MainCPU, 0)
		inCalls := ratio(outside.sum-computing, all.sum) * r.sampledCPU
		least, most = min(least, user), min(most, user+inCalls)
	}

	most += r.asleepIn(Computing, Transferring, Pausing, Waiting)
	// Its other threads keep it from finishing sooner than this.
	most = max(most, ratio(most+r.used.CPU-r.used.MainCPU, float64(r.used.CPUs.Len())))

	return Work{
		Proc: r.Proc, Least: least + slept, Most: most, Delayed: r.isDelayed(),
		Likely: ratio(computing, all.sum)*r.sampledCPU + slept, Whole: r.sampledCPU + r.asleepIn(everything...),
	}
}

// trustedInMPI leaves out the samples of a thread that has given its CPU away, and waits to get it back. The CPU time
// before such a one may have been work.
func (r *rank) trustedInMPI() weights {
	switch {
	case !r.isDelayed():
		return r.awakeIn(Polling, Calling, Yielding)
	case r.asleep[Calling] < 0.01*r.sampled: // Its library never blocks.
		return r.awakeIn(Polling, Calling)
	}
	return r.awake[Polling]
}

// transferShare is that of its time in I/O. Load stretches a sleep as it does a wait for a CPU, so that is undone.
func (r *rank) transferShare() float64 {
	const deviations = 2
	all := r.awakeIn(everything...)
	least, _ := all.bounds(r.awake[Transferring].sum, deviations)
	if least*r.sampledCPU+r.asleep[Transferring] < leastLoss {
		return 0
	}

	busy := min(ratio(r.awake[Transferring].sum, all.sum)*r.sampledCPU, r.used.System)
	pace := 1.0
	if r.isDelayed() {
		pace = ratio(r.used.MainCPU, r.used.MainCPU+r.used.MainDelay)
	}
	return ratio(busy+pace*r.asleep[Transferring], r.sampledCPU+pace*r.asleepIn(everything...))
}
