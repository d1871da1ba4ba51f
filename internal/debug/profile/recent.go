package profile

import "slices"

// moment is one window of a rank's, with its sums of samples at the end of that.
type moment struct {
	Usage
	at, seconds    float64
	unwound, inMPI float64
	stacks         int
}

// recent is a rank's last windows.
type recent []moment

func (r *recent) add(m moment) {
	const kept = 32
	*r = append(slices.Delete(*r, 0, max(0, len(*r)+1-kept)), m)
}

// live takes the CPU time of about the last second, and the slower figures from all windows. There must be one.
func (r recent) live() Live {
	first, last := r[0], r[len(r)-1]
	live := Live{RSS: last.RSS, Threads: last.Threads, CPUs: last.CPUs.Len()}
	live.RSSTrend = rounded(ratio(float64(last.RSS-first.RSS), last.at-first.at), 1)
	if last.unwound > first.unwound {
		live.MPIShare = new(rounded((last.inMPI-first.inMPI)/(last.unwound-first.unwound), 1000))
		live.Samples = last.stacks - first.stacks
	}

	var cpu, delay, seconds float64
	for _, m := range slices.Backward(r) {
		if seconds >= 1 {
			break
		}
		cpu, delay, seconds = cpu+m.CPU, delay+m.Delay, seconds+m.seconds
	}
	live.CPUPercent, live.DelayPercent = rounded(100*ratio(cpu, seconds), 10), rounded(100*ratio(delay, seconds), 10)

	// A window counts a rank's busiest threads however little they do, so each must also want some of a CPU.
	const leastPercent = 10
	live.BusyThreads = min(last.Busy, int((live.CPUPercent+live.DelayPercent)/leastPercent))
	return live
}
