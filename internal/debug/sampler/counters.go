package sampler

import (
	"time"

	"tutti/internal/debug/profile"
	"tutti/internal/sys/proc"
)

// processesOf gives a rank's, the nearest first.
func processesOf(rank int) (processes []proc.Info) {
	const maxProcesses = 256
	for queue := []int{rank}; len(queue) > 0 && len(processes) < maxProcesses; queue = queue[1:] {
		info, alive := proc.Inspect(queue[0])
		if alive && !info.Zombie {
			processes = append(processes, info)
			queue = append(queue, info.Children()...)
		}
	}
	return processes
}

// thread is one's counters at the end of the last window.
type thread struct {
	proc.Runs
	// gained is their rise in that window.
	gained proc.Runs
	// lately is its CPU time in all windows, of which the later count for more.
	lately time.Duration
}

// counters turns those of one rank's processes into what each window has added.
type counters struct {
	threads     map[int]thread
	cpu, system time.Duration
}

// read reports false at its first call, which only finds where the counters stand, and for a rank that has ended.
func (c *counters) read(processes []proc.Info, main int) (u profile.Usage, known bool) {
	last := *c
	*c = counters{threads: map[int]thread{}}
	for _, process := range processes {
		c.cpu, c.system = c.cpu+process.CPU, c.system+process.System
		c.readThreads(process, last.threads)
		rss, private := proc.Resident(process.PID)
		u.RSS, u.Private = u.RSS+rss, u.Private+private
	}

	var busiest thread
	for _, t := range c.threads {
		u.CPU, u.Delay = u.CPU+t.gained.CPU.Seconds(), u.Delay+t.gained.Delay.Seconds()
		if t.lately >= busiest.lately {
			busiest = t
		}
	}
	for id, t := range c.threads {
		if t == busiest || t.sharesWorkWith(busiest) {
			cpus, _ := proc.Affinity(id)
			u.Busy, u.CPUs = u.Busy+1, u.CPUs.Union(cpus)
			u.Demand += (t.gained.CPU + t.gained.Delay).Seconds()
		}
	}

	// The totals of processes are in ticks, but include threads and children that have ended.
	const slack = 0.05
	total := (c.cpu - last.cpu).Seconds()
	if total > 1.25*u.CPU+slack {
		u.CPU, u.Uncounted = total, true
	}
	u.System, u.Threads = max(c.system-last.system, 0).Seconds(), len(c.threads)
	u.MainCPU, u.MainDelay = c.threads[main].gained.CPU.Seconds(), c.threads[main].gained.Delay.Seconds()
	return u, last.threads != nil && len(u.CPUs) > 0
}

func (c *counters) readThreads(process proc.Info, last map[int]thread) {
	ids := []int{process.PID}
	if process.Threads > 1 {
		ids = proc.Threads(process.PID)
	}

	for _, id := range ids {
		runs, alive := proc.RunsOf(process.PID, id)
		before := last[id]
		if !alive || runs.CPU < before.CPU { // The latter is another thread of that number.
			continue
		}
		gained := proc.Runs{CPU: runs.CPU - before.CPU, Delay: runs.Delay - before.Delay}
		c.threads[id] = thread{Runs: runs, gained: gained, lately: before.lately*2/3 + gained.CPU}
	}
}

// sharesWorkWith is false for a helper that wakes often for a moment, however long load then keeps it waiting.
func (t thread) sharesWorkWith(busiest thread) bool {
	const shortestRun = 100 * time.Microsecond
	return t.lately > busiest.lately/5 && t.CPU >= time.Duration(t.Count)*shortestRun
}

// busyCounter follows the time that any process has had of each CPU.
type busyCounter struct{ last map[int]time.Duration }

func (b *busyCounter) read() map[int]float64 {
	now, gained := proc.BusyTimes(), map[int]float64{}
	for cpu, busy := range now {
		gained[cpu] = (busy - b.last[cpu]).Seconds()
	}
	b.last = now
	return gained
}
